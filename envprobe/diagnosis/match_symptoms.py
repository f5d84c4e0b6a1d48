"""Give each symptom to the mechanism that explains it best."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from envprobe.diagnosis.candidate import Candidate
from envprobe.diagnosis.context import Context
from envprobe.diagnosis.rule import Mechanism, Symptom


class Fit(NamedTuple):
    """How well a mechanism explains a symptom. Greater is better, and earlier fields count more."""

    specific: bool
    """False for a fallback, which knows only the message."""
    read_from_run: bool = False
    strength: int = 0
    """What the mechanism would have if it were chosen."""
    expected: bool = False
    strength_alone: int = 0
    same_package: bool = False
    on_failing_path: bool = False
    priority: int = 0


def match_symptoms(candidates: Sequence[Candidate], here: Context) -> list[Candidate]:
    """The mechanisms that are worth reporting, and the symptoms that none of them explains."""
    mechanisms = [each for each in candidates if not each.is_symptom]
    # If the reading of the run is in doubt, the run's message does not confirm that cause either.
    overruled = {each.cause for each in candidates if each.item.from_run and each.doubts} - {None}
    explains: dict[Candidate, list[Candidate]] = {each: [] for each in mechanisms}
    matched: set[Candidate] = set()
    cited: set[Candidate] = set()
    unexplained = []
    # Probes and trials come first, so that their evidence stands before the command's.
    for seen in sorted(candidates, key=lambda each: each.item.from_run):
        if not isinstance(seen.item, Symptom):
            continue
        fits = {each: fit for each in mechanisms if (fit := _fit(each, seen.item, here))}
        if not fits:
            unexplained += [] if seen.item.only_as_evidence else [seen]
            continue
        best = max(sorted(fits, key=lambda each: each.position), key=fits.__getitem__)
        explains[best].append(seen)
        if seen.strength and fits[best].expected and best.cause not in overruled:
            matched.add(best)
        for other, fit in fits.items():
            # A known issue with this exact message describes the same failure more exactly.
            if other is not best and other.item.text.source and fit.expected:
                cited.add(other)
                explains[best].append(other)
    return [
        *(
            replace(each, matched=each in matched, explains=tuple(explains[each]))
            for each in mechanisms
            if explains[each] or not (_only_if_seen(each) or each in cited)
        ),
        *unexplained,
    ]


def _only_if_seen(candidate: Candidate) -> bool:
    return isinstance(candidate.item, Mechanism) and candidate.item.only_if_seen


def can_reach_the_error(names: Sequence[str], here: Context) -> bool:
    """Whether a fault of these packages can have ended the command without its usual message.

    A crash or a failed import can come from any dependency. Another exception would name the
    package or pass through it.
    """
    if here.workload.failing_path.isdisjoint(names):
        return False
    if not here.report.run.exception or here.errors.signal or here.errors.while_importing:
        return True
    return here.pointers.is_in_error(names)


def _fit(mechanism: Candidate, symptom: Symptom, here: Context) -> Fit | None:
    """None unless it expects the message, or is serious and lies on the failing path."""
    affects, workload = set(mechanism.item.affects), here.workload
    expected = mechanism.expects_any(symptom.errors.ended)
    if symptom.from_run:
        if mechanism.item.from_run and mechanism.strength:
            return Fit(True, True, mechanism.strength, expected)
        if workload.touches(mechanism.item.affects) is False:
            return None
        on_path = can_reach_the_error(mechanism.item.affects, here)
    else:
        on_path = not affects.isdisjoint(workload.with_dependencies(symptom.affects))
        # Packages import more than they declare, so a message counts even off the declared path.
        # But one runtime's errors can read just like another's.
        if symptom.affects and not on_path and affects & workload.runtimes:
            expected = False
    is_serious = mechanism.strength and mechanism.item.effect != "stops-optional-part"
    if not expected and not (on_path and is_serious):
        return None
    strength = replace(mechanism, matched=expected).strength
    # A doubtful message must not hide what a rule has read from the same error.
    has_answer = symptom.from_run and not (symptom.only_as_evidence or symptom.lacks_cause)
    if mechanism.rule.fallback and not strength and has_answer:
        return None
    return Fit(
        specific=not mechanism.rule.fallback,
        strength=strength,
        expected=expected,
        strength_alone=mechanism.strength,
        same_package=not symptom.from_run and not affects.isdisjoint(symptom.affects),
        on_failing_path=on_path,
        priority=mechanism.item.priority if symptom.from_run else 0,
    )
