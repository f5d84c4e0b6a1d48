"""`Label: value` fields, whether each has a line of its own or they have run together."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from envprobe.pasted.lines import Paste


class Field(NamedTuple):
    name: str
    value: str
    at: int
    """The position of its line."""


class Labels:
    """`others` are patterns for labels whose values are of no interest, but end the one before."""

    def __init__(self, names: dict[str, str], others: Sequence[str] = ()) -> None:
        self._names = {
            label.strip(): name for name, labels in names.items() for label in labels.split("|")
        }
        longest_first = sorted(self._names, key=len, reverse=True)
        choices = "|".join([*map(re.escape, longest_first), *others])
        self._pattern = re.compile(rf"(?<!\S)({choices})[ \t]{{0,40}}:(?!\S)")

    def read(self, paste: Paste) -> Iterator[Field]:
        """A label of no interest has an empty name."""
        for at, line in paste.free():
            if ":" not in line.text:
                continue
            found = list(self._pattern.finditer(line.text))
            # Alone in the middle of a line, it is the end of a longer label, or a part of prose.
            if len(found) == 1 and any(map(str.isalpha, line.text[: found[0].start()][-2:])):
                continue
            ends = [match.start() for match in found[1:]]
            for match, end in zip(found, [*ends, len(line.text)], strict=False):
                value = line.text[match.end() : end].strip(" \t`")
                yield Field(self._names.get(match[1], ""), value, at)


def records(
    fields: Iterable[Field], reach: int, once: Sequence[str] | None = None
) -> Iterator[list[Field]]:
    """One record ends where `reach` lines have no field, or where a name that comes only `once`
    comes again. By default that is any name."""
    record: list[Field] = []
    seen: set[str] = set()
    for field in fields:
        if record and (field.at - record[-1].at > reach or field.name in seen):
            yield record
            record, seen = [], set()
        record.append(field)
        if field.name and (once is None or field.name in once):
            seen.add(field.name)
    if record:
        yield record


def by_name(record: Sequence[Field]) -> dict[str, Field]:
    return {field.name: field for field in reversed(record) if field.name}
