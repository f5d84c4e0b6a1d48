"""A report as keyed, typed facts, so that two machines can be compared fact by fact."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from envprobe.diagnosis.wording import size

Value = str | int | float | bool | tuple[str, ...]


class Fact(NamedTuple):
    key: str
    """The report's section, a dot, and a name that holds no path: `packages.numpy`, `cpu.arch`.
    A second list of one section is named after a colon: `packages:conda.mkl`."""
    label: str
    value: Value | None
    """None if it is not known, in which case the fact is dropped."""
    kind: Literal["text", "version", "number", "bytes", "set", "flag"] = "text"
    where: str = ""
    """Where it is in the report, if the key does not say."""
    owner: str = ""
    """The distribution that it is about, which decides how relevant it is to the workload."""
    detail_of: str = ""
    """The key of another fact. Where that one differs or is absent, this one is not listed too."""
    not_compared: frozenset[str] = frozenset()
    """Members of a set that are shown, but never count as a difference."""

    @property
    def section(self) -> str:
        return self.key.partition(".")[0].partition(":")[0]

    @property
    def text(self) -> str:
        if isinstance(self.value, bool):
            return "yes" if self.value else "no"
        if isinstance(self.value, tuple):
            return " ".join(self.value) or "none"
        if self.kind == "bytes" and isinstance(self.value, int):
            return size(self.value)
        return str(self.value)


class Complete(NamedTuple):
    """Every fact whose key starts with this prefix is listed, so any other is absent."""

    prefix: str


FactStream = Iterable[Fact | Complete]


@dataclass(frozen=True)
class Facts:
    known: dict[str, Fact]
    unknown: frozenset[str]
    """Keys of things that are there, but whose value could not be seen."""
    complete: tuple[str, ...]
    approximate: frozenset[str] = frozenset()
    """Keys of pasted facts that may say less than a collected one would: Python `3.12`."""

    def absent(self, key: str) -> bool:
        return key not in self.known and key not in self.unknown and key.startswith(self.complete)
