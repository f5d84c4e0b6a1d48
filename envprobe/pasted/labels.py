"""Read `Label: value` fields, whether each is on its own line or several share one line."""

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
    """`others` are patterns for labels that are not read, but that end the previous value."""

    def __init__(self, names: dict[str, str], others: Sequence[str] = ()) -> None:
        self._names = {
            label.strip(): name for name, labels in names.items() for label in labels.split("|")
        }
        longest_first = sorted(self._names, key=len, reverse=True)
        choices = "|".join([*map(re.escape, longest_first), *others])
        self._pattern = re.compile(rf"(?<!\S)({choices})[ \t]{{0,40}}:(?!\S)")

    def read(self, paste: Paste) -> Iterator[Field]:
        """A label from `others` gives a field with an empty name."""
        for at, line in paste.free():
            if ":" not in line.text:
                continue
            found = list(self._pattern.finditer(line.text))
            # A single match in the middle of a line is the end of a longer label, or is prose.
            if len(found) == 1 and any(map(str.isalpha, line.text[: found[0].start()][-2:])):
                continue
            ends = [match.start() for match in found[1:]]
            for match, end in zip(found, [*ends, len(line.text)], strict=False):
                value = line.text[match.end() : end].strip(" \t`")
                yield Field(self._names.get(match[1], ""), value, at)


def records(
    fields: Iterable[Field], reach: int, once: Sequence[str] | None = None
) -> Iterator[list[Field]]:
    """Group fields into records. A record ends after `reach` lines with no field, or when a name in
    `once` repeats. By default, any repeated name ends it."""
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


def without_markdown(text: str) -> str:
    """Remove bullets, heading marks and emphasis."""
    return re.sub(r"\*\*|__|`", "", re.sub(r"^(?:#{1,6}|[-*+•]) +", "", text)).strip()
