"""Every rule. Of several problems with one cause, the earlier rule's leads the finding."""

from envprobe.diagnosis.problem import PairRule, SingleRule
from envprobe.diagnosis.rules import (
    accelerators,
    experiments,
    fleets,
    known,
    libraries,
    machine,
    models,
    packages,
    pasted,
    pasted_messages,
    run,
    runtimes,
)

_FAMILIES = (
    models,
    packages,
    libraries,
    accelerators,
    machine,
    runtimes,
    pasted,
    pasted_messages,
    run,
)

KNOWN_ISSUES: tuple[SingleRule, ...] = known.RULES
RULES: tuple[SingleRule, ...] = (*(r for f in _FAMILIES for r in f.RULES), *KNOWN_ISSUES)
PAIR_RULES: tuple[PairRule, ...] = tuple(r for f in _FAMILIES for r in f.PAIR_RULES)

_ALL: tuple[SingleRule | PairRule, ...] = (*RULES, *PAIR_RULES)
ORDER = {code: order for order, code in enumerate(dict.fromkeys(rule.code for rule in _ALL))}
_TOLD = (*(r for f in _FAMILIES for r in (*f.RULES, *f.PAIR_RULES)), *KNOWN_ISSUES)
TEXTS = {code: "\n\n".join(rule.text for rule in _TOLD if rule.code == code) for code in ORDER}
"""The long text of each code. A code can have one rule for a report alone and one for a pair."""
TEXTS.update(fleets.TEXTS)
TEXTS.update(experiments.TEXTS)
