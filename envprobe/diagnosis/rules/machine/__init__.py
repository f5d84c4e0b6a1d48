"""Rules about the processor, the operating system, limits and variables."""

from envprobe.diagnosis.problem import PairRule, SingleRule
from envprobe.diagnosis.rules.machine import features, limits, locales, platform, system, variables

RULES: tuple[SingleRule, ...] = (
    variables.forced_instruction_set,
    platform.emulation,
    platform.narrow_process,
    locales.decimal_comma,
    locales.default_encoding,
    system.sandbox,
    limits.pinned_outside,
)
PAIR_RULES: tuple[PairRule, ...] = (
    platform.architecture,
    features.cpu_features,
    limits.tighter_limit,
    variables.variable,
    system.older_libc,
    system.other_libc,
    system.page_size,
    system.seccomp,
    platform.operating_system,
)
