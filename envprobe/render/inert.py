"""A report's text comes from a stranger. Make it mean nothing but itself."""

import re

# Controls, which start terminal escapes; marks that reorder or hide text; lone surrogates.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]"
)


def plain(text: str) -> str:
    """One line, in which whatever would not be seen is spelled out."""
    text = re.sub(r"[\t\r\n]+", " ", text)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def code_span(text: str) -> str:
    """Markdown code, inside which GitHub makes no HTML, link or @-mention."""
    text = plain(text).strip() or " "
    ticks = "`" * (1 + max(map(len, re.findall(r"`+", text)), default=0))
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def table_cell(text: str) -> str:
    # A bar ends a cell even inside code. With a backslash before it, so would the escaped one.
    return code_span(re.sub(r"\\+(?=\|)", "", text)).replace("|", "\\|")
