"""A report as one paste: a table to glance at, details folded, and the block that holds it all."""

from collections.abc import Iterable, Iterator

from envprobe.diagnosis.facts.run import native_place
from envprobe.diagnosis.result import Diagnosis
from envprobe.diagnosis.wording import clipped
from envprobe.diagnosis.workload import Relevance, Workload
from envprobe.render.inert import fenced, prose, table_cell
from envprobe.render.summary import summary
from envprobe.report.block import write_block
from envprobe.report.document import Report
from envprobe.report.marks import SUMMARY_START
from envprobe.report.run import PythonFrame, Run

PASTE_LIMIT = 60_000
"""GitHub takes 65,536 characters, and the reporter has something to say too."""

_MOST_ROWS = 24
_MOST_FINDINGS = 5
_MOST_FRAMES = 20
_MOST_LINES = 15
_SHED_NOTE_ROOM = 1200


def report_markdown(report: Report, diagnosis: Diagnosis) -> str:
    workload = Workload(report)
    needed = [name for name in workload.installed if workload.relevance([name]) >= Relevance.NEEDED]
    parts = [
        _table(report, diagnosis),
        folded("How it ended", _lines(_ending(report.run), 4000)),
        folded("Packages and variables", _lines(_details(report, needed), 2500)),
    ]
    head = "\n\n".join(filter(None, parts))
    block = write_block(report, PASTE_LIMIT - weight(head) - _SHED_NOTE_ROOM - 200, needed)
    shed = ""
    if block.shed:
        shed = clipped("; ".join(block.shed), _SHED_NOTE_ROOM - 150)
        shed = f"Left out to fit: {shed}. For everything, attach the report as JSON."
    title = "The report, packed (read it with <code>envprobe show</code>)"
    whole = folded(title, f"```text\n{block.text}```")
    return "\n\n".join(filter(None, (head, shed, whole))) + "\n"


def folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>" if body else ""


def weight(text: str) -> int:
    """In bytes, which no tracker's count of characters exceeds."""
    return len(text.encode())


def fitting(pieces: Iterable[str], room: int) -> list[str]:
    """As many as fit, from the first on. Escaping can make text many times longer."""
    kept = []
    for piece in pieces:
        room -= weight(piece) + 2
        if room < 0:
            break
        kept.append(piece)
    return kept


def _table(report: Report, diagnosis: Diagnosis) -> str:
    rows = summary(report)
    cells = (f"| {label} | {table_cell(clipped(text, 300))} |" for label, text in rows)
    lines = fitting(cells, 5000)[:_MOST_ROWS]
    if len(lines) < len(rows):
        lines.append(f"| | and {len(rows) - len(lines)} more |")
    findings = [
        f"- **{finding.confidence.capitalize()}:** {prose(finding.title)}"
        for finding in diagnosis.findings[:_MOST_FINDINGS]
    ]
    findings = fitting(findings, 3000)
    if not diagnosis.findings:
        lines.append("| Findings | none in the environment |")
    elif len(findings) < len(diagnosis.findings):
        findings.append(f"- and {len(diagnosis.findings) - len(findings)} more")
    table = "\n".join([f"| Machine | {SUMMARY_START} |", "|---|---|", *lines])
    return "\n".join([table, "", "Findings:", "", *findings]) if findings else table


def _lines(lines: Iterable[str], room: int) -> str:
    shown = fitting((line if len(line) <= 200 else f"{line[:197]}..." for line in lines), room)
    while shown and weight(fenced(shown)) > room + 100:
        shown.pop()
    return fenced(shown) if shown else ""


def _ending(run: Run) -> Iterator[str]:
    if not run.failed:
        return
    if run.command:
        yield clipped(f"$ {' '.join(run.command)}", 200)
    if run.crash:
        frames = run.crash.frames.items
        for number, frame in enumerate(frames[:_MOST_FRAMES]):
            yield f"#{number:<2} {native_place(frame)}"
        if frames[_MOST_FRAMES:]:
            yield f"and {len(frames) - _MOST_FRAMES} more frames"
        yield from _python_frames(run.crash.python_frames or [])
    if run.exception:
        yield from _python_frames(run.exception.frames)
        yield from f"{run.exception.type}: {run.exception.message}".removesuffix(": ").splitlines()[
            :_MOST_LINES
        ]
    elif run.output:
        yield from ["", *run.output.strip().splitlines()[-_MOST_LINES:]]


def _python_frames(frames: list[PythonFrame]) -> Iterator[str]:
    for frame in frames[-8:]:
        file = frame.file.rpartition("-packages/")[2]
        line = f":{frame.line}" if frame.line else ""
        yield f"  {file}{line}" + (f" in {frame.function}" if frame.function else "")


def _details(report: Report, needed: list[str]) -> Iterator[str]:
    yield from (f"{name}={value}" for name, value in list(report.variables.values.items())[:20])
    installed = report.packages.active()
    yield from (f"{name} {installed[name].version or ''}" for name in sorted(needed))
