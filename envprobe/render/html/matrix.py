"""Machines against facts, in no more columns than can be read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from envprobe.diagnosis.facts import flatten
from envprobe.diagnosis.result import Diagnosis, Fleet, Row, Side
from envprobe.diagnosis.wording import counted
from envprobe.render.html.evidence import lines_of
from envprobe.render.summary import summary
from envprobe.report.document import Report

_MOST_COLUMNS = 8
_MOST_VALUES = 3
_MOST_VALUES_NAMED = 8
# A smaller share of a column does not get one of its own.
_STRAY = 0.1
_SIDES: tuple[Side | None, ...] = ("works", "fails", None)


class Value(NamedTuple):
    text: str
    is_word: bool = False
    """A word of ours, such as `absent`, and not the machine's."""
    machines: int = 0
    """Stated only where the machines of a column disagree."""
    stands_out: bool = False


ABSENT, UNKNOWN = Value("absent", True), Value("not known", True)


class Column(NamedTuple):
    title: str
    side: Side | None = None
    names: Sequence[str] = ()


class Line(NamedTuple):
    label: str
    cells: list[list[Value]]
    finding: int | None = None


class Matrix(NamedTuple):
    columns: list[Column]
    lines: list[Line]


def value_of(text: str | None) -> Value:
    return ABSENT if text is None else Value(text) if text else Value("empty", True)


def named_differences(diagnosis: Diagnosis, reports: Sequence[Report]) -> dict[str, int]:
    """For the key of each difference that is in some evidence, the first finding that has it."""
    places = {key: f.where or key for r in reports for key, f in flatten(r).known.items()}
    named: dict[str, int] = {}
    for number, finding in enumerate(diagnosis.findings):
        lines = lines_of(finding)
        for each in diagnosis.differences:
            own = places.get(each.key, each.key)
            # What is absent has only its section for a place.
            if any(
                x.where in (own, each.section)
                and (x.where != each.section or x.text.startswith(f"{each.label} "))
                for x in lines
            ):
                named.setdefault(each.key, number)
    return named


def of_reports(
    columns: list[Column], reports: Sequence[Report], diagnosis: Diagnosis, named: dict[str, int]
) -> Matrix:
    """One report, or a working and a failing one."""
    lines = [
        Line(d.label, [[value_of(d.works)], [value_of(d.fails)._replace(stands_out=True)]], at)
        for d in diagnosis.differences
        if (at := named.get(d.key)) is not None
    ]
    lines.sort(key=lambda line: line.finding or 0)
    rows: dict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in reports])
    for position, report in enumerate(reports):
        for label, text in summary(report):
            rows["Command" if label == "Crash" else label][position].append(text)
    for label, texts in rows.items():
        cells = [
            [Value(text, stands_out=bool(texts[0]) and text not in texts[0]) for text in own]
            for own in texts
        ]
        lines.append(Line(label, [cell or [Value("none listed", True)] for cell in cells]))
    return Matrix(columns, lines)


def of_fleet(fleet: Fleet) -> Matrix:
    parts = [group.machines for group in fleet.groups] or _like_machines(fleet)
    columns = []
    for number, part in enumerate(parts):
        names = [fleet.machines[at].name for at in part]
        title = counted(len(part), "machine") if part[1:] else names[0]
        sides = {fleet.machines[at].side for at in part}
        title = f"Kind {number + 1}: {title}" if fleet.groups[1:] else title
        columns.append(Column(title, sides.pop() if len(sides) == 1 else None, names))
    working = [at for at, machine in enumerate(fleet.machines) if machine.side == "works"]
    lines = []
    for row in fleet.rows:
        safe = {row.cells[at] for at in working} - {None}
        cells = [
            _cell(row, part, safe if column.side == "fails" else set())
            for column, part in zip(columns, parts, strict=True)
        ]
        lines.append(Line(row.label, cells, row.finding))
    return Matrix(columns, lines)


def _like_machines(fleet: Fleet) -> list[list[int]]:
    """Alike in every row if that leaves few columns, or else in the rows that findings name."""
    machines = fleet.machines
    sides = [[at for at, m in enumerate(machines) if m.side == side] for side in _SIDES]
    parts = list(filter(None, sides))
    exact = _split(parts, lambda at: tuple(row.cells[at] for row in fleet.rows), 0)
    if len(exact) <= _MOST_COLUMNS:
        return exact
    for row in (row for row in fleet.rows if row.finding is not None):
        finer = _split(parts, row.cells.__getitem__, _STRAY)
        parts = finer if len(finer) <= _MOST_COLUMNS - 2 else parts
    return parts


def _split(parts: list[list[int]], key: Callable[[int], Hashable], stray: float) -> list[list[int]]:
    finer = []
    for part in parts:
        alike = defaultdict(list)
        for at in part:
            alike[key(at)].append(at)
        pieces = sorted(alike.values(), key=len, reverse=True)
        finer += [piece for piece in pieces if len(piece) >= stray * len(part)]
        finer.append(sorted(at for p in pieces if len(p) < stray * len(part) for at in p))
    return list(filter(None, finer))


def _cell(row: Row, part: Sequence[int], safe: set[int | None]) -> list[Value]:
    """`safe` has the values of the working machines. Any other stands out."""
    counts = Counter(row.cells[at] for at in part).most_common()
    most = _MOST_VALUES if row.finding is None else _MOST_VALUES_NAMED
    shown = counts if len(counts) <= most else counts[: most - 1]
    values = [
        (UNKNOWN if at is None else value_of(row.values[at]))._replace(
            machines=count if counts[1:] else 0,
            stands_out=bool(safe) and at is not None and at not in safe,
        )
        for at, count in shown
    ]
    if rest := counts[len(shown) :]:
        values.append(Value(f"{len(rest)} others", True, sum(count for _, count in rest)))
    return values
