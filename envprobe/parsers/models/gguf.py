"""GGUF (ggml's docs/gguf.md)."""

import math

from envprobe.parsers.models.source import Damaged, Source, Unread
from envprobe.parsers.models.summary import Summary, word_of

# Name, elements in a block and bytes in a block, from GGML_QUANT_SIZES in the gguf package.
_TENSOR_TYPES = {
    0: ("float32", 1, 4),
    1: ("float16", 1, 2),
    2: ("q4_0", 32, 18),
    3: ("q4_1", 32, 20),
    6: ("q5_0", 32, 22),
    7: ("q5_1", 32, 24),
    8: ("q8_0", 32, 34),
    10: ("q2_k", 256, 84),
    11: ("q3_k", 256, 110),
    12: ("q4_k", 256, 144),
    13: ("q5_k", 256, 176),
    14: ("q6_k", 256, 210),
    15: ("q8_k", 256, 292),
    16: ("iq2_xxs", 256, 66),
    17: ("iq2_xs", 256, 74),
    18: ("iq3_xxs", 256, 98),
    19: ("iq1_s", 256, 50),
    20: ("iq4_nl", 32, 18),
    21: ("iq3_s", 256, 110),
    22: ("iq2_s", 256, 82),
    23: ("iq4_xs", 256, 136),
    24: ("int8", 1, 1),
    25: ("int16", 1, 2),
    26: ("int32", 1, 4),
    27: ("int64", 1, 8),
    28: ("float64", 1, 8),
    29: ("iq1_m", 256, 56),
    30: ("bfloat16", 1, 2),
    34: ("tq1_0", 256, 54),
    35: ("tq2_0", 256, 66),
    39: ("mxfp4", 32, 17),
    40: ("nvfp4", 64, 36),
    41: ("q1_0", 128, 18),
}
_WIDTHS = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_UINT32, _STRING, _ARRAY = 4, 8, 9


def recognises(head: bytes) -> bool:
    return head.startswith(b"GGUF")


def read(source: Source, summary: Summary) -> None:
    big_endian = source.take(4, 2) == b"\0\0"
    cursor = _Cursor(source, ">" if big_endian else "<")
    summary.format_version = cursor.number("I")
    if big_endian:
        summary.built_for["byte_order"] = "big"
    if summary.format_version not in (2, 3):
        raise Unread("only versions 2 and 3 of GGUF are read")
    tensors, pairs = cursor.number("Q"), cursor.number("Q")
    alignment = 32
    for _ in range(pairs):
        key, kind = cursor.text(), cursor.number("I")
        if (key, kind) == ("general.architecture", _STRING):
            summary.architecture = word_of(cursor.text())
        elif (key, kind) == ("general.alignment", _UINT32):
            alignment = cursor.number("I") or alignment
        else:
            cursor.skip_values(kind, 1)

    end = 0
    quantized = False
    for _ in range(tensors):
        cursor.skip_values(_STRING, 1)
        rank = cursor.number("I")
        if rank > 8:
            raise Damaged("has a header that does not describe tensors")
        elements = math.prod(cursor.number("Q") for _ in range(rank))
        kind, offset = cursor.number("I"), cursor.number("Q")
        name, block, width = _TENSOR_TYPES.get(kind, (f"type{min(kind, 999)}", 1, 0))
        summary.types.add(name)
        quantized |= block > 1
        end = max(end, offset + elements // block * width)
    summary.quantized = quantized
    if end:
        source.need(cursor.position + -cursor.position % alignment + end)


class _Cursor:
    def __init__(self, source: Source, order: str) -> None:
        self.source = source
        self.order = order
        self.position = 4

    def skip(self, count: int) -> int:
        start = self.position
        self.position += count
        self.source.need(self.position)
        return start

    def number(self, layout: str) -> int:
        return self.source.number(self.order + layout, self.skip(8 if layout == "Q" else 4))

    def text(self) -> str:
        length = self.number("Q")
        return self.source.text(self.skip(length), length)

    def skip_values(self, kind: int, count: int, depth: int = 0) -> None:
        if kind in _WIDTHS:
            self.skip(count * _WIDTHS[kind])
        elif kind == _STRING:
            for _ in range(count):
                self.skip(self.number("Q"))
        elif kind == _ARRAY and depth < 8:
            for _ in range(count):
                self.skip_values(self.number("I"), self.number("Q"), depth + 1)
        else:
            raise Damaged("has metadata of a type that GGUF does not have")
