"""Statements about one fact that hold on some machines and not on others."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from envprobe.diagnosis.facts.fact import Fact, Value
from envprobe.diagnosis.fleet.table import Column, Machines
from envprobe.diagnosis.wording import clipped

Form = Literal[
    "is", "present", "absent", "from", "until", "between", "series", "has", "lacks", "is not"
]

# With more versions than this, a range of them is found as a pair of thresholds.
_MOST_VERSIONS = 24

# Facts that say the same thing more or less exactly, the most general first.
_DEVICE = "vendor brand driver kernel_driver architecture target series model pci_id memory"
FAMILIES = {
    name: tuple(prefix + field for field in fields.split())
    for name, prefix, fields in (
        ("GPU", "accelerators.gpu.", _DEVICE),
        ("NPU", "accelerators.npu.", _DEVICE),
        ("GPU driver", "accelerators.gpu.", "driver_branch driver_version kernel_driver_version"),
        ("processor", "cpu.", "arch process_arch vendor level features soc_family soc name cores"),
        ("system", "os.", "system id libc name version api_level build"),
    )
}
_FAMILY_OF = {key: (name, at) for name, keys in FAMILIES.items() for at, key in enumerate(keys)}


@dataclass(frozen=True, eq=False)
class Condition:
    column: Column
    form: Form
    value: Value | None
    holds: Machines
    subject: str
    """What it is about. Conditions with the same subject describe the same thing."""
    weight: float
    """The log of its prior odds of being the cause, against those of an unimportant fact."""
    generality: tuple[int, int]
    """Its order among the conditions of its subject. Lower is more general."""
    beyond: Value | None = None
    """For a threshold, the nearest value on its other side."""

    @property
    def key(self) -> str:
        return self.column.example.key

    @property
    def known(self) -> Machines:
        return self.column.known

    @property
    def text(self) -> str:
        """As a clause: `numpy is 2.0.0 or later`."""
        fact, value = self.column.example, self.shown(self.value)
        if self.form == "between" and isinstance(self.value, tuple):
            value = " to ".join(map(self.shown, self.value))
        later, earlier = ("later", "older") if fact.kind == "version" else ("more", "less")
        there = {"variables": "set", "packages": "installed"}.get(fact.section, "there")
        predicate = {
            "is": f"is {value}",
            "is not": f"is not {value}",
            "present": f"is {there}",
            "absent": f"is not {there}",
            "from": f"is {value} or {later}",
            "until": f"is {value} or {earlier}",
            "between": f"is from {value}",
            "series": f"is {value}.x",
            "has": f"include {value}",
            "lacks": f"do not include {value}",
        }[self.form]
        return f"{clipped(fact.label, 60)} {predicate}"

    def shown(self, value: Value | None) -> str:
        return clipped(self.column.example._replace(value=value).text, 70)


def conditions_of(columns: Mapping[str, Column], relevance: Mapping[str, int]) -> list[Condition]:
    found = []
    for key, column in sorted(columns.items()):
        subject, depth = _subject(key, columns)
        weight = _weight(column.example, relevance)
        for rank, (form, value, holds, beyond) in enumerate(_statements(column)):
            if holds and holds != column.known:
                unusual = 1.5 * (form in ("is not", "between"))
                rest = (subject, weight - unusual, (depth, rank), beyond)
                found.append(Condition(column, form, value, holds, *rest))
    return found


def _subject(key: str, columns: Mapping[str, Column]) -> tuple[str, int]:
    fact = columns[key].example
    if key in _FAMILY_OF:
        name, at = _FAMILY_OF[key]
        return name, at
    if fact.owner:
        return f"packages.{fact.owner}", 0 if key == f"packages.{fact.owner}" else 1
    if fact.detail_of:
        return _FAMILY_OF.get(fact.detail_of, (fact.detail_of, 0))[0], 50
    return key, 0


def _weight(fact: Fact, relevance: Mapping[str, int]) -> float:
    if fact.owner:
        return (0, 0.5, 1, 2, 2.5)[relevance.get(fact.owner, 0)]
    if fact.key == "cpu.board":
        return 0.8
    weights = {"accelerators": 2.2, "models": 2.2, "cpu": 1.8, "run": 1.5, "os": 0.7, "python": 0.7}
    return weights.get(fact.section, 0.3)


Statement = tuple[Form, Value | None, Machines, Value | None]


def _statements(column: Column) -> Iterator[Statement]:
    """The most general come first, because the first of several equal fits is reported."""
    present = column.known & ~column.absent
    if column.absent:
        yield "present", None, present, None
        yield "absent", None, column.absent, None
    if column.example.kind == "set":
        members: dict[str, Machines] = defaultdict(int)
        for value, machines in column.values.items():
            for member in value if isinstance(value, tuple) else ():
                if member not in column.example.not_compared:
                    members[member] |= machines
        for member, machines in sorted(members.items()):
            yield "has", member, machines, None
            yield "lacks", member, present & ~machines, None
        return
    ordered = _in_order(column)
    # Two values do not show in which direction the trouble lies.
    if len(ordered) > 2:
        below, comparable = 0, sum(column.values[value] for value in ordered)
        for lower, upper in itertools.pairwise(ordered):
            below |= column.values[lower]
            yield "until", lower, below, upper
            yield "from", upper, comparable - below, lower
    if column.example.kind == "version":
        series: dict[str, list[Machines]] = defaultdict(list)
        for value in ordered:
            if match := re.match(r"(\d+\.\d+)\.\d", str(value)):
                series[match[1]].append(column.values[value])
        yield from (("series", name, sum(each), None) for name, each in series.items() if each[1:])
    for value, machines in column.values.items():
        yield "is", value, machines, None
    if column.example.kind == "version" and len(ordered) <= _MOST_VERSIONS:
        for first, last in itertools.combinations(range(1, len(ordered) - 1), 2):
            inside = sum(column.values[value] for value in ordered[first : last + 1])
            yield "between", (str(ordered[first]), str(ordered[last])), inside, ordered[last + 1]
    if len(column.values) > 2:
        for value, machines in column.values.items():
            yield "is not", value, present & ~machines, None


def _in_order(column: Column) -> list[Value]:
    """The values that can be ordered, in ascending order."""
    kind = column.example.kind
    if kind in ("number", "bytes"):
        sizes = {v: math.inf if v == "unlimited" else v for v in column.values}
        numbers = {v: size for v, size in sizes.items() if isinstance(size, int | float)}
        return sorted(numbers, key=numbers.__getitem__)
    if kind != "version":
        return []
    versions = [v for v in column.values if re.search(r"\d", str(v)) and ", " not in str(v)]
    try:
        return sorted(versions, key=lambda value: Version(str(value)))
    except ValueError:
        return sorted(versions, key=lambda v: [int(n) for n in re.findall(r"\d{1,18}", str(v))])
