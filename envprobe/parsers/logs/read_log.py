"""Turn the lines of a log into the lines that each program printed."""

import re
from collections.abc import Sequence

from envprobe.parsers.logs.json_lines import without_json
from envprobe.parsers.logs.prefixes import LogLine, without_prefixes
from envprobe.parsers.logs.processes import separated, traces
from envprobe.report.colour_codes import without_colour

_NOT_AN_ERROR = re.compile(r"\b(?:WARN|WARNING|INFO|DEBUG)\b")


def log_lines(rows: Sequence[str]) -> list[LogLine]:
    lines = without_prefixes([LogLine(at, _as_shown(row)) for at, row in enumerate(rows)])
    if (inner := without_json(lines)) != lines:
        lines = without_prefixes(
            [x._replace(text=_as_shown(without_colour(x.text))) for x in inner]
        )
    return separated(lines)


def with_plain_tracebacks(output: str) -> str:
    """For output that was recorded. Only stack traces lose their prefixes, and not even they if
    they were logged as warnings, because levels show which errors the program had handled."""
    if 'File "' not in output and 'File \\"' not in output:
        return output
    rows = output.split("\n")
    lines = log_lines(rows)
    in_traces = {at for trace in traces(lines) for at in trace}
    plain = {
        lines[at].number
        for at in in_traces
        if not _NOT_AN_ERROR.search(rows[lines[at].number][: len(lines[at].prefix) + 60])
    }
    if not plain:
        return output
    result: list[str] = []
    kept: set[int] = set()
    for line in lines:
        if line.number in plain:
            result += ["", line.text] if line.after_another else [line.text]
        elif line.number not in kept:
            kept.add(line.number)
            result.append(rows[line.number])
    return "\n".join(result)


def _as_shown(row: str) -> str:
    """A progress bar redraws its line. Keep only what it wrote last."""
    return row.rstrip("\r").rpartition("\r")[2]
