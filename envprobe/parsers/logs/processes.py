"""Bring together the lines of each stack trace where several processes wrote to one log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from envprobe.parsers.logs.prefixes import FRAME, RAISED, LogLine
from envprobe.parsers.logs.stamps import LEVEL, PLACE, TIME

_HEADER = "Traceback (most recent call last)"
_NO_IDENTITY = re.compile(rf"{TIME}|{LEVEL}|{PLACE}|(?<![\d.])\d+\.\d+(?![\d.])|\s")
_NUMBER = re.compile(r"\d+")
# A trace ends after this many lines of other processes, or of its own without a frame.
_MOST_FOREIGN = 200
_MOST_WITHOUT_FRAME = 40


@dataclass
class _Trace:
    last_frame: int
    lines: list[int] = field(default_factory=list)
    without_frame: int = 0
    has_raised: bool = False


def traces(lines: Sequence[LogLine]) -> list[list[int]]:
    """The positions of the lines of each stack trace that has a prefix."""
    return [trace.lines for trace in _traces(lines)]


def separated(lines: Sequence[LogLine]) -> list[LogLine]:
    """Each trace is moved to the place of its last frame. Other lines keep their order."""
    found = _traces(lines)
    place = {at: trace.last_frame for trace in found for at in trace.lines}
    ends = {trace.lines[-1] for trace in found if trace.has_raised}
    order = sorted(range(len(lines)), key=lambda at: place.get(at, at))
    return [
        lines[at]._replace(after_another=True) if before in ends and lines[at].prefix else lines[at]
        for before, at in zip([-1, *order], order, strict=False)
    ]


def _traces(lines: Sequence[LogLine]) -> list[_Trace]:
    frames = {at for at, x in enumerate(lines) if x.prefix and FRAME.match(x.text.lstrip())}
    if not frames:
        return []
    writers = _writers(lines)
    headers = {at for at, line in enumerate(lines) if _HEADER in line.text}
    if len(headers) == 1 and len({writers[at] for at in frames | headers}) > 1:
        # There is one traceback, so what varies in its prefix does not name a process.
        writers = [("",) if line.prefix else () for line in lines]
    found: list[_Trace] = []
    current: dict[tuple[str, ...], _Trace] = {}
    for at, (line, writer) in enumerate(zip(lines, writers, strict=True)):
        if not line.prefix:
            # This may be the rest of an exception's message, which must stay next to it.
            earlier = current.get(writers[at - 1])
            if earlier and earlier.has_raised:
                del current[writers[at - 1]]
            if line.text.startswith("```"):
                current.clear()
            continue
        trace = current.get(writer)
        if trace and (
            at - trace.lines[-1] > _MOST_FOREIGN or trace.without_frame > _MOST_WITHOUT_FRAME
        ):
            trace = None
        if trace and trace.has_raised and _place(line) != _place(lines[trace.lines[-1]]):
            trace = None
        if at in frames or at in headers:
            if trace is None:
                trace = current[writer] = _Trace(at)
                found.append(trace)
            trace.last_frame, trace.without_frame, trace.has_raised = at, 0, False
        if trace:
            trace.lines.append(at)
            trace.without_frame += 1
            trace.has_raised |= RAISED.match(line.text.lstrip()) is not None
    return found


def _place(line: LogLine) -> list[str]:
    """Where the line was logged. A line from another place is another message."""
    return re.findall(PLACE, line.prefix)


def _writers(lines: Sequence[LogLine]) -> list[tuple[str, ...]]:
    """What in each prefix tells processes apart. Unlike a counter, a rank returns to old values."""
    names = [_NO_IDENTITY.sub(" ", line.prefix) for line in lines]
    parts = [("".join(_NUMBER.sub("0", name).split()), _NUMBER.findall(name)) for name in names]
    last: dict[tuple[str, int], str] = {}
    seen: set[tuple[str, int, str]] = set()
    returning: set[tuple[str, int]] = set()
    for words, numbers in parts:
        for column, number in enumerate(numbers):
            if (words, column, number) in seen and last[words, column] != number:
                returning.add((words, column))
            last[words, column] = number
            seen.add((words, column, number))
    return [
        (words, *(n for column, n in enumerate(numbers) if (words, column) in returning))
        if line.prefix
        else ()
        for line, (words, numbers) in zip(lines, parts, strict=True)
    ]
