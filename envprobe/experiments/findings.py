"""What an experiment showed, within the lengths of any other finding."""

from collections.abc import Iterable

from envprobe.diagnosis.findings import TEXT_LIMIT
from envprobe.diagnosis.result import Confidence, Finding
from envprobe.diagnosis.wording import clipped


def fitted_finding(
    code: str,
    confidence: Confidence,
    title: str,
    explanation: str,
    evidence: Iterable[str],
    remedy: str,
) -> Finding:
    title, remedy = clipped(title, 240), clipped(remedy, 400)
    return Finding(
        code=code,
        confidence=confidence,
        title=title,
        explanation=clipped(explanation, TEXT_LIMIT - len(title) - len(remedy)),
        evidence=[clipped(line, 400) for line in evidence],
        remedy=remedy,
    )
