"""Rules about native libraries: what the loader cannot find, refuses, or confuses."""

from envprobe.diagnosis.problem import PairRule, SingleRule
from envprobe.diagnosis.rules.libraries import (
    changes,
    displaced,
    missing,
    outdated,
    refused,
    rivals,
    symbols,
    unusable,
)

RULES: tuple[SingleRule, ...] = (
    displaced.preloaded_library,
    unusable.library_damaged,
    unusable.library_foreign,
    missing.library_missing,
    outdated.vc_runtime,
    outdated.minimum_os,
    displaced.library_shadowed,
    symbols.symbol_version,
    symbols.symbol_missing,
    rivals.soname_clash,
    rivals.symbol_override,
    rivals.openmp_conflict,
    refused.executable_stack,
    refused.static_tls,
    refused.page_alignment,
    changes.library_replaced,
)
PAIR_RULES: tuple[PairRule, ...] = (missing.optional_part_lost, changes.library_version)
