"""Many machines: what the failing ones share, or which are unlike the rest."""

from collections.abc import Callable, Sequence

from envprobe.diagnosis import engine
from envprobe.diagnosis.fleet.comparison import compare
from envprobe.diagnosis.fleet.load_machines import LoadedFleet, Member, load_fleet
from envprobe.diagnosis.fleet.matrix import rows_of
from envprobe.diagnosis.fleet.odd_machines import find_odd_machines
from envprobe.diagnosis.gate import decided
from envprobe.diagnosis.ignored_facts import Ignored
from envprobe.diagnosis.result import Diagnosis, FailOn, Fleet
from envprobe.report.storage.files import ReportError

__all__ = ["Member", "diagnose"]


def diagnose(
    members: Sequence[Member],
    *,
    known_issues: bool = True,
    fail_on: FailOn | None = None,
    ignored: Ignored | None = None,
    advance: Callable[[], None] = lambda: None,
    skipped: Callable[[str], None] = lambda reason: None,
) -> Diagnosis:
    """`advance` is called for each member, and `skipped` for each that cannot be read.

    Raises `ReportError` if too few are left.
    """
    ignored = ignored or Ignored()
    fleet = load_fleet(members, known_issues, advance)
    for reason in fleet.skipped:
        skipped(reason)
    warnings = ignored.check(fleet.columns) if ignored.patterns else []
    dropped = list(filter(ignored, fleet.differing()))
    fleet.columns = {key: column for key, column in fleet.columns.items() if not ignored(key)}
    diagnosis = _diagnose(fleet, members, known_issues, ignored)
    kept = [each for each in diagnosis.differences if not ignored(each.key)]
    diagnosis = diagnosis.model_copy(update={"differences": kept, "warnings": warnings})
    if fail_on is None:
        return diagnosis
    unseen = [*fleet.skipped, *fleet.unseen]
    diagnosis = diagnosis.model_copy(update={"unseen": unseen})
    return decided(diagnosis, fail_on, dropped, differs=bool(fleet.differing()))


def _diagnose(
    fleet: LoadedFleet, members: Sequence[Member], known_issues: bool, ignored: Ignored
) -> Diagnosis:
    if fleet.works and fleet.fails:
        if len(fleet.members) > 2:
            return compare(fleet, known_issues)
        works, fails = sorted(fleet.members, key=lambda member: member.side == "fails")
        diagnosis = engine.diff(
            [works.load()], [fails.load()], known_issues=known_issues, ignored=ignored
        )
        both = Fleet(machines=fleet.machines, rows=rows_of(fleet, []), skipped=fleet.skipped)
        return diagnosis.model_copy(update={"fleet": both})
    if any(member.side for member in members):
        if fleet.relabelled:
            raise ReportError("every report records a failure, so none is of a working machine")
        side = "working" if fleet.fails else "failing"
        raise ReportError(f"no report of a {side} machine could be read")
    if len(fleet.members) < 2:
        raise ReportError(f"at least two reports are needed, and {len(fleet.members)} were read")
    return find_odd_machines(fleet, known_issues)
