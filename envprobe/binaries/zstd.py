"""The first bytes of a Zstandard frame (RFC 8878), at a cost that ignores the length of the rest.

Readers of binaries run on the inspected machine's bare Python, which has no Zstandard before 3.14.
This is for reading a header: it is slow, takes no dictionary and checks no checksum.
"""

from itertools import accumulate, chain, islice, repeat
from typing import Any, Dict, Iterator, List, NamedTuple, Sequence, Tuple

MAGIC = b"\x28\xb5\x2f\xfd"
_MOST_BLOCKS = 64
_RAW, _REPEATED, _COMPRESSED, _AS_BEFORE = range(4)

_LITERAL_BITS = [0] * 16 + [1, 1, 1, 1, 2, 2, 3, 3, 4] + list(range(6, 17))
_MATCH_BITS = [0] * 32 + [1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5] + list(range(7, 17))
_LITERAL_BASES = list(accumulate([0] + [1 << bits for bits in _LITERAL_BITS]))
_MATCH_BASES = list(accumulate([3] + [1 << bits for bits in _MATCH_BITS]))
# The predefined distributions, in the order in which a block describes its tables.
_PREDEFINED = (
    ("literal", 6, [4, 3] + [2] * 11 + [1] * 3 + [2] * 9 + [3, 2] + [1] * 5 + [-1] * 4),
    ("offset", 5, [1] * 6 + [2] * 3 + [1] * 15 + [-1] * 5),
    ("match", 6, [1, 4, 3] + [2] * 6 + [1] * 37 + [-1] * 7),
)


class ZstdError(ValueError):
    pass


class _Table(NamedTuple):
    bits: int
    rows: List[Tuple[int, int, int]]
    """For each state: its symbol, how many bits to read, and what to add for the next state."""


def zstd_head(data: Any, start: int, limit: int) -> bytes:
    """Up to `limit` bytes of the contents of the frame at `start`."""
    try:
        return _Frame(limit).read(data, start)
    except (IndexError, KeyError, ValueError) as error:
        raise ZstdError(str(error)) from None


def _bits(data: bytes, position: int, count: int) -> int:
    if position < 0:
        return _bits(data, 0, max(0, count + position)) << min(count, -position)
    window = data[position >> 3 : (position + count + 7) >> 3]
    return int.from_bytes(window, "little") >> (position & 7) & ((1 << count) - 1)


class _Backwards:
    """Bits from the end of a stream to its start, and zeros beyond."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.left = 8 * (len(data) - 1) + data[-1].bit_length() - 1

    def take(self, count: int) -> int:
        self.left -= count
        return _bits(self.data, self.left, count)

    def next_state(self, table: _Table, state: int) -> int:
        _, count, base = table.rows[state]
        return base + self.take(count)


def _fse_table(bits: int, shares: Sequence[int]) -> _Table:
    size = 1 << bits
    rare = [symbol for symbol, share in enumerate(shares) if share < 0]
    symbols = [0] * (size - len(rare)) + rare[::-1]
    step = (size >> 1) + (size >> 3) + 3
    places = (at * step % size for at in range(size) if at * step % size < size - len(rare))
    common = (symbol for symbol, share in enumerate(shares) for _ in range(share))
    for place, symbol in zip(places, common):
        symbols[place] = symbol
    counters = [abs(share) for share in shares]
    rows = []
    for symbol in symbols:
        count = bits + 1 - counters[symbol].bit_length()
        rows.append((symbol, count, (counters[symbol] << count) - size))
        counters[symbol] += 1
    return _Table(bits, rows)


def _described_table(data: bytes) -> Tuple[_Table, bytes]:
    """The table that `data` begins with, and what follows it."""
    bits = _bits(data, 0, 4) + 5
    position = 4
    left = 1 << bits
    shares: List[int] = []
    while left > 0:
        if bits > 9 or len(shares) > 255:
            raise ValueError("a table is too large")
        width = (left + 1).bit_length()
        short_codes = (1 << width) - 2 - left
        value = _bits(data, position, width - 1)
        if value < short_codes:
            position += width - 1
        else:
            value = _bits(data, position, width)
            value -= short_codes if value >> (width - 1) else 0
            position += width
        shares.append(value - 1)
        left -= abs(value - 1)
        zeros = 3 if value == 1 else 0
        while zeros == 3:
            zeros = _bits(data, position, 2)
            position += 2
            shares += [0] * zeros
    return _fse_table(bits, shares), data[(position + 7) >> 3 :]


def _weights(data: bytes) -> Tuple[List[int], bytes]:
    if data[0] >= 128:
        count = data[0] - 127
        end = 1 + (count + 1) // 2
        return [half for byte in data[1:end] for half in divmod(byte, 16)][:count], data[end:]
    table, rest = _described_table(data[1 : 1 + data[0]])
    stream = _Backwards(rest)
    state, other = stream.take(table.bits), stream.take(table.bits)
    weights: List[int] = []
    while stream.left >= 0 and len(weights) < 255:
        weights.append(table.rows[state][0])
        state, other = other, stream.next_state(table, state)
    return [*weights, table.rows[state][0]], data[1 + data[0] :]


def _huffman_table(weights: List[int]) -> _Table:
    """Its rows are indexed by the next bits of the stream, of which a symbol uses only some."""
    total = sum(1 << weight >> 1 for weight in weights)
    bits = total.bit_length()
    if bits > 11:
        raise ValueError("a Huffman code is too long")
    weights = [*weights, ((1 << bits) - total).bit_length()]
    rows = []
    for weight, symbol in sorted((weight, symbol) for symbol, weight in enumerate(weights)):
        rows += [(symbol, bits + 1 - weight, 0)] * (1 << weight >> 1)
    return _Table(bits, rows)


def _huffman_symbols(table: _Table, data: bytes) -> Iterator[int]:
    left = _Backwards(data).left
    while left > 0:
        symbol, used, _ = table.rows[_bits(data, left - table.bits, table.bits)]
        left -= used
        yield symbol


class _Frame:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.output = bytearray()
        self.tables: Dict[str, _Table] = {}
        self.offsets = [1, 4, 8]

    def read(self, data: Any, start: int) -> bytes:
        flags = data[start + 4]
        if data[start : start + 4] != MAGIC or flags & 3:
            raise ValueError("not a Zstandard frame, or one with a dictionary")
        one_segment = flags >> 5 & 1
        at = start + 5 + (1 - one_segment) + (one_segment, 2, 4, 8)[flags >> 6]
        for _ in range(_MOST_BLOCKS):
            header = int.from_bytes(data[at : at + 3], "little")
            kind, size = header >> 1 & 3, header >> 3
            end = at + 3 + (1 if kind == _REPEATED else size)
            if end > len(data) or kind == _AS_BEFORE:
                raise ValueError("a block is damaged")
            block = bytes(data[at + 3 : end])
            if kind == _COMPRESSED:
                self._execute(*self._literals(block))
            else:
                self.output += block * min(size, self.limit) if kind == _REPEATED else block
            if header & 1 or len(self.output) >= self.limit:
                break
            at = end
        return bytes(self.output[: self.limit])

    def _literals(self, block: bytes) -> Tuple[Iterator[int], bytes]:
        """The block's literals, decoded only as they are asked for, and what follows them."""
        kind, layout = block[0] & 3, block[0] >> 2 & 3
        if kind in (_RAW, _REPEATED):
            skip, width = ((3, 5), (4, 12), (3, 5), (4, 20))[layout]
            size = _bits(block, skip, width)
            rest = block[(skip + width) // 8 :]
            if kind == _RAW:
                return iter(rest[:size]), rest[size:]
            return repeat(rest[0], size), rest[1:]
        width = (10, 10, 14, 18)[layout]
        start = (4 + 2 * width) // 8
        end = start + _bits(block, 4 + width, width)
        coded = block[start:end]
        if kind == _COMPRESSED:
            weights, coded = _weights(coded)
            self.tables["huffman"] = _huffman_table(weights)
        streams = [coded]
        if layout:
            edges = list(accumulate([6] + [_bits(coded, 16 * at, 16) for at in range(3)]))
            streams = [coded[a:b] for a, b in zip(edges, [*edges[1:], len(coded)])]
        table = self.tables["huffman"]
        return chain.from_iterable(_huffman_symbols(table, s) for s in streams), block[end:]

    def _execute(self, literals: Iterator[int], data: bytes) -> None:
        output = self.output
        for literal_count, offset, length in self._sequences(data):
            output.extend(islice(literals, min(literal_count, self.limit)))
            if len(output) >= self.limit:
                return
            if not 0 < offset <= len(output):
                raise ValueError("a match reaches before the start")
            length = min(length, self.limit - len(output))
            output += (output[-offset:][:length] * (length // offset + 1))[:length]
        output.extend(islice(literals, self.limit))

    def _sequences(self, data: bytes) -> Iterator[Tuple[int, int, int]]:
        if data[0] < 128:
            count, data = data[0], data[1:]
        elif data[0] < 255:
            count, data = (data[0] - 128 << 8) + data[1], data[2:]
        else:
            count, data = _bits(data, 8, 16) + 0x7F00, data[3:]
        if not count:
            return
        stream = _Backwards(self._read_tables(data))
        tables = [self.tables[name] for name, _, _ in _PREDEFINED]
        states = [stream.take(table.bits) for table in tables]
        for _ in range(count):
            literal, offset, match = (t.rows[state][0] for t, state in zip(tables, states))
            value = (1 << offset) + stream.take(offset)
            length = _MATCH_BASES[match] + stream.take(_MATCH_BITS[match])
            literal_count = _LITERAL_BASES[literal] + stream.take(_LITERAL_BITS[literal])
            yield literal_count, self._offset(value, literal_count), length
            for at in (0, 2, 1):
                states[at] = stream.next_state(tables[at], states[at])

    def _read_tables(self, data: bytes) -> bytes:
        modes, data = data[0], data[1:]
        for shift, (name, bits, shares) in zip((6, 4, 2), _PREDEFINED):
            mode = modes >> shift & 3
            if mode == _RAW:
                self.tables[name] = _fse_table(bits, shares)
            elif mode == _REPEATED:
                self.tables[name], data = _Table(0, [(data[0], 0, 0)]), data[1:]
            elif mode == _COMPRESSED:
                self.tables[name], data = _described_table(data)
        return data

    def _offset(self, value: int, literal_count: int) -> int:
        """Values up to 3 name one of the last three offsets."""
        recent = self.offsets
        index = value - bool(literal_count)
        if value > 3:
            offset = value - 3
        elif index == 3:
            offset = recent[0] - 1
        else:
            offset = recent.pop(index)
        self.offsets = [offset, *recent[:2]]
        return offset
