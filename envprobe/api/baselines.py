"""Make a stable report, and collect this machine in the way that one was collected."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from envprobe.collectors.target.project import find_again, folder_names, project_of
from envprobe.collectors.target.target import Target, TargetError
from envprobe.report.document import Report
from envprobe.report.sections.baseline import Baseline
from envprobe.report.stable import PROJECT, with_folders_named, without_varying

_PATHS = {"binaries": "--binary", "models": "--model", "inputs": "--input"}


def made_stable(report: Report, options: Baseline) -> Report:
    """Call it before redaction, which would hide the folders."""
    named = [*filter(None, [options.python]), *options.models, *options.binaries, *options.inputs]
    project = None if options.host else project_of(report, named)
    report = with_folders_named(without_varying(report), folder_names(report, project))
    # `<env>` would not say where the environment is.
    own = with_folders_named(Report(baseline=options), {project: PROJECT} if project else {})
    return report.model_copy(update={"baseline": own.baseline})


def local_options(target: Target, names_python: bool, **others: Any) -> Baseline:
    paths = {name: list(getattr(target, name)) for name in _PATHS}
    return Baseline(python=target.python if names_python else None, **paths, **others)


def options_like(baseline: Report, given: Mapping[str, Any], near: Sequence[str]) -> dict[str, Any]:
    """The arguments for `collect`. Those that are `given` take the place of recorded ones."""
    options = {name: value for name, value in given.items() if value not in (None, (), [])}
    recorded = baseline.baseline
    if recorded is None:
        is_local = not options.keys() & {"host", "pid"}
        return {**(_inferred(baseline) if is_local else {}), **options}
    for name in ("host", "pid"):
        if getattr(recorded, name) and name not in options:
            raise TargetError(f"the baseline was collected with --{name}; give it again")

    def here(option: str, path: str) -> str:
        if recorded.host and option != "--python":
            return path
        if recorded.host:
            raise TargetError(f"the baseline was collected with --python {path}; give it again")
        return find_again(option, path, near)

    if recorded.python and not options.keys() & {"python", "pid"}:
        options["python"] = here("--python", recorded.python)
    for name, option in _PATHS.items():
        if name not in options:
            options[name] = [here(option, path) for path in getattr(recorded, name)]
    kept = recorded.model_dump(include={"probe", "driver_timeout", "runtime_timeout"})
    return {**kept, "redact": baseline.redacted, **options, "stable": True}


def _inferred(report: Report) -> dict[str, Any]:
    """An ordinary report records no options. Take those that show in it, and that work here."""

    def existing(option: str, paths: Iterable[str]) -> Iterator[str]:
        for path in paths:
            with contextlib.suppress(TargetError):
                yield find_again(option, path, ())

    python, libraries = report.python, report.libraries
    named = [python.executable or ""] if python.chosen_because == "named by --python" else []
    roots = (root for root in libraries.roots.items if root.kind in ("program", "library"))
    binaries = (file.path for root in roots if (file := libraries.file(root.file)))
    models = (model.found_in or model.path for model in report.models.files.items)
    outcomes: set[str] = {each.outcome for each in report.runtimes.runtimes.items}
    outcomes |= {each.outcome for each in report.accelerators.drivers if each.outcome != "absent"}
    return {
        "python": next(existing("--python", named), None),
        "binaries": list(existing("--binary", binaries)) if named or not python.known else [],
        "models": list(existing("--model", models)),
        "probe": report.partial or outcomes != {"not probed"},
    }


def folders_near(source: str | None) -> list[str]:
    """Where the project is sought: at the baseline's file, and then at the working folder."""
    beside = [os.path.dirname(os.path.abspath(source))] if source and os.path.isfile(source) else []
    try:
        return [*beside, os.getcwd()]
    except OSError:
        return beside
