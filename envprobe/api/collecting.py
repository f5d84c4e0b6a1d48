"""`collect` and `run`: from a machine to a report."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from envprobe.api.arguments import Path, names, words
from envprobe.hidden_interrupts import forget_interrupts

if TYPE_CHECKING:
    from envprobe.collectors.target.target import Target
    from envprobe.report.document import Report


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
    stable: bool = False,
    driver_timeout: float | None = None,
    runtime_timeout: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> "Report":
    """Gather a report on this machine, or on `host`. The arguments are `envprobe collect`'s.

    Raises `TargetError` if something that was named is not there, or cannot be reached. If the
    connection is lost later, the report holds what was gathered, and `check` says so.
    """
    from dataclasses import replace

    from envprobe.collectors.assemble import assemble
    from envprobe.collectors.target import attach, choose_local

    timeouts = {"driver_timeout": driver_timeout, "runtime_timeout": runtime_timeout}
    recorded = {"probe": probe, "host": host is not None, "pid": pid is not None, **timeouts}
    if host is not None:
        from envprobe.collectors.target.collect_remote import Request, collect_remote
        from envprobe.report.privacy import redaction, rewrite_strings

        interpreter = None if python is None else os.fspath(python)
        files = names(binaries), names(models), names(inputs)
        request = Request(host, interpreter, *files, pid, probe, driver_timeout, runtime_timeout)
        report, identity = collect_remote(request, progress or (lambda step: None))
        if stable:
            from envprobe.api.baselines import made_stable
            from envprobe.report.sections.baseline import Baseline

            paths = dict(zip(("binaries", "models", "inputs"), files, strict=True))
            options = Baseline.model_validate({"python": interpreter, **paths, **recorded})
            report = made_stable(report, options)
        return (
            redaction.redact(report, identity) if redact else rewrite_strings.rewrite(report, str)
        )
    target = local_target(binaries, models, inputs, probe, driver_timeout, runtime_timeout)
    inspects_own_session = python is None and pid is None and not target.binaries and _is_session()
    if python is not None:
        chosen = choose_local.named_python(os.fspath(python))
    elif target.binaries or pid is not None:
        chosen = choose_local.Choice(
            None, "only --binary was asked for; add --python to inspect both"
        )
    elif inspects_own_session:
        chosen = choose_local.Choice(sys.executable, "it runs this session")
    else:
        chosen = choose_local.default_python(target.environ)
    target, because = replace(target, python=chosen.python), chosen.because
    named = target
    if pid is not None:
        target, because = attach.attach(target, pid)
    try:
        report = assemble(target, because, progress or (lambda step: None))
    finally:
        target.host.close()
    if stable:
        from envprobe.api.baselines import local_options, made_stable

        report = made_stable(report, local_options(named, python is not None, **recorded))
    elif inspects_own_session:
        from envprobe.tracing import notebook

        report = report.model_copy(update={"run": notebook.describe_session(report.packages)})
    return published(report, target, redact)


def run(
    command: Sequence[Path],
    *,
    timeout: float | None = None,
    trace: bool = True,
    trace_files: bool = False,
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
    interim: "Callable[[Report], None] | None" = None,
) -> "Report":
    """Run a command, and gather a report on its own Python or program, with how it ended.

    The arguments are the options of `envprobe run`. `ended` is told the command's status, negative
    for a signal, before anything is collected. Raises `TargetError` if it cannot be started.

    In a parallel job, `interim` is given a shorter report before the command starts and as soon
    as it ends, since the launcher may kill this process before the whole one is ready.
    """
    from dataclasses import replace

    from envprobe.collectors.assemble import assemble
    from envprobe.collectors.target import choose_local
    from envprobe.hosts.local.cleanup import uninterrupted
    from envprobe.tracing.launcher import own_rank
    from envprobe.tracing.result import uncollected

    if sys.platform == "win32":
        from envprobe.tracing.windows import record
    else:
        from envprobe.tracing.record import record

    argv = words(command)
    target = local_target(binaries, models, inputs, probe, driver_timeout, runtime_timeout)
    if python is not None:
        target = replace(target, python=choose_local.named_python(os.fspath(python)).python)
    rank, early = own_rank(target.environ), None
    with contextlib.ExitStack() as stack, contextlib.ExitStack() as holding:
        if rank and rank.size > 1 and interim and sys.platform != "win32":
            from envprobe.api.early_reports import EarlyReports

            began = time.monotonic()
            early = EarlyReports(argv, target, rank, redact, interim)
            rank = rank.model_copy(update={"delay": round(time.monotonic() - began, 3)})
            holding.enter_context(uninterrupted())
        recording = stack.enter_context(
            record(argv, target, timeout, trace, trace_files=trace_files)
        )
        if rank:
            rank = rank.model_copy(update={"ended_at": round(time.time(), 3)})
            recording = replace(recording, run=recording.run.model_copy(update={"rank": rank}))
        if early:
            early.command_ended(recording)
            if recording.run.outcome == "interrupted":
                # The launcher is waiting for this process to end.
                recording = replace(recording, target=replace(recording.target, probe=False))
        try:
            holding.close()
            if ended:
                ended(recording.status)
            report = assemble(recording.target, recording.because, progress or (lambda step: None))
        except KeyboardInterrupt:
            forget_interrupts()
            # Keep the record of the run, which may have taken hours.
            if early:
                return early.latest
            report = uncollected()
        finally:
            target.host.close()
    return published(recording.added_to(report), recording.target, redact, recording.secrets)


def local_target(
    binaries: Iterable[Path],
    models: Iterable[Path],
    inputs: Iterable[Path],
    probe: bool,
    driver_timeout: float | None,
    runtime_timeout: float | None,
) -> "Target":
    from envprobe.collectors.target import choose_local
    from envprobe.collectors.target.target import Target
    from envprobe.hosts.local.local import LocalHost

    host = LocalHost()
    return Target(
        host,
        environ=host.environ(),
        cwd=host.cwd(),
        spare_python=sys.executable,
        binaries=tuple(map(choose_local.named_binary, names(binaries))),
        models=tuple(choose_local.named_file("--model", name) for name in names(models)),
        inputs=tuple(choose_local.named_file("--input", name) for name in names(inputs)),
        probe=probe,
    ).with_timeouts(driver_timeout, runtime_timeout)


def published(
    report: "Report", target: "Target", redact: bool, secrets: Iterable[str] = ()
) -> "Report":
    from dataclasses import replace

    from envprobe.collectors.target.identity import find_identity
    from envprobe.report.privacy import redaction
    from envprobe.report.privacy.rewrite_strings import rewrite

    if not redact:
        return rewrite(report, str)
    identity = find_identity(target)
    return redaction.redact(report, replace(identity, secrets={*identity.secrets, *secrets}))


def _is_session() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return hasattr(sys, "ps1") or bool(shell and shell()) or "marimo._runtime" in sys.modules
