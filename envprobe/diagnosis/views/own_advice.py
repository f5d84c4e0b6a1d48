"""The sentences in which an error itself says what to do."""

import re

from envprobe.diagnosis.context import Context
from envprobe.report.colour_codes import without_colour

_LONGEST = 320
_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\s+(?=[A-Z])|\n\s*\n|\n(?=\s*[A-Z])")
_ADVICE = re.compile(
    r"(?:^|: )(?:(?:Try|Consider|Make sure|Ensure|Install|Reinstall|Upgrade|Downgrade|Update|Use"
    r"|Run|Pass|Add|Set|Increase|Reduce) (?!of |is |was |has |not |\w+ed\b|error|time|\d)"
    r"|To (?:fix|solve|resolve|avoid|use|enable|allow) )"
    r"|\b(?:[Pp]lease|[Yy]ou (?:can|should|must|(?:may |might |will )?need to)) (?!not )\w"
    r"|\b(?:pip3?|conda|apt(?:-get)?) install\b|\b[Uu]se .{1,80} instead\b|, (?:use|try) "
)
_NO_REMEDY = re.compile(
    r"(?i)\b(?:report|(?:open|file|submit) an? (?:\w+ )?(?:issue|bug)|contact|see|read|refer|note"
    r"|visit|again later)\b"
)


def advice_in(error: str) -> str | None:
    """Whole sentences only, since half of a command would mislead."""
    advice = ""
    # What follows a colon is most often the command that the sentence announces.
    for part in _SENTENCE_END.split(re.sub(r":[ \t]*\n\s{0,80}", ": ", error[:4000])):
        sentence = " ".join(part.split())
        is_advice = _ADVICE.search(sentence) and not _NO_REMEDY.search(sentence)
        if is_advice and len(advice) + len(sentence) < _LONGEST and sentence not in advice:
            advice = f"{advice} {sentence}".strip()
    return advice or None


def own_advice(here: Context) -> str | None:
    """From the error that ended the command."""
    if not here.report.run.failed:
        return None
    errors = [
        *(raised.message for raised in here.errors.exceptions[::-1]),
        here.errors.printed_error,
    ]
    return next(filter(None, map(advice_in, map(without_colour, errors))), None)


def passed_on(advice: str) -> str:
    return f'Do what the error says: "{advice}"'
