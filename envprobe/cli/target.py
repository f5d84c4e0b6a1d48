"""The options that say what to inspect, which several commands share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from envprobe.cli.streams import BadInput, as_bad_input, note, progress
from envprobe.collectors.target import launchers

if TYPE_CHECKING:
    from envprobe.report.document import Report

F = TypeVar("F", bound=Callable[..., Any])

_PATH = click.Path(readable=False)
_SECONDS = click.FloatRange(min=0, max=86400, min_open=True)
_OPTIONS = (
    click.option(
        "--host",
        metavar="URL",
        help="Inspect another machine: ssh://[user@]name[:port], adb://[serial], docker://name, "
        "podman://name or dir://PATH. The paths in other options are then that machine's.",
    ),
    click.option(
        "--python",
        type=_PATH,
        help="The interpreter to inspect: a program, a wrapper script or an environment's folder. "
        "By default, the active one, or that of the command being run.",
    ),
    click.option(
        "--binary",
        "binaries",
        type=_PATH,
        multiple=True,
        help="A compiled program or library to inspect. Repeatable.",
    ),
    click.option(
        "--model",
        "models",
        type=_PATH,
        multiple=True,
        help="A model to describe, and to try on each runtime that reads it. Repeatable.",
    ),
    click.option(
        "--input",
        "inputs",
        type=_PATH,
        multiple=True,
        help="Real inputs for --model, as .npy or .npz. Repeatable.",
    ),
    click.option(
        "--pid", type=click.IntRange(min=1), metavar="N", help="A running process to inspect."
    ),
    click.option(
        "--no-probe", is_flag=True, help="Import no runtime, load no driver and try no model."
    ),
    click.option(
        "--driver-timeout", type=_SECONDS, metavar="S", help="Seconds for each GPU driver (10)."
    ),
    click.option(
        "--runtime-timeout",
        type=_SECONDS,
        metavar="S",
        help="Seconds for each runtime to import and run a model (120).",
    ),
)


def target_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def collect_report(options: dict[str, Any], redact: bool = True) -> "Report":
    from envprobe import api

    arguments = {name: value for name, value in options.items() if name != "no_probe"}
    if options["inputs"] and not options["models"]:
        raise BadInput("--input is for the trial of a model, and no --model was given")
    with as_bad_input(), progress() as step:
        report = api.collect(
            **arguments, probe=not options["no_probe"], redact=redact, progress=step
        )
    describe_target(report)
    return report


def require_connection(report: "Report") -> None:
    """Call it once the results are written, so that what was gathered is kept."""
    from envprobe.report.document import lost_connection

    if lost := lost_connection(report):
        raise BadInput(f"only a part of the machine was inspected: {lost}")


def describe_target(report: "Report") -> None:
    from envprobe.diagnosis.views.packages import lacks_ml_library

    python = report.python
    if launchers.started_by_pipx_run and python.known:
        note(
            "Note: `pipx run` drops a PYTHONPATH that you set in this shell. If your program needs "
            "one, use `pipx install` or uvx."
        )
    if python.known:
        because = f": {python.chosen_because}" if python.chosen_because else ""
        note(f"Inspected Python {python.version} at {python.executable}{because}.")
        if lacks_ml_library(report):
            note("Warning: it has no ML runtime. If the model runs in another, give --python PATH.")
    elif python.status == "skipped":
        note(f"No Python was inspected: {'; '.join(python.gaps)}.")
    untried = {trial.model: trial for trial in report.runtimes.trials.items if trial.reason}
    for trial in untried.values():
        note(f"Warning: {trial.model} was not tried on {trial.runtime}: {trial.reason}.")
    for name, section in report.sections().items():
        if section.status == "failed":
            note(f"Warning: could not collect {name}: {'; '.join(section.gaps)}.")
