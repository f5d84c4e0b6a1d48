"""The marker words that identify envprobe's own output inside other text.

They are visible words and not comments, so that they survive a copy from a rendered page.
"""

import re

from envprobe.report.storage.frames import BEGIN, END, FRAME_MARK, VERSION

SUMMARY_START = "Summary by envprobe"
REPLY_START = "Thanks for the report. envprobe"
TRIALS_START = "In an experiment, envprobe made"
REPLY_END = "Drafted by envprobe"
TEXT_START = "BEGIN ENVPROBE TEXT"
TEXT_END = "END ENVPROBE TEXT"


def wrapped(mark: str) -> str:
    """A pattern for `mark` with a quoted line break anywhere in it."""
    return r"[\s>]{0,200}".join(map(re.escape, mark.replace(" ", "")))


FRAME_START = rf"{wrapped(FRAME_MARK)}[\s>]{{0,200}}[1-{VERSION}]"
"""A pattern for the start of a frame, in any format that this release reads."""

_WORDS = (BEGIN, END, TEXT_START, TEXT_END, SUMMARY_START, REPLY_START, TRIALS_START, REPLY_END)
_ANY = "|".join((FRAME_START, *map(wrapped, _WORDS)))


def escape_markers(text: str) -> str:
    """Change the markers in a report's text, so that a block quoted there is not read as one."""
    return re.sub(_ANY, lambda match: f"{match[0][0]}_{match[0][1:]}", text)
