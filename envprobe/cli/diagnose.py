"""`diff`, `check` and `explain`."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from envprobe.cli.fleets import GroupsCommand, diagnose_fleet, fleet_members, group_options
from envprobe.cli.gate import against_this_machine, conclude, gate_options
from envprobe.cli.reports import page_names
from envprobe.cli.streams import BadInput, load_log, load_report, note, read_report, screen, write
from envprobe.cli.target import collect_report, require_connection, target_options

if TYPE_CHECKING:
    from envprobe.diagnosis.result import Diagnosis, FailOn
    from envprobe.report.document import Report

F = TypeVar("F", bound=Callable[..., Any])

_REPORT = click.Path(readable=False, allow_dash=True)


def _diagnosis_options(command: F) -> F:
    options = (
        click.option(
            "--format",
            "form",
            type=click.Choice(["text", "json", "markdown", "html"]),
            default="text",
            help="markdown is a reply for an issue, and html one page that loads nothing.",
        ),
        click.option(
            "--log",
            type=_REPORT,
            help="A traceback, backtrace or log of the failure, to be read with its report.",
        ),
        click.option(
            "--all", "everything", is_flag=True, help="Show every finding and difference."
        ),
        click.option(
            "--no-known-issues", is_flag=True, help="Leave out the built-in list of known bugs."
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command(cls=GroupsCommand, short_help="Explain why one machine fails where another works.")
@click.argument("sources", metavar="WORKS FAILS | BASELINE | FOLDER", type=_REPORT, nargs=-1)
@group_options
@gate_options
@_diagnosis_options
@target_options
def diff(
    sources: tuple[str, ...],
    works: tuple[str, ...],
    fails: tuple[str, ...],
    fail_on: "FailOn | None",
    ignore: tuple[str, ...],
    form: str,
    log: str | None,
    everything: bool,
    no_known_issues: bool,
    **target: Any,
) -> int:
    """Explain why one machine fails where another works, from a report of each.

    A report is what `envprobe collect` or `envprobe run` wrote, or a saved issue or mail.
    FILE@2 is the second of several in one file.

    One BASELINE is compared with this machine, given the same --python, --model and --binary as
    it was. In this form, fail-on and ignore can also stand in [tool.envprobe] in pyproject.toml.

    With --works and --fails, find what the failing machines of a fleet share. The reports in one
    FOLDER are sorted by the outcomes that `envprobe run` recorded, or else grouped by kind.

    Exits 1 if a cause is confirmed or likely, or as --fail-on says; else 0, or 2 on bad input or
    if a large part of a machine could not be seen.
    """
    from envprobe import api
    from envprobe.diagnosis.ignored_facts import PatternError

    known_issues = not no_known_issues
    is_alone = len(sources) == 1 and not (works or fails or os.path.isdir(sources[0]))
    members = [] if is_alone else fleet_members(sources, works, fails)
    if any(target.values()) and not is_alone:
        raise BadInput("the options that say what to inspect go with a single BASELINE")
    if log is not None and (members or is_alone):
        other = "a group" if members else "a baseline"
        raise BadInput(f"--log goes with one failing report, not with {other}")
    pair: list[Report] = []
    warnings: list[str] = []
    try:
        if members:
            names = ("--works", "--fails")
            diagnosis = diagnose_fleet(members, known_issues, fail_on, ignore)
        elif is_alone:
            names, baseline = (sources[0], "this machine"), load_report(sources[0])
            diagnosis, report = against_this_machine(
                baseline, sources[0], fail_on, ignore, known_issues, target
            )
            pair = [baseline, report]
        else:
            first, second = sources or (*works, *fails)
            names, (pair, warnings) = (first, second), _read_pair(first, second, log)
            diagnosis = api.diff(*pair, known_issues=known_issues, fail_on=fail_on, ignore=ignore)
    except PatternError as error:
        raise BadInput(f"--ignore: {error}") from None
    for warning in diagnosis.warnings:
        note(f"Warning: {warning}" + "." * (not warning.endswith("?")))
    if form == "html":
        from envprobe.render.html import fleet_page, pair_page

        if members:
            write(fleet_page(diagnosis, members))
        else:
            write(pair_page(diagnosis, pair, page_names(*names), warnings))
    else:
        failing = pair[:1] if diagnosis.reversed else pair[1:]
        present(diagnosis, form, everything, names, fails=failing, warnings=warnings)
    if diagnosis.gate:
        return conclude(diagnosis, names[0])
    return _status(diagnosis) or (0 if members else _status_without_a_cause(diagnosis))


def _read_pair(works: str, fails: str, log: str | None) -> "tuple[list[Report], list[str]]":
    """The two reports, and warnings about them."""
    if works == fails == "-":
        raise BadInput("only one of the two reports can come from standard input")
    working, failing = read_report(works), read_report(fails, may_be_empty=True)
    report = with_log(failing.report, log)
    if log is None and _joined(report, failing.beside).run != report.run:
        note("The text around the failing report shows a failure. To use it, give it as --log too.")
    warnings = [*failing.warnings, *(f"in the working report, {w}" for w in working.warnings)]
    return [working.report, report], warnings


@click.command(short_help="Look for problems on one machine.")
@click.argument("source", metavar="[REPORT]", type=_REPORT, required=False)
@target_options
@_diagnosis_options
def check(
    source: str | None,
    form: str,
    log: str | None,
    everything: bool,
    no_known_issues: bool,
    **target: Any,
) -> int:
    """Look for problems in a saved REPORT, or else on this machine.

    REPORT may be a saved issue or mail, and a traceback beside the report is read with it.
    FILE@2 is the second of several reports in one file.

    Exits 1 if a problem is confirmed or likely, 0 if none is, and 2 on bad input or if a large
    part of a machine could not be seen.
    """
    from envprobe import api

    if source is not None and any(target.values()):
        raise BadInput("give either a report, or options that say what to inspect, not both")
    if log is not None:
        # Report a bad path now, before the slow work starts.
        load_log(log, quiet=True)
    reading = None if source is None else read_report(source, may_be_empty=True)
    alone = reading.report if reading else collect_report(target)
    report = with_log(alone, log)
    if reading and report == alone:
        report = _joined(alone, reading.beside)
        if report.run != alone.run:
            note("The failure shown beside the report was read with it.")
        elif report != alone and not alone.run.failed:
            note(f"Warning: the failure beside the report was not used: {_why_unused(report)}.")
    diagnosis = api.check(report, known_issues=not no_known_issues)
    warnings = reading.warnings if reading else []
    if form == "html":
        from envprobe.render.html import machine_page

        [name] = page_names(source) if source else ["The inspected machine"]
        write(machine_page(diagnosis, report, name, warnings))
    else:
        present(diagnosis, form, everything, fails=[report], warnings=warnings)
    if source is None:
        require_connection(report)
    return _status(diagnosis) or _status_without_a_cause(diagnosis)


def _status_without_a_cause(diagnosis: "Diagnosis") -> int:
    from envprobe.diagnosis.paste_warnings import read_nothing

    if read_nothing(diagnosis):
        return 2
    if diagnosis.unseen:
        raise BadInput(f"only a part of the machine could be judged: {diagnosis.unseen[0]}")
    return 0


def with_log(report: "Report", log: str | None) -> "Report":
    if log is None:
        return report
    joined = _joined(report, load_log(log))
    if joined.run == report.run:
        reason = "it shows no failure" if joined == report else _why_unused(joined)
        note(f"Warning: --log {log} was not used: {reason}.")
    return joined


def _why_unused(joined: "Report") -> str:
    dumps = joined.provenance.dumps if joined.provenance else []
    return next((each.left_out for each in reversed(dumps) if each.left_out), "it adds nothing")


def _joined(report: "Report", text: str) -> "Report":
    from envprobe.pasted.load_file import joined

    return joined(report, text)


def _codes(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from envprobe.diagnosis.rules import explanations

    return sorted(code for code in explanations() if code.startswith(start))


@click.command(short_help="Say what a finding's code means.")
@click.argument("code", required=False, shell_complete=_codes)
def explain(code: str | None) -> None:
    """Print the long text of a finding's CODE, or list all the codes."""
    import difflib

    from envprobe.diagnosis.rules import explanations

    texts = explanations()
    if code is not None and code not in texts:
        near = difflib.get_close_matches(code.lower(), texts, n=1)
        hint = f"did you mean {near[0]}?" if near else "`envprobe explain` lists them"
        raise BadInput(f"no finding has the code {code}; {hint}")
    with screen() as out:
        if code is None:
            for name, text in sorted(texts.items()):
                out.paragraph(text.partition("\n")[0], lead=f"{name:<23} ", lead_style="bold")
            return
        summary, *paragraphs = texts[code].split("\n\n")
        out.paragraph(summary, lead=f"{code}: ", lead_style="bold", style="bold")
        for paragraph in paragraphs:
            out.blank()
            out.paragraph(paragraph)


def present(
    diagnosis: "Diagnosis",
    form: str,
    everything: bool,
    names: tuple[str, str] | None = None,
    *,
    fails: "Sequence[Report]" = (),
    warnings: Sequence[str] = (),
) -> int:
    """Print a diagnosis, and return the exit status."""
    if form == "json":
        from envprobe import api

        write(api.to_json(diagnosis))
    elif form == "markdown" and diagnosis.gate and names and not diagnosis.fleet:
        from envprobe.render.gate import gate_markdown

        write(gate_markdown(diagnosis, names[0]))
    elif form == "markdown":
        from envprobe.render.markdown_reply import reply_markdown

        compared = names is not None
        write(
            reply_markdown(
                diagnosis, fails, compared=compared, warnings=warnings, everything=everything
            )
        )
    else:
        from envprobe.render.terminal import draw_diagnosis

        with screen() as out:
            draw_diagnosis(out, diagnosis, names, everything)
    return _status(diagnosis)


def _status(diagnosis: "Diagnosis") -> int:
    return int(diagnosis.verdict == "explained")
