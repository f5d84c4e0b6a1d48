"""The Python API. Each function imports its own machinery, so that `diff` loads no collector."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from envprobe.collectors.target import Target
    from envprobe.diagnosis.fleet import Member
    from envprobe.diagnosis.result import Diagnosis, Side
    from envprobe.experiments.consent import Confirm
    from envprobe.experiments.reproduce.result import Reproduction
    from envprobe.report.document import Report

    Group = Report | Iterable[Report] | Mapping[str, Report]

Path = str | os.PathLike[str]


def collect(
    *,
    host: str | None = None,
    python: Path | None = None,
    binaries: Iterable[Path] = (),
    models: Iterable[Path] = (),
    inputs: Iterable[Path] = (),
    pid: int | None = None,
    probe: bool = True,
    redact: bool = True,
    driver_timeout: float | None = None,
    runtime_timeout: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> "Report":
    """Gather a report on this machine, or on `host`. The arguments are `envprobe collect`'s.

    Raises `TargetError` if something that was named is not there, or cannot be reached.
    """
    from dataclasses import replace

    from envprobe.collectors import choice, running
    from envprobe.collectors.assemble import assemble
    from envprobe.tracing import notebook

    if host is not None:
        from envprobe.collectors.elsewhere import Request, collect_elsewhere
        from envprobe.collectors.target import DRIVER_DEADLINE, RUNTIME_DEADLINE
        from envprobe.report import redaction, strings

        named = None if python is None else os.fspath(python)
        files = _names(binaries), _names(models), _names(inputs)
        deadlines = driver_timeout or DRIVER_DEADLINE, runtime_timeout or RUNTIME_DEADLINE
        request = Request(host, named, *files, pid, probe, *deadlines)
        report, identity = collect_elsewhere(request, progress or (lambda step: None))
        return redaction.redact(report, identity) if redact else strings.rewrite(report, str)
    target = _target(binaries, models, inputs, probe, driver_timeout, runtime_timeout)
    looks_inward = python is None and pid is None and not target.binaries and notebook.is_session()
    if python is not None:
        chosen = choice.named_python(os.fspath(python))
    elif target.binaries or pid is not None:
        chosen = choice.Choice(None, "only --binary was asked for; add --python to inspect both")
    elif looks_inward:
        chosen = choice.Choice(sys.executable, "it runs this session")
    else:
        chosen = choice.default_python(target.environ)
    target, because = replace(target, python=chosen.python), chosen.because
    if pid is not None:
        target, because = running.attach(target, pid)
    try:
        report = assemble(target, because, progress or (lambda step: None))
    finally:
        target.host.close()
    if looks_inward:
        report = report.model_copy(update={"run": notebook.describe_session(report.packages)})
    return _published(report, target, redact)


def run(
    command: Sequence[Path],
    *,
    timeout: float | None = None,
    trace: bool = True,
    python: Path | None = None,
    binaries: Iterable[Path] = (),
    models: Iterable[Path] = (),
    inputs: Iterable[Path] = (),
    probe: bool = True,
    redact: bool = True,
    driver_timeout: float | None = None,
    runtime_timeout: float | None = None,
    progress: Callable[[str], None] | None = None,
    ended: Callable[[int], None] | None = None,
) -> "Report":
    """Run a command, and gather a report on its own Python or program, with how it ended.

    The arguments are the options of `envprobe run`. `ended` is told the command's status, negative
    for a signal, before anything is collected. Raises `TargetError` if it cannot be started.
    """
    from dataclasses import replace

    from envprobe.collectors import choice
    from envprobe.collectors.assemble import assemble
    from envprobe.tracing.recorded import uncollected

    if sys.platform == "win32":
        from envprobe.tracing.windows import record
    else:
        from envprobe.tracing.recording import record

    if isinstance(command, str | os.PathLike) or not command:
        raise ValueError("the command is a list of words, such as ['python', 'infer.py']")
    target = _target(binaries, models, inputs, probe, driver_timeout, runtime_timeout)
    if python is not None:
        target = replace(target, python=choice.named_python(os.fspath(python)).python)
    with record([os.fspath(word) for word in command], target, timeout, trace) as recording:
        try:
            if ended:
                ended(recording.status)
            report = assemble(recording.target, recording.because, progress or (lambda step: None))
        except KeyboardInterrupt:
            # The run may have taken hours, and cannot be had again by asking.
            report = uncollected()
        finally:
            target.host.close()
    return _published(recording.added_to(report), recording.target, redact, recording.secrets)


def load(source: Path, *, beside: bool = False, log: Path | None = None) -> "Report":
    """Read a report from JSON, or from a saved issue, mail or log; `-` is standard input.

    `FILE@2` is the second of several. The traceback or backtrace in the file `log` is joined to
    the report, and with `beside`, one in the text around it. A `ReportError` says what is wrong,
    and a warning what was lost from a damaged block.
    """
    from envprobe.pasted import saved

    return saved.load(os.fspath(source), beside, None if log is None else os.fspath(log))


def check(report: "Report", *, known_issues: bool = True) -> "Diagnosis":
    """The problems of one machine."""
    from envprobe.diagnosis import engine

    return engine.check(report, known_issues=known_issues)


def diff(works: "Group", fails: "Group", *, known_issues: bool = True) -> "Diagnosis":
    """Why `fails` fails where `works` does not.

    Each is a report, a list of reports, or a mapping from machines' names to their reports.
    """
    from envprobe.diagnosis import engine

    working, failing = _named(works, "works"), _named(fails, "fails")
    if not working or not failing:
        raise ValueError("diff needs at least one report on each side")
    if len(working) == len(failing) == 1:
        return engine.diff([*working.values()], [*failing.values()], known_issues=known_issues)
    from envprobe.diagnosis import fleet

    members = [*_members(working, "works"), *_members(failing, "fails")]
    return fleet.diagnose(members, known_issues=known_issues)


def survey(reports: "Group", *, known_issues: bool = True) -> "Diagnosis":
    """What `envprobe diff FOLDER` says: the reports are sorted by their commands' outcomes and
    compared, or else grouped, with the odd ones out."""
    from envprobe.diagnosis import fleet

    return fleet.diagnose(_members(_named(reports, "machine"), None), known_issues=known_issues)


def bisect(
    works: "Report | None",
    command: Sequence[Path],
    *,
    good: str | Iterable[str] = (),
    setup: str | None = None,
    releases: bool = False,
    timeout: float = 600,
    yes: bool = False,
    confirm: "Confirm | None" = None,
    progress: Callable[[str], None] | None = None,
    failed: "Callable[[Report], None] | None" = None,
) -> "Diagnosis":
    """The fewest changes toward `works`, or the pins `good`, that cure a failing command.

    Nothing is installed without `yes`, or unless `confirm` returns true for the plan. `failed` is
    given the report of the first failing run. Raises `TargetError` if the experiment is declined or
    cannot be made.
    """
    refuse_on_windows("bisect")
    _refuse_windows("bisect")
    from envprobe.experiments.bisect import session

    if isinstance(command, str | os.PathLike) or not command:
        raise ValueError("the command is a list of words, such as ['python', 'infer.py']")
    return session.bisect(
        works,
        _names(good),
        [os.fspath(word) for word in command],
        setup=setup,
        releases=releases,
        failed=failed or (lambda report: None),
        timeout=timeout,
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

    from envprobe.collectors import choice
    from envprobe.collectors.assemble import assemble
    from envprobe.collectors.target import TargetError
    from envprobe.experiments.isolate import reproducer, session

    say = progress or (lambda step: None)
    if not os.path.isfile(model):
        problem = "is a folder; name the model's file" if os.path.isdir(model) else "is not a file"
        raise TargetError(f"{os.fspath(model)} {problem}")
    folder = None if output is None else pathlib.Path(output)
    reproducer.check_destination(folder or reproducer.unused("isolated"))
    target = _target((), [model], inputs, True, None, timeout)
    if python is None:
        chosen = choice.default_python(target.environ)
        say(f"Using {chosen.python}: {chosen.because}")
    else:
        chosen = choice.named_python(os.fspath(python))
    target = replace(target, python=chosen.python)
    try:
        report = assemble(target, chosen.because, say)
        if not report.models.files.items:
            raise TargetError(f"{os.fspath(model)} cannot be read as a model")
        path = report.models.files.items[0].path
        published = _published(report, target, True)
        return session.isolate(target, path, published, against, folder, say)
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
    _refuse_windows("reproduce")
    from envprobe.experiments.reproduce import session

    if isinstance(command, str | os.PathLike):
        raise ValueError("the command is a list of words, such as ['python', 'infer.py']")
    return session.reproduce(
        report,
        [os.fspath(word) for word in command],
        output=None if output is None else pathlib.Path(output),
        sysroot=None if sysroot is None else pathlib.Path(sysroot),
        qemu=None if qemu is None else os.fspath(qemu),
        cpu=cpu,
        timeout=timeout,
        stdout=stdout,
        confirm=_consent(yes, confirm),
        progress=progress or (lambda step: None),
    )


def _refuse_windows(command: str) -> None:
    if os.name == "nt":
        from envprobe.collectors.target import TargetError

        raise TargetError(f"`{command}` does not run on Windows itself; it does in WSL")


def _consent(yes: bool, confirm: "Confirm | None") -> "Confirm":
    if not yes and confirm is None:
        raise ValueError("this installs packages: give yes=True, or confirm= to see the plan first")
    return confirm or (lambda plan: True)


def refuse_on_windows(command: str) -> None:
    from envprobe.collectors.target import TargetError

    if sys.platform == "win32":
        raise TargetError(f"`{command}` does not work on Windows; run it in WSL")


def _named(group: "Group", word: str) -> "dict[str, Report]":
    from envprobe.report.document import Report

    if isinstance(group, Mapping):
        return dict(group)
    reports = [group] if isinstance(group, Report) else group
    return {f"{word} {number}": report for number, report in enumerate(reports, 1)}


def _members(reports: "Mapping[str, Report]", side: "Side | None") -> "list[Member]":
    from functools import partial

    from envprobe.diagnosis.fleet import Member

    return [Member(name, partial(reports.__getitem__, name), side) for name in reports]


def _target(
    binaries: Iterable[Path],
    models: Iterable[Path],
    inputs: Iterable[Path],
    probe: bool,
    driver_timeout: float | None,
    runtime_timeout: float | None,
) -> "Target":
    from envprobe.collectors import choice
    from envprobe.collectors.target import DRIVER_DEADLINE, RUNTIME_DEADLINE, Target
    from envprobe.hosts.local import LocalHost

    host = LocalHost()
    return Target(
        host,
        environ=host.environ(),
        cwd=host.cwd(),
        spare_python=sys.executable,
        binaries=tuple(map(choice.named_binary, _names(binaries))),
        models=tuple(choice.named_file("--model", name) for name in _names(models)),
        inputs=tuple(choice.named_file("--input", name) for name in _names(inputs)),
        probe=probe,
        driver_deadline=driver_timeout or DRIVER_DEADLINE,
        runtime_deadline=runtime_timeout or RUNTIME_DEADLINE,
    )


def _published(
    report: "Report", target: "Target", redact: bool, secrets: Iterable[str] = ()
) -> "Report":
    from dataclasses import replace

    from envprobe.collectors.identity import find_identity
    from envprobe.report import redaction
    from envprobe.report.strings import rewrite

    if not redact:
        return rewrite(report, str)
    identity = find_identity(target)
    return redaction.redact(report, replace(identity, secrets={*identity.secrets, *secrets}))


def _names(paths: Iterable[Path]) -> list[str]:
    """A lone path is taken for a list of one, not for a list of letters."""
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    return list(dict.fromkeys(os.fspath(path) for path in several))
