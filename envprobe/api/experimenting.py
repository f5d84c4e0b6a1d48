"""`fix`, `bisect`, `isolate` and `reproduce`."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import TYPE_CHECKING

from envprobe.api.arguments import Path, a_report, names, words
from envprobe.api.collecting import local_target

if TYPE_CHECKING:
    from envprobe.diagnosis.result import Diagnosis
    from envprobe.experiments.reproduce.result import Reproduction
    from envprobe.experiments.scratch.consent import Confirm
    from envprobe.experiments.scratch.run_command import Request
    from envprobe.report.document import Report

_TOLERANCE = 1e-4


def fix(
    command: Sequence[Path],
    *,
    apply: bool = False,
    keep: str | Iterable[str] = (),
    since: date | str | None = None,
    setup: str | None = None,
    timeout: float = 600,
    until: str | None = None,
    survives: float | None = None,
    slower_than: float | None = None,
    expect: Path | None = None,
    tolerance: float | None = None,
    search_time: float = 300,
    yes: bool = False,
    confirm: "Confirm | None" = None,
    progress: Callable[[str], None] | None = None,
    failed: "Callable[[Report], None] | None" = None,
) -> "Diagnosis":
    """The smallest change that makes a failing command pass, found on this machine alone.

    The result's `fix` says whether the command now passes, and what was changed. Ctrl-C ends the
    search, and the best result so far is returned. The other arguments and the errors are as for
    `bisect`.
    """
    refuse_on_windows("fix")
    from envprobe.experiments.fix import session

    day = None if since is None else date.fromisoformat(str(since)[:10])
    return session.fix(
        _request(command, timeout, until, survives, slower_than, expect, tolerance),
        setup,
        session.Options(apply, names(keep), day, search_time),
        _consent(yes, confirm),
        progress or (lambda step: None),
        failed or (lambda report: None),
    )


def bisect(
    works: "Report | None",
    command: Sequence[Path],
    *,
    good: str | Iterable[str] = (),
    setup: str | None = None,
    releases: bool = False,
    timeout: float = 600,
    until: str | None = None,
    survives: float | None = None,
    slower_than: float | None = None,
    expect: Path | None = None,
    tolerance: float | None = None,
    yes: bool = False,
    confirm: "Confirm | None" = None,
    progress: Callable[[str], None] | None = None,
    failed: "Callable[[Report], None] | None" = None,
) -> "Diagnosis":
    """The fewest changes toward `works`, or the pins `good`, that cure a failing command.

    Nothing is installed without `yes`, or unless `confirm` returns true for the plan. `failed` is
    given the report of the first failing run. Raises `TargetError` if the experiment is declined or
    cannot be made. A command that does not exit passes when it prints `until` and does not fail at
    once, or when it is still running after `survives` seconds. One that exits with status 0 still
    fails if it takes over `slower_than` seconds, or if its standard output differs from the file
    `expect`. Numbers may differ by the share `tolerance`, which is 1e-4 by default.
    """
    refuse_on_windows("bisect")
    from envprobe.experiments.bisect import session

    return session.bisect(
        None if works is None else a_report(works),
        names(good),
        _request(command, timeout, until, survives, slower_than, expect, tolerance),
        setup=setup,
        releases=releases,
        failed=failed or (lambda report: None),
        confirm=_consent(yes, confirm),
        progress=progress or (lambda step: None),
    )


def isolate(
    model: Path,
    *,
    python: Path | None = None,
    against: "Report | None" = None,
    inputs: Iterable[Path] = (),
    output: Path | None = None,
    timeout: float = 600,
    progress: Callable[[str], None] | None = None,
) -> "Diagnosis":
    """The first operator at which a model crashes, or departs from a reference.

    A reproducer is written to `output`, or else to a new folder in the working one. Raises
    `TargetError` if the model cannot be tried, or `against` holds no outputs to compare with.
    """
    import pathlib
    from dataclasses import replace

    from envprobe.collectors.assemble import assemble
    from envprobe.collectors.target import choose_local
    from envprobe.collectors.target.identity import find_identity
    from envprobe.collectors.target.target import TargetError
    from envprobe.experiments.isolate import reproducer, session
    from envprobe.report.privacy.redaction import redact_text

    say = progress or (lambda step: None)
    against = None if against is None else a_report(against)
    if not os.path.isfile(model):
        problem = "is a folder; name the model's file" if os.path.isdir(model) else "is not a file"
        raise TargetError(f"{os.fspath(model)} {problem}")
    folder = None if output is None else pathlib.Path(output)
    reproducer.check_destination(folder or reproducer.unused("isolated"))
    target = local_target((), [model], inputs, True, None, timeout)
    if python is None:
        chosen = choose_local.default_python(target.environ)
        say(f"Using {chosen.python}: {chosen.because}")
    else:
        chosen = choose_local.named_python(os.fspath(python))
    target = replace(target, python=chosen.python)
    try:
        report = assemble(target, chosen.because, say)
        if not report.models.files.items:
            raise TargetError(f"{os.fspath(model)} cannot be read as a model")
        path = report.models.files.items[0].path
        # The search needs the sums of every output. They stay in this process.
        redacted = redact_text(report, find_identity(target))
        return session.isolate(target, path, redacted, against, folder, say)
    finally:
        target.host.close()


def reproduce(
    report: "Report",
    command: Sequence[Path] = (),
    *,
    output: Path | None = None,
    sysroot: Path | None = None,
    qemu: Path | None = None,
    cpu: str | None = None,
    timeout: float | None = None,
    stdout: int = 1,
    yes: bool = False,
    confirm: "Confirm | None" = None,
    progress: Callable[[str], None] | None = None,
) -> "Reproduction":
    """Build the nearest local copy of a reported machine, and run a command in it.

    The copy is kept only in `output`. The command's own output goes to the descriptor `stdout`.
    `yes`, `confirm` and the errors are as for `bisect`.
    """
    import pathlib

    refuse_on_windows("reproduce")
    from envprobe.experiments.reproduce import session

    argv = words(command) if command else []
    return session.reproduce(
        a_report(report),
        argv,
        output=None if output is None else pathlib.Path(output),
        sysroot=None if sysroot is None else pathlib.Path(sysroot),
        qemu=None if qemu is None else os.fspath(qemu),
        cpu=cpu,
        timeout=timeout,
        stdout=stdout,
        confirm=_consent(yes, confirm),
        progress=progress or (lambda step: None),
    )


def refuse_on_windows(command: str) -> None:
    from envprobe.collectors.target.target import TargetError

    if sys.platform == "win32":
        raise TargetError(f"`{command}` does not work on Windows; run it in WSL")


def _request(
    command: Sequence[Path],
    timeout: float,
    until: str | None,
    survives: float | None,
    slower_than: float | None,
    expect: Path | None,
    tolerance: float | None,
) -> "Request":
    from envprobe.experiments.scratch.consent import ExperimentError
    from envprobe.experiments.scratch.expected_output import Expected
    from envprobe.experiments.scratch.run_command import Request

    if expect is None and tolerance is not None:
        raise ExperimentError("--tolerance needs --expect FILE")
    tolerance = _TOLERANCE if tolerance is None else tolerance
    return Request(
        words(command),
        # Python would otherwise write its bytecode into the user's environment.
        {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        timeout=timeout,
        until=until,
        survives=survives,
        slower_than=slower_than,
        expected=None if expect is None else Expected.read(expect, tolerance),
    )


def _consent(yes: bool, confirm: "Confirm | None") -> "Confirm":
    if not yes and confirm is None:
        raise ValueError("this installs packages: give yes=True, or confirm= to see the plan first")
    return confirm or (lambda plan: True)
