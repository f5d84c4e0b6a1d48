"""Take out of a report whatever changes while the machine stays the same."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from envprobe.report.document import Report
from envprobe.report.privacy.rewrite_strings import rewrite
from envprobe.report.sections.packages import Packages

M = TypeVar("M", bound=BaseModel)

PROJECT, ENVIRONMENT, TEMPORARY = "<project>", "<env>", "<tmp>"

# Fields by the name of their class. A test checks that each one described as varying is here.
LEFT_OUT = {
    "Report": ("created", "run"),
    "Cpu": ("clock_limit_percent",),
    "System": ("memory_available",),
    # A scheduler gives each container other CPUs. Their number is kept.
    "Limits": ("shm_available", "temp_available", "temp_folder", "cpuset", "affinity"),
    "Python": ("chosen_because",),
    "Distribution": ("installed_at",),
    # Compiling a module loads more of the standard library than reading its .pyc file does.
    "Runtime": ("libraries",),
    "Trial": ("seconds", "cpu_wait_seconds"),
    "Failure": ("stalled",),
    "Device": ("slot",),
    "ApiDevice": ("slot",),
    "Models": ("files_read",),
}
# The kernel reserves a little more or less memory at each boot, and derives limits from the rest.
_ROUNDED = {
    "System": ("memory", "swap"),
    "Limits": ("shm_size", "pids"),
    "Device": ("memory",),
    "ApiDevice": ("memory",),
}
_ROUNDED_RLIMITS = ("nproc", "memlock")
_EXACT_UP_TO = 4096
_IN_ERRORS = re.compile(
    r"\b0x[0-9a-fA-F]{9,16}\b|\b\d{4}-\d\d-\d\d(?=[ T]\d\d:)|(?<=\b[IWEF])\d{4}(?= \d\d:)"
    r"|(?<![\d:])\d\d:\d\d:\d[\d.,]*(?: +\d+(?= ))?|(?i:(?<=\bpid[ =:])|(?<=\bprocess ))\d+"
    r"|(?<=/tmp/)(?:tmp|envprobe-)[\w-]+|(?<=/proc/)\d+"
)


def without_varying(report: Report) -> Report:
    values = dict(report.variables.values)
    if values.get("TMPDIR"):
        values["TMPDIR"] = TEMPORARY
    # Whether it was activated says nothing about an environment.
    values.pop("VIRTUAL_ENV", None)
    update = {
        "variables": report.variables.model_copy(update={"values": values}),
        "packages": _without_working_folder(report.packages),
    }
    return _steady(report.model_copy(update=update))


def with_folders_named(report: Report, folders: Mapping[str, str]) -> Report:
    """`folders` maps each real folder to its name, such as `<env>`."""
    if not folders:
        return report
    longest_first = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    pattern = re.compile(rf"(?:(?<![\w.~/-])|(?<=file://))(?:{longest_first})(?![\w.-])")
    return rewrite(report, lambda text: pattern.sub(lambda found: folders[found[0]], text))


def rounded_up(value: Any) -> Any:
    """To one of four steps between two powers of two, so that 15.6 GiB becomes 16."""
    if not isinstance(value, int) or value <= _EXACT_UP_TO:
        return value
    step = 1 << (value.bit_length() - 3)
    return -(-value // step) * step


def aligned(stable: Report, other: Report) -> Report:
    """The stable report with the other's exact values, wherever those would become its own."""
    update: dict[str, Any] = {}
    for name in ("os", "limits"):
        update[name] = _with_exact_sizes(getattr(stable, name), getattr(other, name))
    rlimits = dict(stable.limits.rlimits)
    for name in _ROUNDED_RLIMITS:
        if name in rlimits and rounded_up(other.limits.rlimits.get(name)) == rlimits[name]:
            rlimits[name] = other.limits.rlimits[name]
    cpus = other.limits.model_dump(include={"cpuset", "affinity"})
    update["limits"] = update["limits"].model_copy(update={"rlimits": rlimits, **cpus})
    listing = stable.accelerators.devices
    exact = {rounded_up(each.memory): each.memory for each in other.accelerators.devices.items}
    items = [d.model_copy(update={"memory": exact.get(d.memory, d.memory)}) for d in listing.items]
    devices = listing.model_copy(update={"items": items})
    update["accelerators"] = stable.accelerators.model_copy(update={"devices": devices})
    values = dict(stable.variables.values)
    for name, theirs in other.variables.values.items():
        if _stands_for(values.get(name, ""), theirs, other.python.prefix):
            values[name] = theirs
    if active := other.variables.values.get("VIRTUAL_ENV"):
        values["VIRTUAL_ENV"] = active
    update["variables"] = stable.variables.model_copy(update={"values": values})
    return stable.model_copy(update=update)


def _with_exact_sizes(stable: M, other: M) -> M:
    exact = {name: getattr(other, name) for name in _ROUNDED[type(stable).__name__]}
    same = {name: size for name, size in exact.items() if rounded_up(size) == getattr(stable, name)}
    return stable.model_copy(update=same)


def _stands_for(named: str, real: str, prefix: str | None) -> bool:
    """An ordinary report does not say where its project is, so any one folder may be it."""
    if named == TEMPORARY:
        return True
    first, *rest = named.replace(ENVIRONMENT, prefix or ENVIRONMENT).split(PROJECT)
    length = (len(real) - len(first) - sum(map(len, rest))) // max(1, len(rest))
    project = real[len(first) : len(first) + max(0, length)]
    return bool(named) and ":" not in project[2:] and project.join([first, *rest]) == real


def _without_working_folder(packages: Packages) -> Packages:
    """Python also imports from the working folder, which is not a part of the machine."""
    items = packages.distributions.items
    local = {each.name for each in items if each.location_kind == "cwd"}
    kept = []
    for each in (each for each in items if each.location_kind != "cwd"):
        kept.append(each.model_copy(update={"shadowed": None}) if each.name in local else each)
        local.discard(each.name)
    hidden = [each for each in packages.hidden_modules.items if each.location_kind != "cwd"]
    names = {each.name for each in kept}
    unmet = [each for each in packages.unmet_requirements.items if each.distribution in names]
    lists = {"distributions": kept, "hidden_modules": hidden, "unmet_requirements": unmet}
    return packages.model_copy(
        update={
            name: getattr(packages, name).model_copy(update={"items": each})
            for name, each in lists.items()
        }
    )


def _steady(model: M) -> M:
    kind = type(model)
    fields: dict[str, Any] = {}
    for name, value in vars(model).items():
        if name in LEFT_OUT.get(kind.__name__, ()):
            value = kind.model_fields[name].default
        elif name in _ROUNDED.get(kind.__name__, ()):
            value = rounded_up(value)
        elif name == "rlimits":
            value = {n: rounded_up(v) if n in _ROUNDED_RLIMITS else v for n, v in value.items()}
        elif name in ("error", "output") and isinstance(value, str):
            value = _IN_ERRORS.sub("<n>", value)
        elif kind.__name__ == "DeviceNode" and name == "path":
            # A container gets whichever of the host's cards is free.
            value = re.sub(r"(?<!\d)\d+$", "<n>", value)
        elif isinstance(value, BaseModel):
            value = _steady(value)
        elif isinstance(value, list):
            value = [_steady(each) if isinstance(each, BaseModel) else each for each in value]
        fields[name] = value
    return model.model_copy(update=fields)
