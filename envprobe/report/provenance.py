"""Where the facts of a pasted text came from, and what was left out of the report."""

from envprobe.report.base import Model, Verbatim


class Source(Model):
    """The line that a fact was read from."""

    fact: Verbatim
    """A fact's key (`cpu.arch`, `packages.numpy`), or the start of several (`run`)."""
    format: Verbatim
    """`lscpu`, `pip list`."""
    line: int
    """Counted from 1, in the text as it was given."""
    text: str
    approximate: bool | None = None
    """True if the value may be the start of a longer one, as Python `3.12` is of `3.12.3`."""


class Dump(Model):
    """One tool's output in the text."""

    format: Verbatim
    first_line: int
    last_line: int
    left_out: str | None = None
    """Why none of it is in the report."""


class Conflict(Model):
    """Two statements that cannot both be true of one machine."""

    label: Verbatim
    kept: str | None = None
    """The report's value. Absent if neither was believed."""
    kept_line: int | None = None
    """Absent if that value was collected."""
    other: str
    other_line: int


class Provenance(Model):
    partial: bool = True
    """False for a collected report to which a pasted failure was joined."""
    dumps: list[Dump] = []
    sources: list[Source] = []
    conflicts: list[Conflict] = []
    unlisted: list[Verbatim] = []
    """Keys of facts that a complete list leaves out on purpose, as `pip freeze` does pip."""

    def by_fact(self) -> dict[str, Source]:
        return {source.fact: source for source in self.sources}


def source_of(key: str, sources: dict[str, Source]) -> Source | None:
    """The fact's own line, or else that of the nearest group that holds it."""
    key = key.partition("/")[0]
    while key and key not in sources:
        key = key.rpartition(".")[0]
    return sources.get(key)
