"""Every rule. Of several problems with one cause, the earlier rule's leads the finding."""

from envprobe.diagnosis.rules import accelerators, libraries, machine, models, packages, runtimes

_FAMILIES = (models, packages, libraries, accelerators, machine, runtimes)

RULES = tuple(rule for family in _FAMILIES for rule in family.RULES)
PAIR_RULES = tuple(rule for family in _FAMILIES for rule in family.PAIR_RULES)
