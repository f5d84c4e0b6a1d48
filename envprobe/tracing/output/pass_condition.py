"""Decide when a command that does not exit, such as a server, has passed."""

import codecs
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from envprobe.report.colour_codes import without_colour

_AT_ONCE = 1 << 20
_LONGEST_LINE = 1 << 16
_TRACEBACK = re.compile(r'Traceback \(most recent call last\)|^[\s|]+File ".*", line \d+')
_WARNING = re.compile(r":\d+: \w+: ")
# pytest, rich and IPython list source code in their own ways, and the text is then in a string.
_CODE_BEFORE = re.compile(r"""(?:[\s>│]|E |-+>).*?(?:\w\(| = )[^"']*["']|\s+\w?["'][^"']*$""")


class AwaitedText:
    """Looks for a text in a file that is being written, except where an error quotes it."""

    def __init__(self, path: str, text: str) -> None:
        self._path, self._text = path, text
        self._read = 0
        self._decode = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        self._unfinished = ""
        self._in_traceback = self._after_warning = False

    def has_appeared(self) -> bool:
        with open(self._path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A shell's `> /dev/stderr` empties the file.
            self._read = file.seek(self._read if self._read <= size else 0)
            while self._read < size and (data := file.read(_AT_ONCE)):
                self._read += len(data)
                if self._is_in(self._decode(data)):
                    return True
        return False

    def _is_in(self, more: str) -> bool:
        *lines, rest = (self._unfinished + more).split("\n")
        self._unfinished = rest[-_LONGEST_LINE:]
        for line in (without_colour(each) for each in lines):
            if self._counts(line):
                return True
            # A traceback ends with the exception's message, which is its first line at the margin.
            goes_on = self._in_traceback and line[:1].isspace()
            self._in_traceback = goes_on or bool(_TRACEBACK.search(line))
            self._after_warning = bool(_WARNING.search(line))
        return self._counts(without_colour(rest))

    def _counts(self, line: str) -> bool:
        before, found, _ = line.partition(self._text)
        if not found or self._in_traceback or _TRACEBACK.search(line):
            return False
        is_source = self._after_warning and line.startswith("  ")
        return not (is_source or _CODE_BEFORE.match(before[:500]))


@dataclass
class PassCondition:
    """The command must keep running for a time, which counts from a text if one is awaited."""

    awaited: Sequence[AwaitedText]
    """One for each stream, or none."""
    survives: float
    printed: float | None = None
    """When the text was seen, by `time.monotonic`."""

    @property
    def lacks_text(self) -> bool:
        return bool(self.awaited) and self.printed is None

    def is_met(self, started: float, ended: float | None) -> bool:
        if self.lacks_text:
            if not any(each.has_appeared() for each in self.awaited):
                return False
            self.printed = time.monotonic()
        return ended is None and time.monotonic() >= (self.printed or started) + self.survives
