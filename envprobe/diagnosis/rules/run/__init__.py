"""Rules that read the way in which a command ended."""

from envprobe.diagnosis.rules.run.access_refused import access_refused
from envprobe.diagnosis.rules.run.command_failed import command_failed
from envprobe.diagnosis.rules.run.data_file import data_file
from envprobe.diagnosis.rules.run.disk_full import disk_full
from envprobe.diagnosis.rules.run.driver_crash import driver_crash
from envprobe.diagnosis.rules.run.fork_after_threads import fork_after_threads
from envprobe.diagnosis.rules.run.hang import hang
from envprobe.diagnosis.rules.run.illegal_instruction import illegal_instruction
from envprobe.diagnosis.rules.run.library_overwritten import library_overwritten
from envprobe.diagnosis.rules.run.limit_reached import limit_reached
from envprobe.diagnosis.rules.run.mapped_file_truncated import mapped_file_truncated
from envprobe.diagnosis.rules.run.misaligned_access import misaligned_access
from envprobe.diagnosis.rules.run.native_crash import native_crash
from envprobe.diagnosis.rules.run.no_display import no_display
from envprobe.diagnosis.rules.run.not_found import not_found
from envprobe.diagnosis.rules.run.other_script import other_script
from envprobe.diagnosis.rules.run.out_of_memory import out_of_memory
from envprobe.diagnosis.rules.run.refused_system_call import refused_system_call
from envprobe.diagnosis.rules.run.reported_cause import reported_cause
from envprobe.diagnosis.rules.run.shm_exhausted import shm_exhausted
from envprobe.diagnosis.rules.run.stack_limit_too_large import stack_limit_too_large
from envprobe.diagnosis.rules.run.stack_overflow import stack_overflow
from envprobe.diagnosis.rules.run.stale_module import stale_module
from envprobe.diagnosis.rules.run.stated_need import stated_need
from envprobe.diagnosis.rules.run.variable_used import variable_used

RULES = [
    illegal_instruction,
    stale_module,
    mapped_file_truncated,
    library_overwritten,
    shm_exhausted,
    out_of_memory,
    stack_overflow,
    stack_limit_too_large,
    limit_reached,
    fork_after_threads,
    no_display,
    access_refused,
    variable_used,
    not_found,
    disk_full,
    data_file,
    refused_system_call,
    misaligned_access,
    driver_crash,
    native_crash,
    hang,
    stated_need,
    reported_cause,
    command_failed,
    other_script,
]
