"""Rules about why a command that succeeds is slow."""

from envprobe.diagnosis.rules.speed.busy_machine import busy_machine
from envprobe.diagnosis.rules.speed.fewer_cpus import fewer_cpus
from envprobe.diagnosis.rules.speed.narrow_instruction_set import narrow_instruction_set
from envprobe.diagnosis.rules.speed.no_bytecode_cache import no_bytecode_cache
from envprobe.diagnosis.rules.speed.paging import paging
from envprobe.diagnosis.rules.speed.python_fallback import python_fallback
from envprobe.diagnosis.rules.speed.slow_clock import slow_clock
from envprobe.diagnosis.rules.speed.slow_library import slow_library
from envprobe.diagnosis.rules.speed.slow_variable import slow_variable
from envprobe.diagnosis.rules.speed.slower import slower
from envprobe.diagnosis.rules.speed.slower_model import slower_model
from envprobe.diagnosis.rules.speed.too_many_threads import too_many_threads

RULES = [
    too_many_threads,
    slow_variable,
    slow_library,
    narrow_instruction_set,
    python_fallback,
    no_bytecode_cache,
    paging,
    slow_clock,
    fewer_cpus,
    busy_machine,
    slower,
    slower_model,
]
