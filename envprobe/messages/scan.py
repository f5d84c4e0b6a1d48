"""Find the catalogue's messages in a text."""

from typing import Literal, NamedTuple

from envprobe.messages.entries import Entry, entries_for

Role = Literal["ended", "handled", "warning"]
"""`ended`: it is part of the error that ended the program. `handled`: it is in an exception that
the program caught. `warning`: it is anywhere else in the output."""


class Message(NamedTuple):
    kind: str
    text: str
    """The words that matched."""
    role: Role
    where: str
    """Where it stands in the report, such as `run.output`."""
    entry: Entry
    library: str | None = None
    symbol: str | None = None
    module: str | None = None
    name: str | None = None
    needed: str | None = None
    found: str | None = None


def scan(text: str, role: Role = "warning", where: str = "") -> list[Message]:
    """In the order of the catalogue, so that an earlier entry for the same words comes first."""
    if not text:
        return []
    lowered = text.lower()
    return [
        Message(entry.kind, match[0], role, where, entry, **match.groupdict())
        for entry in entries_for(lowered)
        for match in entry.matches(text, lowered)
    ]
