"""`diff`, `check` and `explain`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from envprobe.cli.streams import BadInput, load_report, screen, write
from envprobe.cli.target import collect_report, target_options

if TYPE_CHECKING:
    from envprobe.diagnosis.result import Diagnosis

F = TypeVar("F", bound=Callable[..., Any])

_REPORT = click.Path(readable=False, allow_dash=True)


def _diagnosis_options(command: F) -> F:
    options = (
        click.option("--format", "form", type=click.Choice(["text", "json"]), default="text"),
        click.option("--all", "everything", is_flag=True, help="Fold nothing away."),
        click.option(
            "--no-known-issues", is_flag=True, help="Go by mechanisms alone, not by known issues."
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command(short_help="Explain why one machine fails where another works.")
@click.argument("works", type=_REPORT)
@click.argument("fails", type=_REPORT)
@_diagnosis_options
def diff(works: str, fails: str, form: str, everything: bool, no_known_issues: bool) -> int:
    """Explain why the machine of report FAILS fails where that of WORKS does not.

    Exits 1 if a cause is confirmed or likely, 0 if none is, and 2 on bad input.
    """
    from envprobe import api

    if works == fails == "-":
        raise BadInput("only one of the two reports can come from standard input")
    diagnosis = api.diff(load_report(works), load_report(fails), known_issues=not no_known_issues)
    return present(diagnosis, form, everything, (works, fails))


@click.command(short_help="Look for problems on one machine.")
@click.argument("source", metavar="[REPORT]", type=_REPORT, required=False)
@target_options
@_diagnosis_options
def check(
    source: str | None, form: str, everything: bool, no_known_issues: bool, **target: Any
) -> int:
    """Look for problems in a saved REPORT, or else on this machine.

    Exits 1 if a problem is confirmed or likely, 0 if none is, and 2 on bad input.
    """
    from envprobe import api

    if source is not None and any(target.values()):
        raise BadInput("give either a report, or options that say what to inspect, not both")
    report = collect_report(target) if source is None else load_report(source)
    return present(api.check(report, known_issues=not no_known_issues), form, everything)


@click.command(short_help="Say what a finding's code means.")
@click.argument("code", required=False)
def explain(code: str | None) -> None:
    """Print the long text of a finding's CODE, or list all the codes."""
    import difflib

    from envprobe.diagnosis.rules import TEXTS

    if code is not None and code not in TEXTS:
        near = difflib.get_close_matches(code.lower(), TEXTS, n=1)
        hint = f"did you mean {near[0]}?" if near else "`envprobe explain` lists them"
        raise BadInput(f"no finding has the code {code}; {hint}")
    with screen() as out:
        if code is None:
            for name, text in sorted(TEXTS.items()):
                out.paragraph(text.partition("\n")[0], lead=f"{name:<23} ", lead_style="bold")
            return
        summary, *paragraphs = TEXTS[code].split("\n\n")
        out.paragraph(summary, lead=f"{code}: ", lead_style="bold", style="bold")
        for paragraph in paragraphs:
            out.blank()
            out.paragraph(paragraph)


def present(
    diagnosis: "Diagnosis", form: str, everything: bool, names: tuple[str, str] | None = None
) -> int:
    """Print a diagnosis, and return the exit status."""
    if form == "json":
        import json

        write(json.dumps(diagnosis.model_dump(mode="json"), indent=1) + "\n")
    else:
        from envprobe.render.terminal import draw_diagnosis

        with screen() as out:
            draw_diagnosis(out, diagnosis, names, everything)
    return int(diagnosis.verdict == "explained")
