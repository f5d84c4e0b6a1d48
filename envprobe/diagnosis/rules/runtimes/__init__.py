"""Rules about runtimes, and about the trials of models on them."""

from envprobe.diagnosis.problem import PairRule, SingleRule
from envprobe.diagnosis.rules.runtimes import (
    cures,
    fallback,
    instructions,
    numerics,
    precision,
    probes,
    trials,
)

RULES: tuple[SingleRule, ...] = (
    cures.precision_crash,
    cures.delegate_crash,
    cures.threading_crash,
    cures.optimisation_crash,
    instructions.illegal_instruction,
    numerics.saturates_here,
    numerics.precision_overflow,
    probes.probe_failed,
    cures.device_crash,
    trials.trial_failed,
    fallback.model_falls_back,
)
PAIR_RULES: tuple[PairRule, ...] = (
    numerics.int8_saturation,
    numerics.outputs_differ,
    trials.fails_only_here,
    fallback.cpu_fallback,
    fallback.model_falls_back_only_here,
    precision.precision_differs,
)
