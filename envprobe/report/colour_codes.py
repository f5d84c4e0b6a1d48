"""The escape sequences with which programs colour their output and move a terminal's cursor."""

import re

COLOUR_CODE = (
    r"\x1b(?:\[[0-?]{0,60}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[()]?[ -~])"
)
"""A pattern, for use inside others."""

_CODES = re.compile(rf"{COLOUR_CODE}|\0")
# Copying shows the escape character in another way, or drops it.
_COPIED_CODES = re.compile(
    rf"{COLOUR_CODE}|(?:\^\[|\\x1b|\\033|\\u001b|[\ufffd\u241b])\[[\d;?]{{0,30}}[A-Za-z]"
    r"|\[[01](?:;\d{1,3}){0,6}m|\[[39]\dm"
)


def without_colour(text: str) -> str:
    """Also remove NUL, which a terminal does not show either."""
    return _CODES.sub("", text)


def without_copied_colour(text: str) -> str:
    """For text that a person has copied."""
    return _COPIED_CODES.sub("", text)
