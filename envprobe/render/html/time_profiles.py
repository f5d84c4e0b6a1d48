"""The time profiles of a page, as groups of bars that share a scale."""

from typing import NamedTuple

from envprobe.diagnosis.result import Speed
from envprobe.render.time_table import HEADINGS, shown


class Bar(NamedTuple):
    text: str
    share: float | None
    """Of the largest value in its group. None for a count, or for what is unknown."""


def bars_of(speed: Speed) -> dict[str, list[tuple[str, list[Bar]]]]:
    """For each heading, the label of each row and a bar for each side."""
    groups: dict[str, list[tuple[str, list[Bar]]]] = {}
    for row in speed.rows:
        alike = [each for each in speed.rows if each.group == row.group]
        largest = max(value or 0 for each in alike for value in (each.works, each.fails))
        has_bars = row.group != "count" and largest > 0
        bars = [
            Bar(
                shown(row, value),
                round(value / largest, 3) if has_bars and value is not None else None,
            )
            for value in ((row.works, row.fails) if speed.is_compared else (row.fails,))
        ]
        groups.setdefault(HEADINGS[row.group], []).append((row.label, bars))
    return groups
