"""The `label  value` lines that GPU tools print."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from envprobe.report.colour_codes import without_copied_colour

_LONGEST_LINE = 16384


class Field(NamedTuple):
    label: str
    """In lower case, without its colon."""
    value: str


def plain_lines(text: str) -> list[str]:
    return [without_copied_colour(line[:_LONGEST_LINE]).rstrip() for line in text.splitlines()]


def fields(text: str) -> Iterator[Field]:
    """A label ends at an equals sign, a colon and a space, a tab, or two spaces."""
    for line in plain_lines(text):
        label, *rest = re.split(r"\s=\s|:(?:\s|$)|\t|  ", line.lstrip(), maxsplit=1)
        value = re.sub(r"^[:=](\s|$)", "", "".join(rest).strip()).strip()
        if label:
            yield Field(label.strip().lower(), value)


def stated(value: str | None) -> str | None:
    """None for the ways in which tools say that they do not know."""
    value = (value or "").strip()
    unknown = re.fullmatch(r"\[.*\]|N/A|\(n/a\)|Not Found|Unknown( Error)?|ERR!|", value, re.I)
    return None if unknown else value


def leading_number(value: str | None) -> int | None:
    """`4206829 (1.3.237)`, `0x1002`."""
    match = re.match(r"0x([0-9a-fA-F]{1,16})\b|(\d{1,20})\b(?!\.)", value or "")
    if match is None:
        return None
    return int(match[1], 16) if match[1] else int(match[2])
