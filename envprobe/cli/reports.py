"""`collect` and `show`."""

from typing import TYPE_CHECKING, Any

import click

from envprobe.cli.streams import check_writable, load_report, note, screen, write
from envprobe.cli.target import collect_report, target_options

if TYPE_CHECKING:
    from envprobe.report.document import Report


@click.command(short_help="Gather a report on this machine.")
@target_options
@click.option("--no-redact", is_flag=True, help="Keep names, addresses and secrets in the report.")
@click.option("--format", "form", type=click.Choice(["json", "markdown"]), default="json")
@click.option("-o", "--output", type=click.Path(readable=False), help="Write to this file.")
def collect(no_redact: bool, form: str, output: str | None, **target: Any) -> None:
    """Gather a report on this machine that is safe to paste into an issue.

    Run it where the model runs: in the same environment, shell and folder.
    """
    check_writable(output)
    report = collect_report(target, redact=not no_redact)
    write(format_report(report, form), output)
    if output not in (None, "-"):
        note(f"Wrote {output}.")


@click.command(short_help="Print one report.")
@click.argument("source", metavar="REPORT", type=click.Path(readable=False, allow_dash=True))
@click.option("--format", "form", type=click.Choice(["text", "json", "markdown"]), default="text")
@click.option("--all", "everything", is_flag=True, help="List every fact.")
def show(source: str, form: str, everything: bool) -> None:
    """Print a saved report. `-` is standard input."""
    report = load_report(source)
    if form != "text":
        write(format_report(report, form))
        return
    from envprobe.render.terminal import draw_report

    with screen() as out:
        draw_report(out, report, everything)


def format_report(report: "Report", form: str) -> str:
    if form == "json":
        from envprobe.report.files import dumps

        return dumps(report)
    from envprobe import api
    from envprobe.render.markdown import report_markdown

    return report_markdown(report, api.check(report))
