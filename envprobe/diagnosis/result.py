"""The diagnosis, as `--format json` prints it."""

from typing import Literal

from envprobe.report.base import Model

Confidence = Literal["confirmed", "likely", "possible"]
Verdict = Literal["explained", "suspects", "unexplained"]


class Finding(Model):
    """One cause."""

    code: str
    confidence: Confidence
    title: str
    explanation: str
    evidence: list[str]
    """Each line is `side: fact [where it stands in the report]`; `check` names no side."""
    remedy: str


class Difference(Model):
    """A fact that is known on both sides and is not the same."""

    section: str
    key: str
    label: str
    works: str | None
    """Null where the thing is absent."""
    fails: str | None


class Diagnosis(Model):
    """Why one side fails, best finding first."""

    verdict: Verdict
    findings: list[Finding] = []
    differences: list[Difference] = []
    """Grouped by section, and within one, those nearest to the workload first."""
    reversed: bool = False
    """True if the sides were exchanged, because the one given as working is the broken one."""
    shared: list[str] = []
    """Titles of serious problems that a working machine has too, and that so are not the cause."""
    unknowns: list[str] = []
    """What could not be judged, and the facts that it would take."""
    partial: bool = False
    """True if a report was pieced together from pasted text. `unknowns` then holds only the few
    facts that would settle the question, each with the command that gets it."""
    doubts: list[str] = []
    """What was left out of pasted text, and where that text contradicts itself or the report."""
    next_step: str | None = None
    """What to run next, when nothing explains the failure."""
