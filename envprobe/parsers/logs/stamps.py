"""The fields that only a logger puts at the start of a line: times, levels, places and processes.

They are recognised in any order, and on a single line. `prefixes.py` finds the other prefixes.
"""

import re

_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,:]\d{1,9})?(?![\d:]\d)"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) {1,2}\d\d?"
_DATE = r"(?:\d{4}[-/.])?\d\d[-/.]\d\d(?:[-/]\d{2,4})?"
TIME = (
    rf"(?:[A-Z][a-z]{{2}} {_MONTH} {_CLOCK} (?:[A-Z]{{3,4}} )?\d{{4}}"
    rf"|(?:{_DATE}(?:[T_-]|,? )|{_MONTH},? (?:\d{{4}} )?)?{_CLOCK}"
    r"(?:Z|[+-]\d\d:?\d\d| UTC| [AP]M)?)"
)
LEVEL = r"(?:TRACE|DEBUG|INFO|NOTICE|WARNING|WARN|ERROR|CRITICAL|FATAL)(?![A-Za-z_])"
PLACE = r"[\w./-]{1,200}\.(?:py|cc?|cpp|cu|h|go|rs):\d{1,6}"

_LETTER = "[VDIWEFA]"
_ANYWHERE = (
    TIME,
    # A web page copies the border before the time.
    rf" {{0,3}}\|(?= \[{TIME}\] (?!\|))",
    # Seconds since the start or since 1970.
    r"\[ {0,8}\d{1,10}\.\d{6,9}\]|#\d{1,4} \d{1,6}\.\d{1,3}(?!\S)",
    rf"\d{{1,4}}\.\d\d\.\d{{3}}\.\d{{3}} {_LETTER}(?!\S)",
    rf"\[[^\]]{{0,30}}\d\d:\d\d:\d\d[^\]]{{0,80}}\]|[IWEF]\d{{4}} {_CLOCK} +\d+ \S{{1,200}}:\d+\]",
    rf"\[ ?{LEVEL} {{0,4}}\]|{LEVEL}:[\w.]{{1,60}}:|INFO:(?= )|{LEVEL}(?= {{1,5}}\[?{TIME})",
    rf"(?!I/O){_LETTER}/[^:]{{1,60}}:|E  (?= )",
    r"\[(?:[Rr]ank|pid)[ =]?\d{1,9}\]|\([^()]{0,60}\bpid=\d[^()]{0,60}\)",
)
# These are ordinary text at the start of a line.
_AFTER_ANOTHER = (
    # `ERROR: ` and `WARNING: ` usually begin the program's own message.
    rf" {{0,4}}(?!ERROR: |WARNING: ){LEVEL}",
    rf"\[?{PLACE}\]|\{{{PLACE}\}}|[\w.]{{1,100}}:[\w<>]{{1,60}}:\d{{1,6}}(?= - )",
    r"std(?:err|out)(?: [FP](?!\S)|(?= \|))|\d\d[OE](?:\+|(?!\S))",
    # A host and a program.
    r"[\w.-]{1,60} (?:[\w./@-]{1,60}\[\d{1,9}\]|kernel)(?=:)",
    # A process, a thread, a level and a tag.
    rf" {{0,5}}\d+ +\d+ {_LETTER} [^:]{{0,60}}:|\d+-\d+/\S{{1,100}}(?= {_LETTER}/)",
    rf" {{0,5}}\d+-\d+ +\S{{1,60}} +\S{{1,100}} +{_LETTER} ",
    # The name of a logger or a thread.
    rf"[\w.]{{1,80}}(?= [-|] {LEVEL})|\[[^\]]{{1,60}}\](?= {LEVEL} )",
)
# A bar is a separator, unless it opens a table's row.
_SEPARATOR = r"(?:(?<!:):(?!:))?(?:\t| {1,8}\|(?: |$)(?!.*\|\s?$)| -(?: |$)| )?"
_FIRST = re.compile(f"(?:{'|'.join(_ANYWHERE)}){_SEPARATOR}")
_NEXT = re.compile(f"(?:{'|'.join((*_ANYWHERE, *_AFTER_ANOTHER))}){_SEPARATOR}")
_QUOTE = re.compile(r" {0,3}(?:> ?){1,20}")
_MOST_FIELDS = 16


def split_stamps(line: str) -> tuple[str, str]:
    """The fields at the start of a line, and the rest. A mailer's `>` is dropped."""
    at, stamps = 0, ""
    for _ in range(_MOST_FIELDS):
        if match := (_NEXT if stamps else _FIRST).match(line, at):
            stamps += match[0]
        elif not (match := _QUOTE.match(line, at)):
            break
        at = match.end()
    return stamps, line[at:]
