"""The variables that the rules about speed read."""

import re
from collections.abc import Sequence

from envprobe.diagnosis.context import Context
from envprobe.diagnosis.remedies.steps import SetVariable, Unset

_THREADS = re.compile(r"\w+_(NUM|MAX|MAXIMUM)_THREADS|TF_NUM_INT(RA|ER)OP_THREADS")


def thread_variables(here: Context) -> dict[str, int]:
    """The variables that set a number of threads. OpenMP's may be a list, with the outer first."""
    values = here.report.variables.values
    counts = {n: re.match(r"\s*(\d{1,6})\b", values[n]) for n in values if _THREADS.fullmatch(n)}
    return {name: int(count[1]) for name, count in counts.items() if count and int(count[1])}


def as_there(name: str, value: str | None) -> SetVariable | Unset:
    return Unset(name) if value is None else SetVariable(name, value)


def is_imported(here: Context, modules: Sequence[str]) -> bool:
    """Whether the command imported one of them, or where that is unknown, one is installed."""
    imported = here.report.run.modules
    if imported.complete or not modules:
        return not modules or any(module in imported.items for module in modules)
    return any(map(here.file_owners.providers, modules))
