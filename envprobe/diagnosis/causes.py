"""From the problems of one failing machine to its causes, best first."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from envprobe.diagnosis.problem import Problem
from envprobe.diagnosis.result import Confidence
from envprobe.diagnosis.workload import Relevance, Workload
from envprobe.report.document import Report

STRENGTH: dict[Confidence, int] = {"possible": 0, "likely": 1, "confirmed": 2}
_RAISED: dict[Confidence, Confidence] = {
    "possible": "likely",
    "likely": "confirmed",
    "confirmed": "confirmed",
}

Identity = tuple[str, str, str]


@dataclass(frozen=True, eq=False)
class Found:
    """A problem, and the rule that found it."""

    code: str
    order: int
    problem: Problem

    @property
    def identity(self) -> Identity:
        return self.code, self.problem.subject, self.problem.culprit

    @property
    def strength(self) -> int:
        return STRENGTH[self.problem.confidence]

    def at(self, confidence: Confidence, because: str = "") -> "Found":
        explanation = f"{self.problem.explanation} {because}".strip()
        problem = replace(self.problem, confidence=confidence, explanation=explanation)
        return replace(self, problem=problem)


@dataclass(frozen=True)
class Cause:
    lead: Found
    others: list[Found]
    """The other problems and the symptoms that it accounts for."""
    rank: tuple[int, ...]
    """Lower is better."""


def find_causes(found: Sequence[Found], fails: Report, works: Sequence[Report]) -> list[Cause]:
    workload = Workload(fails)
    found = [_weighed(item, fails, works, workload) for item in found]
    mechanisms = [item for item in found if not item.problem.symptom]
    symptoms = [item for item in found if item.problem.symptom]

    absorbed: dict[int, list[Found]] = {}
    raised: set[int] = set()
    alone = []
    for symptom in symptoms:
        fits = [(_fit(item, symptom, workload), -at) for at, item in enumerate(mechanisms)]
        fit, at = max(fits, default=(None, 0), key=lambda pair: (pair[0] or (), pair[1]))
        if fit is None:
            alone.append(symptom)
            continue
        absorbed.setdefault(-at, []).append(symptom)
        if _shows_sign(mechanisms[-at], symptom) and symptom.strength:
            raised.add(-at)
    members = [
        (item.at(_RAISED[item.problem.confidence]) if at in raised else item, absorbed.get(at, []))
        for at, item in enumerate(mechanisms)
        if at in absorbed or not item.problem.only_if_seen
    ] + [(symptom, []) for symptom in alone if not symptom.problem.only_if_seen]

    causes = [_cause(group, workload) for group in _by_cause(members)]
    return sorted(causes, key=lambda cause: (cause.rank, cause.lead.identity))


def _weighed(item: Found, fails: Report, works: Sequence[Report], workload: Workload) -> Found:
    """Lower a problem that the rest of the evidence speaks against."""
    problem = item.problem
    if not item.strength or not problem.affects:
        return item
    ran = {r.distribution for r in fails.runtimes.runtimes.items if r.outcome == "ok"}
    if problem.stops_import and ran.issuperset(problem.affects):
        return item.at("possible", "Yet a probe imported it and ran.")
    if works and all(_does_without(report, problem.affects, workload) for report in works):
        return item.at(
            "possible",
            "The working machine does without it, so it matters only if something imports it "
            "because it is there.",
        )
    return item


def _does_without(works: Report, names: Sequence[str], failing: Workload) -> bool:
    """Whether the working machine lacks these packages, others with their modules, and all that
    needs them. One runtime may stand in for another, so a runtime is never done without."""
    if not works.packages.distributions.complete or not failing.installed.keys() >= set(names):
        return False
    users = failing.with_dependents(names)
    if users & failing.runtimes:
        return False
    modules = {module for name in users for module in failing.installed[name].modules or ()}
    provided = {runtime.name for runtime in works.runtimes.runtimes.items}
    provided.update(m for d in works.packages.active().values() for m in d.modules or ())
    return not (users & works.packages.active().keys() or modules & provided)


def _shows_sign(mechanism: Found, symptom: Found) -> bool:
    return any(re.search(sign, symptom.problem.symptom) for sign in mechanism.problem.signs)


def _fit(mechanism: Found, symptom: Found, workload: Workload) -> tuple[int, ...] | None:
    """How well a mechanism accounts for a symptom; None if it does not."""
    affects = set(mechanism.problem.affects)
    failing = set(symptom.problem.affects)
    on_path = bool(affects & workload.with_dependencies(failing))
    # Packages import more than they declare, so a sign counts even off the declared path, unless
    # it is about another runtime, whose errors can read just the same.
    elsewhere = bool(affects and failing and not on_path and affects & workload.runtimes)
    shown = not elsewhere and _shows_sign(mechanism, symptom)
    if not shown and not (on_path and mechanism.strength):
        return None
    return mechanism.strength + shown, shown, bool(affects & failing), on_path, -mechanism.order


Member = tuple[Found, list[Found]]


def _by_cause(members: list[Member]) -> list[list[Member]]:
    groups: list[tuple[set[str], list[Member]]] = []
    for member in members:
        problem = member[0].problem
        keys = {problem.cause, *problem.covers} - {""}
        joined = [group for group in groups if group[0] & keys]
        groups = [group for group in groups if not group[0] & keys]
        keys = keys.union(*(group[0] for group in joined))
        groups.append((keys, [other for group in joined for other in group[1]] + [member]))
    return [group for _, group in groups]


def _cause(group: list[Member], workload: Workload) -> Cause:
    def rank(member: Member) -> tuple[int, ...]:
        item, symptoms = member
        relevance = Relevance.FAILING if symptoms else workload.relevance(item.problem.affects)
        # A mechanism says why; a symptom says only what.
        is_symptom = bool(item.problem.symptom)
        if item.strength:
            return -item.strength, is_symptom, -relevance, -item.problem.weight, item.order
        # Among suspects, a telling difference outweighs a trifle nearer to the workload.
        return 0, relevance == Relevance.NONE, -2 * relevance - item.problem.weight, 0, item.order

    def leads(member: Member) -> tuple[int, ...]:
        item = member[0]
        return -bool(item.strength), bool(item.problem.symptom), -item.strength, item.order

    group = sorted(group, key=lambda member: (leads(member), rank(member)))
    lead = group[0][0]
    symptoms = [symptom for _, absorbed in group for symptom in absorbed]
    return Cause(lead, symptoms + [item for item, _ in group[1:]], rank(group[0]))
