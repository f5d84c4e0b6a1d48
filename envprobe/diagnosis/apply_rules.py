"""The first two passes: run every rule, and drop what a working machine has too."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from envprobe.diagnosis.candidate import Candidate, Identity
from envprobe.diagnosis.confidence import Basis
from envprobe.diagnosis.context import Context
from envprobe.diagnosis.rule import Mechanism, Rule, Undecided
from envprobe.diagnosis.rules import rules_for
from envprobe.diagnosis.views.outcome import other_job
from envprobe.hidden_interrupts import repeat_interrupt


class Judged(NamedTuple):
    """What the rules found on one machine."""

    machine: Context
    candidates: list[Candidate]
    undecided: list[tuple[str, str]]
    """A fact that is lacking, and the code of the rule that needs it."""


def apply_rules(here: Context, works: Sequence[Context], known_issues: bool) -> Judged:
    """With several working machines, the weakest of each result's versions stands."""
    if not works:
        return _run_against(here, None, known_issues)
    first, *others = (_run_against(here, each, known_issues) for each in works)
    candidates = first.candidates
    for other in others:
        theirs: dict[Identity, Candidate] = {}
        for each in sorted(other.candidates, key=_how_much_it_says):
            theirs[each.identity] = each
        pairs = ((each, theirs[each.identity]) for each in candidates if each.identity in theirs)
        candidates = [min(pair, key=_how_much_it_says) for pair in pairs]
    return first._replace(candidates=candidates)


def drop_ignored(
    candidates: Sequence[Candidate],
    here: Context,
    works: Sequence[Context],
    ignored: Callable[[str], bool],
) -> list[Candidate]:
    """A real fault stays, even if the fact that brought it about is ignored."""

    def differs(key: str) -> bool:
        facts = (each.facts.known.get(key) for each in (here, *works))
        return len({fact and fact.value for fact in facts}) > 1

    def rests_on_ignored(each: Candidate) -> bool:
        keys = list(filter(differs, each.item.text.contrast))
        return not each.strength and bool(keys) and all(map(ignored, keys))

    return [each for each in candidates if not rests_on_ignored(each)]


def _how_much_it_says(candidate: Candidate) -> tuple[int, bool]:
    item = candidate.item
    return candidate.strength, not (isinstance(item, Mechanism) and item.only_if_seen)


def _run_against(here: Context, works: Context | None, known_issues: bool) -> Judged:
    judged = Judged(here, [], [])
    for order, rule in enumerate(rules_for(here.report, works.report if works else None)):
        if known_issues or not rule.known_issue:
            _apply(rule, order, judged, works)
    judged.candidates[:] = [each for each in judged.candidates if not _gives_way(each, judged)]
    return judged


def _apply(rule: Rule, order: int, judged: Judged, works: Context | None) -> None:
    try:
        results = list(rule.find(judged.machine, works))
    except Exception as error:
        repeat_interrupt()
        # A stranger's report can hold anything. One rule's failure must not stop the others.
        results = [Undecided(f"a fix in envprobe ({type(error).__name__}: {error})")]
    for item in results:
        if isinstance(item, Undecided):
            judged.undecided.append((item.needs, rule.code))
        else:
            judged.candidates.append(Candidate(rule, order, item, tuple(item.doubts)))


def _gives_way(candidate: Candidate, judged: Judged) -> bool:
    """A fallback is not needed where another rule reports the cause of the same warning."""
    if not candidate.rule.fallback:
        return False
    messages = [each for each in judged.machine.errors.messages if candidate.expects_any([each])]
    return any(
        not other.rule.fallback and _how_much_it_says(other)[1] and other.expects_any(messages)
        for other in judged.candidates
    )


def drop_shared(failing: Judged, working: Sequence[Judged]) -> list[Candidate]:
    """Keep a shared problem that is only possible on the working machines but serious here."""
    is_serious: dict[Identity, bool] = {}
    for each in (each for judged in working for each in judged.candidates):
        is_serious[each.identity] = is_serious.get(each.identity, False) or each.strength > 0
    return [
        each
        for each in failing.candidates
        if each.identity not in is_serious
        or each.item.basis is Basis.DIFFERENCE
        or (each.strength > 0 and not is_serious[each.identity])
        or all(_is_unused_there(each, judged.machine, failing.machine) for judged in working)
    ]


def _is_unused_there(candidate: Candidate, works: Context, here: Context) -> bool:
    """A state that is common on healthy machines can be one half of a cause. It stays, unless the
    working machine printed its message too. It is reported only if it explains a symptom."""
    item = candidate.item
    if not isinstance(item, Mechanism) or not item.only_if_seen or candidate.strength:
        return False
    return not other_job(works, here) and not candidate.expects_any(works.errors.messages)
