"""Read the numbered lines of a paste, which its reporter may have edited and a mailer re-wrapped.

BEGIN ENVPROBE TEXT 3f9a1c
#| Packages
7| numpy==2.2.6
END ENVPROBE TEXT
"""

import contextlib
import json
import re
from dataclasses import dataclass, field

from envprobe.report.colour_codes import COLOUR_CODE

_LABEL = re.compile(r"(?<![^\s>:])([0-9]{1,6}|#)\|(?: |$)", re.MULTILINE)
_DECORATION = re.compile(COLOUR_CODE + r"|<br ?/?>(?=\n)")
_QUOTING = re.compile(r"^[ \t>]*")
_LONGEST_PREFIX = 200
# With this many lines that look wrapped, the whole text is treated as wrapped.
_SURELY_WRAPPED = 3


@dataclass(frozen=True)
class NumberedLines:
    block: bytes = b""
    """The start of the id of the block that refers to them."""
    lines: dict[int, str] = field(default_factory=dict)
    rewrapped: bool = False

    def is_copy_of(self, other: "NumberedLines") -> bool:
        """A quoted copy may lack lines or end in mid-line. A re-wrapped one cannot be compared."""
        pairs = ((text, other.lines[n]) for n, text in self.lines.items() if n in other.lines)
        return self.rewrapped or other.rewrapped or all(b.startswith(a) for a, b in pairs)


def read_numbered_lines(block: bytes, text: str) -> NumberedLines:
    """`text` lies between the opening and the closing words."""
    rows = [row for row in _plain(text).split("\n") if row.strip(" \t>")]
    prefix = _prefix(rows)
    # The prefix of the closing line is not the rest of the line before it.
    rows = [row for row in rows if prefix.sub("", row)]
    width = max(map(len, rows), default=0)
    # An unnumbered line continues the previous one only if that one was full. Otherwise it is a
    # remark by the reporter, such as "(removed)".
    unnumbered = [at for at in range(1, len(rows)) if not _LABEL.search(rows[at])]
    wrapped = {
        at
        for at in unnumbered
        if len(rows[at - 1]) + 1 + len("".join(prefix.sub("", rows[at]).split()[:1])) > width
    }
    reflowed = any(len(_LABEL.findall(row)) > 1 for row in rows)
    if reflowed or len(wrapped) >= _SURELY_WRAPPED:
        wrapped = set(unnumbered)
    cuts_words = len(wrapped) > 1 and all(len(rows[at - 1]) == width for at in wrapped)

    pieces = []
    for at, row in enumerate(rows):
        if at in wrapped:
            rest = prefix.sub("", row)
            if cuts_words:
                pieces.append(rest)
            else:
                pieces.append(_separator(rows[at - 1], rest, width) + _QUOTING.sub("", rest))
        elif label := _LABEL.search(row):
            pieces.append("\n" + (prefix.sub("", row) if reflowed else row[label.start() :]))
    _, *parts = _LABEL.split("".join(pieces))
    lines: dict[int, str] = {}
    for number, line in zip(parts[::2], parts[1::2], strict=True):
        if number != "#":
            words = line.rstrip()
            while reflowed and (bare := re.sub(r"(?<!\S)>{1,20}$", "", words[-21:])) != words[-21:]:
                words = (words[:-21] + bare).rstrip()
            lines.setdefault(int(number), words.strip())
    rewrapped = reflowed or bool(wrapped)
    if rewrapped:
        # A break inside a line number hides it, so that its line was joined to the previous one.
        lines = {n: line for n, line in lines.items() if n + 1 in lines or "|" not in line}
    return NumberedLines(block, lines, rewrapped)


def _plain(text: str) -> str:
    if "\n" not in text and re.match(r"\s{0,9}\\[rn]", text):
        # It stands inside a JSON string.
        with contextlib.suppress(ValueError):
            text = json.loads(f'"{text}"', strict=False)
    return _DECORATION.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def _prefix(rows: list[str]) -> re.Pattern[str]:
    """A pattern for the prefix that a log or mailer added, taken from the first numbered line."""
    label = next(filter(None, map(_LABEL.search, rows)), None)
    before = label.string[: label.start()][:_LONGEST_PREFIX] if label else ""
    return re.compile("^" + re.sub("[0-9]+", "[0-9]{1,20}", re.escape(before)))


def _separator(before: str, after: str, width: int) -> str:
    """Return "" where a word was split, and a line break where a space may have been."""
    word = before.rpartition(" ")[2] + after.partition(" ")[0]
    is_cut = before.endswith("-") or (len(before) == width and len(word) > width)
    return "" if is_cut else "\n"
