"""The wire format of protocol buffers (protobuf.dev/programming-guides/encoding).

The protobuf library would load every weight that a message holds.
"""

from collections.abc import Iterator
from typing import NamedTuple

from envprobe.parsers.models.source import CutShort, Damaged, Source

_INVALID = "is not a valid protocol buffer"
_VARINT, _LENGTH = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Message(NamedTuple):
    """A stretch of the file: a message, a string or packed numbers."""

    source: Source
    start: int
    end: int

    def fields(self) -> Iterator[tuple[int, "int | Message"]]:
        source, position, end = self
        while position < end:
            head = source.peek(position, 20)
            tag, used = _varint(head, 0)
            value: int | Message | None = None
            if tag & 7 == _VARINT:
                value, used = _varint(head, used)
                value -= value >> 63 << 64
            elif tag & 7 == _LENGTH:
                length, used = _varint(head, used)
                value = Message(source, position + used, position + used + length)
                used += length
            elif tag & 7 in _FIXED_SIZES:
                used += _FIXED_SIZES[tag & 7]
            else:
                raise Damaged(_INVALID)
            position += used
            if position > end and self.start == 0:
                raise CutShort(position)
            if position > end or tag < 8:
                raise Damaged(_INVALID)
            if value is not None:
                yield tag >> 3, value

    def messages(self, number: int) -> Iterator["Message"]:
        return (v for n, v in self.fields() if n == number and isinstance(v, Message))

    def record(self) -> "Record":
        return Record((n, v) for n, v in self.fields() if n < 32)

    def text(self, most: int = 256) -> str:
        return self.source.text(self.start, self.end - self.start, most)


class Record(dict[int, int | Message]):
    """The last value of each field, which is the one that counts where it does not repeat."""

    def integer(self, number: int) -> int | None:
        value = self.get(number)
        return value if isinstance(value, int) else None

    def message(self, number: int) -> Message | None:
        value = self.get(number)
        return value if isinstance(value, Message) else None

    def record(self, number: int) -> "Record":
        message = self.message(number)
        return message.record() if message else Record()

    def text(self, number: int, most: int = 256) -> str:
        message = self.message(number)
        return message.text(most) if message else ""


def whole_file(source: Source) -> Message:
    return Message(source, 0, source.size)


def _varint(head: bytes, start: int) -> tuple[int, int]:
    if start < len(head) and head[start] < 0x80:
        return head[start], start + 1
    value = 0
    for index, byte in enumerate(head[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value & (2**64 - 1), start + index + 1
    if len(head) < start + 10:
        raise CutShort
    raise Damaged(_INVALID)
