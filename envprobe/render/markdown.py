"""A short summary for an issue."""

from envprobe.diagnosis.result import Diagnosis
from envprobe.diagnosis.wording import clipped
from envprobe.render.inert import code_span, table_cell
from envprobe.render.summary import summary
from envprobe.report.document import Report

_MOST_ROWS = 40
_MOST_FINDINGS = 5


def report_markdown(report: Report, diagnosis: Diagnosis) -> str:
    lines = ["| envprobe | |", "|---|---|"]
    rows = summary(report)[:_MOST_ROWS]
    lines += (f"| {label} | {table_cell(clipped(text, 300))} |" for label, text in rows)
    findings = diagnosis.findings[:_MOST_FINDINGS]
    if findings:
        lines += ["", "Findings:", ""]
        lines += (f"- **{f.confidence}** ({f.code}): {code_span(f.title)}" for f in findings)
    return "\n".join(lines) + "\n"
