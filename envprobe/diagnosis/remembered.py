"""Work on a report that many rules ask for, and that is done once."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import Concatenate, ParamSpec, TypeVar, cast

from envprobe.report.document import Report

P = ParamSpec("P")
T = TypeVar("T")


class _Same:
    """Reports cannot be hashed, and comparing two costs more than most rules do."""

    def __init__(self, report: Report) -> None:
        self.report = report

    def __hash__(self) -> int:
        return id(self.report)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.report is self.report


# Enough for a failing machine and those that it is held against; a fleet's are let go.
@lru_cache(maxsize=4)
def _answers(report: _Same) -> dict[Hashable, object]:
    return {}


def remembered(work: Callable[Concatenate[Report, P], T]) -> Callable[Concatenate[Report, P], T]:
    """The answer is shared, so it must not be changed. Nor must the report."""

    @wraps(work)
    def ask(report: Report, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        answers, question = _answers(_Same(report)), (work, arguments, *keywords.items())
        if question not in answers:
            answers[question] = work(report, *arguments, **keywords)
        return cast(T, answers[question])

    return ask
