"""Which distribution or which Python has a module. The facts are in modules.toml."""

from envprobe.diagnosis.context import Context
from envprobe.diagnosis.data_files import read_data
from envprobe.diagnosis.versions import release
from envprobe.report.sections.packages import Distribution

_TABLES = read_data("views/modules.toml")


def _distributions(table: str) -> dict[str, str]:
    same = {module: module.replace("_", "-") for module in _TABLES[table]["same_name"].split()}
    return {**same, **_TABLES[table]["other_name"]}


WELL_KNOWN = _distributions("well_known")
"""The distributions of modules whose names no project would give to one of its own."""
DISTRIBUTION_OF = {**_distributions("common"), **WELL_KNOWN}
LAST_PYTHON: dict[str, str] = {
    module: last for last, modules in _TABLES["last_python"].items() for module in modules.split()
}
BACKPORT_OF: dict[str, str] = _TABLES["backport"]
DROPPED_IN: dict[str, int] = _TABLES["dropped_in"]


def is_of_python_2(module: str, is_asked_by_package: bool) -> bool:
    table = _TABLES["python_2"]
    names = table["only"].split() + table["or_own"].split() * is_asked_by_package
    return module in names


def dropped_by(here: Context, module: str) -> Distribution | None:
    """The module's usual distribution, if that is installed in a release without it."""
    found = here.installed.get(DISTRIBUTION_OF[module]) if module in DROPPED_IN else None
    return found if found and release(found.version) >= (DROPPED_IN[module],) else None


def is_published(module: str) -> bool:
    """Whether a top-level module usually comes from a package, and not from the user."""
    others = _TABLES["published"]["modules"].split()
    return module in DISTRIBUTION_OF or module in others
