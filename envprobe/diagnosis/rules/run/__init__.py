"""Rules that read the way in which a command ended."""

from envprobe.diagnosis.problem import PairRule, SingleRule
from envprobe.diagnosis.rules.run import (
    crashes,
    exhaustion,
    imports,
    instructions,
    loading,
    mappings,
    memory,
    notebook,
    providers,
    refusals,
    symptom,
)

RULES: tuple[SingleRule, ...] = (
    notebook.stale_module,
    mappings.mapped_file_truncated,
    mappings.library_overwritten,
    mappings.shm_exhausted,
    memory.out_of_memory,
    memory.stack_overflow,
    exhaustion.limit_reached,
    exhaustion.disk_full,
    refusals.refused_system_call,
    instructions.illegal_instruction,
    imports.changed_interface,
    providers.dropped_module,
    imports.missing_package,
    loading.load_error,
    crashes.misaligned_access,
    crashes.driver_crash,
    crashes.native_crash,
    crashes.hang,
    symptom.command_failed,
)
PAIR_RULES: tuple[PairRule, ...] = (
    memory.less_memory,
    memory.smaller_stack,
    exhaustion.lower_limit,
    refusals.filtered_only_here,
    imports.import_done_without,
    imports.interface_of_other_version,
    providers.other_provider,
    crashes.crash_in_other_library,
    crashes.crash_in_preload,
    symptom.other_command,
)
