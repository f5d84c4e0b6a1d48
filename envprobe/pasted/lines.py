"""Recover the lines that tools printed, by undoing what email, logs and Markdown did to them."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from envprobe.pasted.excerpt import excerpts, is_long
from envprobe.report.colour_codes import without_copied_colour

LONGEST = 6000
_MOST_LINES = 60_000
TAGS = r"(?:\[[^\]]{1,80}\] ){0,4}"
"""A pattern for the tags, such as `[main] [gpu] `, that may start a log line."""

_SPELLING = {
    **dict.fromkeys(map(ord, "\xa0\u2007\u202f\u3000\x0b\x0c\x1c\x1d\x1e\x85\u2028\u2029"), " "),
    **dict.fromkeys(map(ord, "\0\ufeff\u200b")),
    0xFF1A: ": ",
}
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|nbsp|#39|#x27);")
# An editor's terminal turns a path into a link when it is copied.
_LINK = re.compile(r"\[([^\s\[\]]{1,500})\]\((?:https?|file|vscode[\w-]*):[^\s()\[]{1,2000}\)")
_QUOTE = re.compile(r" {0,3}(?:> ?){1,20}")

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_DATE = r"(?:\d{4}-)?\d\d-\d\d"
_LEVEL = r"(?:DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL|FATAL)"
_LOG_PREFIXES = (
    # logcat: threadtime, brief or time, and Android Studio's two layouts.
    rf"{_DATE} {_CLOCK} +\d+ +\d+ [VDIWEFA] [^:]{{0,60}}: ?",
    rf"(?:{_DATE} {_CLOCK}:? (?:\d+-\d+/\S{{1,100}} )?)?[VDIWEFA]/[^:]{{1,60}}: ?",
    rf"{_DATE} {_CLOCK} +\d+-\d+ +\S{{1,60}} +\S{{1,100}} +[VDIWEFA]  ?",
    # GitHub Actions, also as `gh run view --log` prints it; Python's logging; TensorFlow.
    rf"(?:[^\t]{{1,100}}\t[^\t]{{1,100}}\t)?\d{{4}}-\d\d-\d\d[T ]{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?:? ?"
    # A bar after the time is a separator, unless it opens a table's row.
    rf"(?:- |\| (?!.*\|\s?$))?(?:\[?{_LEVEL}\]?:? (?:- )?)?",
    rf"{_LEVEL} \d\d-\d\d {_CLOCK} \[?[\w./]{{1,100}}:\d+\] ?",
    rf"[IWEF]\d{{4}} {_CLOCK} +\d+ \S{{1,200}}:\d+\] ?",
    rf"\[[^\]]{{0,30}}{_CLOCK}[^\]]{{0,60}}\]:? ?",
    rf"[A-Z][a-z]{{2}} +\d+ {_CLOCK} \S{{1,60}} [^\s:]{{1,60}}: ?",
    rf"{_CLOCK} ",
    rf"\[ ?{_LEVEL} ?\]:? ?|{_LEVEL}:[\w.]{{1,60}}:|INFO: ",
    # torchrun, vLLM's and Ray's workers, BuildKit, dmesg, pytest.
    r"\[rank\d+\]: ?|\(\w{1,60} pid=\d+[^)]{0,40}\) ?|#\d+ \d+\.\d+ |\[ *\d+\.\d{6}\] |E   ",
)
_LOG_PREFIX = re.compile("|".join(_LOG_PREFIXES))
# `docker compose` names the service. A table's row looks alike, but does not repeat its name.
_SERVICE = re.compile(r"[a-z][\w.-]{0,60} {1,40}\|(?: |$)")

# Markdown joins the lines of a paragraph. Split them again before each of these patterns.
_OPENING = re.compile(
    r"(?<!frame) (?=#\d{1,4} {1,3}(?:0x[0-9a-f]{6}|pc [0-9a-f]{8}|[\w:~]{1,200} \()"
    r"|\((?:gdb|lldb)\) |(?:Program|Thread \d+ \"[^\"]{1,40}\") received signal"
    r"|(?:\* )?frame #\d|Traceback \(most recent call last\):|File \"[^\"]{1,500}\", line \d"
    r"|During handling of the above|The above exception was the direct|\[(?:pip3?|conda)\] )"
    r"|(?<=[a-z]\.) (?=0x[0-9a-f]{8,16} in )|(?<=\]) (?=\[[a-z][\w.-]{1,90}\]: \[)"
)
_RAISED = re.compile(r" (?=[\w.]{1,100}(?:Error|Exception): )")
_TABLE_JOINT = re.compile(r"(?<=[|+]) (?=\| |\|[=-]{3}|\+-{3})")


class Line(NamedTuple):
    number: int
    text: str
    """The text is stripped, and is never empty."""
    indent: int = 0
    after_blank: bool = False
    logged: bool = False
    """Whether it had a log prefix, which shows that a program wrote it."""
    continued: bool = False
    """Whether it is the rest of a line that was too long."""


class Paste:
    def __init__(self, text: str) -> None:
        if "\n" not in text:
            text = text.replace("\r", "\n")
        self.abridged = is_long(text)
        self.ends_in_newline = text.rstrip(" \t\0").endswith(("\n", "\r"))
        lines = [line for first, piece in excerpts(text) for line in _lines(first, piece)]
        if len(lines) > _MOST_LINES:
            self.abridged = True
            del lines[_MOST_LINES // 2 : -_MOST_LINES // 2]
        self.lines = lines
        self.text = joined(lines)
        self.taken: set[int] = set()
        """Positions of the lines that belong to a dump already."""

    def has(self, *words: str) -> bool:
        return any(word in self.text for word in words)

    def free(self) -> Iterator[tuple[int, Line]]:
        return ((at, line) for at, line in enumerate(self.lines) if at not in self.taken)

    def may_be_cut(self, at: int) -> bool:
        """Whether the text may stop in the middle of this line."""
        return at == len(self.lines) - 1 and not self.ends_in_newline

    def before(self, at: int, count: int = 1) -> str:
        """The `count` lines before a position, not counting code fences and tags."""
        near = self.lines[max(0, at - count - 3) : at]
        return joined([line for line in near if not is_markup(line.text)][-count:])


def joined(lines: Sequence[Line]) -> str:
    starts = ("" if line.continued else "\n" + " " * line.indent for line in lines)
    text = "".join(start + line.text for start, line in zip(starts, lines, strict=True))
    return text.lstrip("\n")


def is_markup(text: str) -> bool:
    return re.fullmatch(r"(?:```|~~~)[`~]*[\w-]*|(?:</?\w+> ?)+", text) is not None


def _lines(first: int, text: str) -> Iterator[Line]:
    text = without_copied_colour(text).translate(_SPELLING)
    text = _ENTITY.sub(lambda match: html.unescape(match[0]).replace("\xa0", " "), text)
    text = _LINK.sub(r"\1", text)
    rows = [_unprefixed(row) for row in text.split("\n")]
    services = Counter(match[0] for row, _ in rows if (match := _SERVICE.match(row)))
    blank = True
    for number, (row, logged) in enumerate(rows, first):
        if (service := _SERVICE.match(row)) and services[service[0]] > 1:
            row, logged = _unprefixed(row[service.end() :])[0], True
        body = row.strip()
        indent = min(len(row) - len(row.lstrip()), 40)
        for piece in _unjoined(body) if body else ():
            for start in range(0, len(piece), LONGEST):
                if part := piece[start : start + LONGEST].strip():
                    yield Line(number, part, indent, blank, logged, start > 0)
                    blank = False
        blank = not body


def _unprefixed(row: str) -> tuple[str, bool]:
    # A progress bar redraws its line. Keep only what it wrote last.
    row = row.rstrip("\r").rpartition("\r")[2]
    logged = False
    for _ in range(5):
        if match := _LOG_PREFIX.match(row, 0, 400):
            logged = True
        elif not (match := _QUOTE.match(row)):
            break
        row = row[match.end() :]
    return row, logged


def _unjoined(body: str) -> list[str]:
    if body.startswith(("{", '"')):
        return [body]
    if body.count("| |") > 2 and "MiB" in body:
        return _TABLE_JOINT.split(body)
    pieces = _OPENING.split(body)
    if len(pieces) == 1:
        return pieces
    return [
        part
        for piece in pieces
        for part in (_RAISED.split(piece, 1) if piece.startswith('File "') else [piece])
    ]
