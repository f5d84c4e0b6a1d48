"""FlatBuffers tables (flatbuffers.dev/internals), with every offset checked."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from envprobe.parsers.models.source import Damaged, Source


class Table(NamedTuple):
    source: Source
    start: int
    vtable: bytes

    def number(self, slot: int, layout: str, default: int = 0) -> int:
        position = self._field(slot)
        return default if position is None else self.source.number(layout, position)

    def table(self, slot: int) -> "Table | None":
        position = self._field(slot)
        return None if position is None else table_at(self.source, position)

    def vector(self, slot: int, width: int = 1) -> tuple[int, int]:
        """Where its items start, and how many there are."""
        position = self._field(slot)
        if position is None:
            return 0, 0
        position += self.source.number("<I", position)
        count = self.source.number("<I", position)
        self.source.need(position + 4 + count * width)
        return position + 4, count

    def tables(self, slot: int) -> Iterator["Table"]:
        start, count = self.vector(slot, 4)
        return (table_at(self.source, start + 4 * index) for index in range(count))

    def item(self, slot: int, index: int) -> "Table":
        start, count = self.vector(slot, 4)
        if not 0 <= index < count:
            raise Damaged("refers to a tensor or buffer that it does not hold")
        return table_at(self.source, start + 4 * index)

    def integers(self, slot: int, most: int) -> list[int]:
        start, count = self.vector(slot, 4)
        count = min(count, most)
        return list(struct.unpack(f"<{count}i", self.source.take(start, 4 * count)))

    def text(self, slot: int) -> str:
        return self.source.text(*self.vector(slot))

    def _field(self, slot: int) -> int | None:
        offset = int.from_bytes(self.vtable[2 * slot : 2 * slot + 2], "little")
        return self.start + offset if offset else None


def table_at(source: Source, pointer: int) -> Table:
    start = pointer + source.number("<I", pointer)
    vtable = start - source.number("<i", start)
    length = source.number("<H", vtable)
    if length < 4 or length % 2:
        raise Damaged("is not a valid FlatBuffer")
    return Table(source, start, source.take(vtable + 4, length - 4))
