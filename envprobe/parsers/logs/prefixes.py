"""Find the prefix of each line of a log from what the lines have in common.

A line suggests a prefix if something stands before a stack frame or a time, or if it starts with
counters, or with a name and a bar. The prefix's *form* leaves out its numbers, times, levels and
padding. A form that repeats is removed from every line that has it. Repetition alone is not enough,
since the rows of a table and the frames of a backtrace also start alike.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from envprobe.parsers.logs.stamps import LEVEL, TIME, split_stamps

FRAME = re.compile(r'File "[^"]{1,1000}", line \d|(?:frame )?#\d{1,3}:? {1,3}(?:0x|pc )[0-9a-f]{6}')
RAISED = re.compile(r"(?:\w{1,60}\.){0,8}[A-Z]\w{0,60}(?:Error|Exception|Interrupt)(?::|$)")

_LONGEST = 300
_MOST_FORMS = 24
_ROUNDS = 3
_BEFORE_TIME = re.compile(
    rf"(?:[^\t]{{1,100}}\t){{1,3}}(?={TIME})|\S{{0,100}}[^\s:\d] +(?=\[?{TIME})"
)
_NAME_AND_BAR = re.compile(r"[a-z][\w.-]{0,60} {1,40}\|(?= |$)")
# `[pip3]`, `[key]: [value]` and `[1]  + 42 killed` are what collect_env, getprop and zsh print.
_COUNTERS = re.compile(
    r"(?!\[pip3\]|\[[\w-]{1,40}\.[\w.-]{1,99}\]: \[|\[\d+\] [ +-]{1,6}\d+ [a-z])"
    r"\[[^\s\]]{0,99}[\d/][^\s\]]{0,99}\](?:<\w{1,9}>)?(?::| \|(?!\S))?"
    r"| {0,3}\d{1,5}:(?= |$)|\d{1,6}\.\d{1,3}s[\s|]{1,8}\d{1,7}(?: \|)?(?!\S)"
)
_NO_WORDS = re.compile(r"(?:\[[^\]]{1,99}\]|<\w{1,9}>|[\d\s.,:|#-]|(?<=\d)s){1,40}")
_NOT_A_PREFIX = re.compile(r'Traceback|\w(?:Error|Exception)\b|File "|#\d+ +0x|^[\s|+*]*$')
_LEVEL_AND_FRAME = re.compile(rf'{LEVEL}: +File "')
_ONLY_MARKS = re.compile(r"[\W_]*")
_VARYING = {"time": TIME, "level": LEVEL, "number": r"(?:[0-9a-f]{8,64}(?![0-9a-z])|\d+(?!\d))"}
_TOKEN = re.compile("".join(f"(?P<{k}>{v})|" for k, v in _VARYING.items()) + r"[^\W\d]+|\S")

Form = tuple[str, ...]
"""A pattern for each part of a prefix."""


class LogLine(NamedTuple):
    number: int
    """Its position in the text."""
    text: str
    prefix: str = ""
    after_another: bool = False
    """Whether the line before it ends the traceback of another process."""


def without_prefixes(lines: Sequence[LogLine]) -> list[LogLine]:
    """The lines, with each prefix moved from `text` to `prefix`."""
    result = [_without_stamps(line, "", line.text) for line in lines]
    for _ in range(_ROUNDS):
        found = _repeated_prefixes(result)
        if not found:
            break
        for at, (prefix, rest) in found.items():
            result[at] = _without_stamps(result[at], prefix, rest)
    return result


def form_of(prefix: str) -> Form:
    tokens = _TOKEN.finditer(prefix)
    return tuple(_VARYING.get(token.lastgroup or "") or re.escape(token[0]) for token in tokens)


def _without_stamps(line: LogLine, prefix: str, text: str) -> LogLine:
    stamps, rest = split_stamps(text)
    return LogLine(line.number, rest, line.prefix + prefix + stamps)


def _suggested(text: str) -> tuple[str, int] | None:
    """What may be this line's prefix, and how many lines must have its form."""
    frame = FRAME.search(text, 0, _LONGEST + 1000)
    if frame and frame.start() <= _LONGEST and not _NOT_A_PREFIX.search(text[: frame.start()]):
        return text[: frame.start()], 1 if _NO_WORDS.fullmatch(text, 0, frame.start()) else 3
    start = _NO_WORDS.match(text)
    # IPython numbers lines of source code, which may name an exception.
    is_more = start and not start[0].strip().isdigit() and not _NOT_A_PREFIX.search(start[0])
    if start and is_more and RAISED.match(text, start.end()):
        return start[0], 1
    match = _NAME_AND_BAR.match(text) or _COUNTERS.match(text) or _BEFORE_TIME.match(text)
    return (match[0], 2) if match and not _NOT_A_PREFIX.search(match[0]) else None


def _repeated_prefixes(lines: Sequence[LogLine]) -> dict[int, tuple[str, str]]:
    """For the position of each line that has one, its prefix and the rest."""
    texts = [line.text for line in lines]
    suggested: Counter[tuple[Form, int]] = Counter()
    for (prefix, needed), count in Counter(filter(None, map(_suggested, texts))).items():
        suggested[form_of(prefix), needed] += count
    # Some levels before a colon count as stamps, and others only here, if a frame has one.
    with_frames = (line for line in lines if FRAME.search(line.text, 0, _LONGEST))
    if any(_LEVEL_AND_FRAME.search(x.prefix[-20:] + x.text[:_LONGEST]) for x in with_frames):
        suggested[form_of("INFO:"), 1] += 1
    # A frame vouches for the other lines. Any other form must be suggested by several itself.
    forms = [key for key, count in suggested.most_common() if key[1] != 2 or count > 1]
    found: dict[int, tuple[str, str]] = {}
    for form, needed in sorted(forms[:_MOST_FORMS], key=lambda key: -len(key[0])):
        end = r"(?!\S)" if form[-1][-1].isalnum() or form[-1] in _VARYING.values() else ""
        pattern = re.compile("".join(rf"[ \t]{{0,40}}{part}" for part in form) + end)
        matches = ((at, pattern.match(text)) for at, text in enumerate(texts) if at not in found)
        ends = {at: match.end() for at, match in matches if match}
        # Marks such as `-- ` can end a prefix. Alone they are more often Markdown or a table.
        ends = {
            at: end
            for at, end in ends.items()
            if lines[at].prefix or not _ONLY_MARKS.fullmatch(texts[at], 0, end)
        }
        if len(ends) < needed:
            continue
        # The spaces that all of its lines have belong to the prefix. Others are indentation.
        rests = [texts[at][end:] for at, end in ends.items()]
        gap = min((len(x) - len(x.lstrip()) for x in rests if x.strip()), default=0)
        found |= {at: (texts[at][: end + gap], texts[at][end + gap :]) for at, end in ends.items()}
    return found
