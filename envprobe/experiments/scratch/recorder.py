"""The process that records runs.

The tracer takes over its process's signals and output, so each run is given a fork of its own.
"""

import contextlib
import gc
import os
import pickle
import resource
import select
import shlex
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from envprobe.collectors.target.identity import find_identity
from envprobe.collectors.target.target import Target, TargetError
from envprobe.diagnosis.wording import clipped
from envprobe.experiments.scratch.failed_test import failed_test
from envprobe.experiments.scratch.run_command import RecordedRun, Request
from envprobe.experiments.scratch.switch_python import plain_python
from envprobe.hosts.local.local import LocalHost
from envprobe.parsers.system.recorded_variables import allowed_variables
from envprobe.report.base import Listing
from envprobe.report.document import Report
from envprobe.report.privacy.redaction import Identity, Redactor, redact
from envprobe.report.privacy.rewrite_strings import rewrite
from envprobe.report.sections.run import PythonFrame, Raised, Run
from envprobe.report.sections.variables import Variables
from envprobe.tracing.output.pass_condition import AwaitedText, PassCondition
from envprobe.tracing.record import record

_UNBUFFERED = "PYTHONUNBUFFERED"
_AFTER_THE_TEXT = 2.0
"""Seconds for which a run must not fail after the text of `--until`, unless `--survives` says."""


def main() -> None:
    """Record a run for each folder that is named on standard input, which is a socket."""
    _warm_up()
    name = b""
    with contextlib.suppress(ConnectionError):
        while more := os.read(0, 4096):
            name += more
            if name.endswith(b"\0"):
                _record_in_child(Path(os.fsdecode(name[:-1])))
                name = b""
                os.write(0, b"!")
    # Python's own shutdown is slow, and there is nothing to save.
    os._exit(0)


def _warm_up() -> None:
    """pydantic builds each class on its first use, and every child would do that again."""
    frames = [PythonFrame(file="/")]
    run = Run(exceptions=[Raised(type="", frames=frames)], modules=Listing[str]())
    report = Report(run=run, variables=Variables())
    with contextlib.closing(LocalHost()) as host:
        _answer(report, _identity(Target(host, environ={}, launch_environ={}))).model_dump_json()
    gc.freeze()


def _record_in_child(folder: Path) -> None:
    """Leave none of the run's processes behind, also if the experiment stops before it ends."""
    ended, held = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.setsid()
            _write_answer(folder)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(held)
    if ended not in select.select([ended, 0], [], [])[0]:
        # The tracer passes it on, and so reaches a command that has left the group.
        os.kill(pid, signal.SIGTERM)
        select.select([ended], [], [], 1)
    os.close(ended)
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(OSError):
            kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def _write_answer(folder: Path) -> None:
    request, is_shown = pickle.loads((folder / "request").read_bytes())
    outputs = [] if is_shown else [folder / "stdout", folder / "errors"]
    for number, file in enumerate([Path(os.devnull), *outputs]):
        opened = os.open(file, os.O_RDWR | os.O_APPEND)
        os.dup2(opened, number)
        os.close(opened)
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
    try:
        (folder / "answer").write_text(_record(request, folder).model_dump_json(), "utf-8")
    except TargetError as error:
        (folder / "refusal").write_text(str(error), "utf-8", "replace")


def _record(request: Request, folder: Path) -> RecordedRun:
    environ = {**request.environ, _UNBUFFERED: "1"} if request.until else request.environ
    target = Target(
        LocalHost(),
        environ=environ,
        launch_environ=environ,
        cwd=os.getcwd(),
        spare_python=sys.executable,
        probe=False,
    )
    with contextlib.ExitStack() as stack:
        stack.callback(target.host.close)
        if not request.command:
            target = replace(target, python=request.python)
            return _answer(_collect(target, "it would run the command"), _identity(target))
        # The tracer forks the command. Probes are started by `subprocess`, which skips this.
        os.register_at_fork(after_in_child=lambda: _apply_limits(request))
        command = _unbuffered(request) if request.until else request.command
        condition = _condition(request, folder)
        run = record(
            command, target, request.timeout, True, request.prelude, condition, request.trace_files
        )
        recording = stack.enter_context(run)
        seen = recording.target.python
        target = replace(recording.target, python=request.python or seen)
        if request.until and _UNBUFFERED not in request.environ:
            environ = {k: v for k, v in target.environ.items() if k != _UNBUFFERED}
            target = replace(target, environ=environ, launch_environ=environ)
        values = allowed_variables(target.environ)
        report = Report(variables=Variables(status="collected", values=values, complete=True))
        identity = _identity(target, recording.secrets)
        missed, ending = _verdict(request, recording.run, folder / "stdout", Redactor(identity))
        failed = recording.run.failed or missed
        if request.collect == "always" or (request.collect == "failure" and failed):
            report = _collect(target, "it ran the command" if request.python else recording.because)
        more = {"status": recording.status, "python": _words(seen)}
        answer = _answer(recording.added_to(report), identity)
        return answer.model_copy(update={**more, "missed": missed, "known_ending": ending})


def _verdict(
    request: Request, run: Run, stdout: Path, redacted: Callable[[str], str]
) -> tuple[str | None, str | None]:
    """What the run missed, and how it ended if its report does not say so."""
    limit, seconds = request.slower_than, run.duration or 0
    if limit and run.outcome == "timeout":
        return "time", f"was stopped after {request.timeout:g} s, over the limit of {limit:g} s"
    if run.outcome != "ok" or not (limit or request.expected):
        ending = _ending(request, run) or failed_test(run, stdout)
        return None, ending and clipped(redacted(ending), 300)
    if request.expected and (how := request.expected.difference(stdout, redacted)):
        return "output", how
    if not limit:
        return None, "printed the expected output"
    if seconds > limit:
        return "time", f"took {seconds:.2f} s, over the limit of {limit:g} s"
    return None, f"took {seconds:.2f} s"


def _condition(request: Request, folder: Path) -> PassCondition | None:
    if request.until is None:
        return PassCondition([], request.survives) if request.survives else None
    awaited = [AwaitedText(str(folder / name), request.until) for name in ("stdout", "errors")]
    return PassCondition(awaited, request.survives or _AFTER_THE_TEXT)


def _unbuffered(request: Request) -> list[str]:
    """With -E or -I, Python ignores PYTHONUNBUFFERED, but obeys -u."""
    command = list(request.command)
    program = plain_python(command, request.environ)
    if program and set(program.python_flags) & set("EI"):
        at = len(command) - len(program.arguments)
        if at > 0 and command[at:] == list(program.arguments):
            command.insert(at, "-u")
    return command


def _ending(request: Request, run: Run) -> str | None:
    if run.outcome == "failed" and run.exit_code == 0:
        return "exited with status 0 before it printed the text of --until"
    if run.outcome != "ok" or run.exit_code == 0 or not (request.until or request.survives):
        return None
    if request.survives:
        after = "it printed the text of --until" if request.until else "it started"
        return f"was still running {request.survives:g} s after {after}, and was stopped"
    return "printed the text of --until, and was stopped"


def _collect(target: Target, because: str) -> Report:
    # Most trials do without the collectors, which are slow to import.
    from envprobe.collectors.assemble import assemble

    return assemble(target, because, lambda step: None)


def _apply_limits(request: Request) -> None:
    # The limits were checked against the hard ones when they were chosen.
    for name, soft in request.limits.items():
        with contextlib.suppress(OSError, ValueError):
            if name != "cpus":
                number = getattr(resource, f"RLIMIT_{name.upper()}")
                resource.setrlimit(number, (soft, resource.getrlimit(number)[1]))
            elif sys.platform == "linux":
                os.sched_setaffinity(0, range(os.cpu_count() or 1))
                os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:soft])


def _identity(target: Target, secrets: Iterable[str] = ()) -> Identity:
    identity = find_identity(target)
    return replace(identity, secrets={*identity.secrets, *secrets})


def _answer(report: Report, identity: Identity) -> RecordedRun:
    return RecordedRun(report=redact(report, identity), private=rewrite(report, str))


def _words(python: str | None) -> list[str]:
    if python and Path(python).parent.name.startswith("envprobe-"):
        # The tracer's script, `exec WORDS "$@"`, which adds the Python's options or its emulator.
        return shlex.split(Path(python).read_text(errors="replace"))[2:-1]
    return [python] if python else []
