"""Rules about libraries."""

from envprobe.diagnosis.problem import PairRule, SingleRule

RULES: tuple[SingleRule, ...] = ()
PAIR_RULES: tuple[PairRule, ...] = ()
