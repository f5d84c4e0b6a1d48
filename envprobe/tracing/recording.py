"""Run a command, and aim the collectors at what it really was."""

import contextlib
import itertools
import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone

from envprobe import __version__
from envprobe.collectors.target import Target
from envprobe.report.document import Report
from envprobe.report.run import Run
from envprobe.report.secrets import SECRET_NAME
from envprobe.tracing.blame import chain_of_failure, workload
from envprobe.tracing.ending import describe_run
from envprobe.tracing.family import Process
from envprobe.tracing.journal import without_witness
from envprobe.tracing.programs import Program, shebang
from envprobe.tracing.supervisor import supervise

TIMED_OUT = 124
"""The status that timeout(1) gives."""

_NOT_A_SECRET = re.compile(r"(?i)true|false|none|\d{1,7}|.{0,3}|[-/~.].*")


@dataclass(frozen=True)
class Recording:
    run: Run
    status: int
    """The command's own, negative for a signal."""
    target: Target
    because: str
    """Why that Python is inspected, or none is."""
    limits: dict[str, object]
    secrets: list[str]

    def added_to(self, report: Report) -> Report:
        limits = (
            report.limits.model_copy(update=self.limits) if report.limits.known else report.limits
        )
        return report.model_copy(update={"run": self.run, "limits": limits})


@contextlib.contextmanager
def record(
    command: Sequence[str], target: Target, timeout: float | None, trace: bool, prelude: str = ""
) -> Iterator[Recording]:
    """`target` holds what the user named. The recording's own is good until the block ends."""
    with contextlib.ExitStack() as stack:
        folder = None
        with contextlib.suppress(OSError):
            scratch = tempfile.TemporaryDirectory(prefix="envprobe-", ignore_cleanup_errors=True)
            folder = os.path.abspath(stack.enter_context(scratch))
        seen = supervise(command, target, folder, timeout, trace, prelude)
        chain = chain_of_failure(seen)
        worker = workload(seen, chain)
        run = describe_run(seen, chain, worker)
        present = filter(os.path.lexists, run.models)
        target = replace(target, models=tuple(dict.fromkeys((*target.models, *present))))
        said = [each.message for each in run.exceptions] or (run.output or "").splitlines()[-3:]
        complaint = "\n".join(said) if run.failed else ""
        target = replace(target, loaded=tuple(run.libraries.items), complaint=complaint)
        target, because = _aimed(target, worker, chain[-1], folder)
        status = TIMED_OUT if seen.timed_out else seen.family.top.status or 0
        limits = worker.confinement.changes if worker.confinement else {}
        yield Recording(run, status, target, because, limits, _secrets(command))


def uncollected() -> Report:
    gaps = ["collecting was interrupted"]
    sections = Report().sections().items()
    return Report(
        envprobe_version=__version__, created=datetime.now(timezone.utc).replace(microsecond=0)
    ).model_copy(update={name: type(section)(gaps=gaps) for name, section in sections})


def _aimed(
    target: Target, worker: Process, culprit: Process, folder: str | None
) -> tuple[Target, str]:
    program = worker.program
    named = "named by --python" if target.python else None
    if program is None:
        return target, named or "the command's program may not be read"
    environ = without_witness(program.environ, folder)
    cwd = program.cwd if program.cwd and os.path.isdir(program.cwd) else None
    target = replace(target, environ=environ, launch_environ=environ, cwd=cwd)
    natives = (p.program for p in (worker, culprit) if p is worker or p.works)
    binaries = [
        each.real_path
        for each in natives
        if each and not each.is_python and os.path.isfile(each.real_path)
        if not shebang(each.real_path)
    ]
    target = replace(target, binaries=tuple(dict.fromkeys((*binaries, *target.binaries))))
    if named or not program.is_python:
        return target, named or "the command is not a Python; add --python to inspect one too"
    if not os.path.exists(program.path):
        return target, f"the command's Python, {program.path}, is not there for envprobe to see"
    return replace(target, python=_as_launched(program, folder)), "it ran the command"


def _as_launched(program: Program, folder: str | None) -> str:
    """Probes start through the same emulator or loader, and with the options that hide modules."""
    flags = [f"-{flag}" for flag in "IEsS" if flag in program.python_flags]
    if not (program.launcher or flags) or folder is None:
        return program.path
    script = f"{folder}/python"
    try:
        with open(script, "w", encoding="utf-8", errors="surrogateescape") as file:
            words = shlex.join([*program.launcher, program.path, *flags])
            file.write(f'#!/bin/sh\nexec {words} "$@"\n')
        os.chmod(script, 0o700)
    except OSError:
        return program.path
    return script if os.access(script, os.X_OK) else program.path


def _secrets(command: Sequence[str]) -> list[str]:
    """Redaction sees one word at a time, and `--token VALUE` is two."""
    pairs = [word.partition("=")[::2] for word in command]
    pairs += [pair for pair in itertools.pairwise(command) if pair[0].startswith("-")]
    return [
        value
        for name, value in pairs
        if re.fullmatch(r"[\w-]+", name) and SECRET_NAME.search(name.replace("-", "_"))
        if not _NOT_A_SECRET.fullmatch(value)
    ]
