"""Recover the lines that tools printed, by undoing what email, logs and Markdown did to them."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from envprobe.parsers.logs.read_log import log_lines
from envprobe.parsers.logs.stamps import LEVEL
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
    # Forums and mailers curl quotes.
    **dict.fromkeys((0x2018, 0x2019), "'"),
    **dict.fromkeys((0x201C, 0x201D), '"'),
}
_LEVEL = re.compile(LEVEL)
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|nbsp|#39|#x27);")
# An editor's terminal turns a path into a link when it is copied.
_LINK = re.compile(r"\[([^\s\[\]]{1,500})\]\((?:https?|file|vscode[\w-]*):[^\s()\[]{1,2000}\)")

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
    level: str | None = None
    """The last level in its prefix, such as `ERROR`."""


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
    blank = True
    for line in log_lines(text.split("\n")):
        row, number, logged = line.text, first + line.number, bool(line.prefix)
        level = next(reversed(_LEVEL.findall(line.prefix)), None)
        blank = blank or line.after_another
        body = row.strip()
        indent = min(len(row) - len(row.lstrip()), 40)
        for piece in _unjoined(body) if body else ():
            for start in range(0, len(piece), LONGEST):
                if part := piece[start : start + LONGEST].strip():
                    yield Line(number, part, indent, blank, logged, start > 0, level)
                    blank = False
        blank = not body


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
