"""Catch a collector's errors, so that only its own section is lost."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from envprobe.hidden_interrupts import repeat_interrupt
from envprobe.hosts.base import HostError
from envprobe.report.base import Section

P = ParamSpec("P")
S = TypeVar("S", bound=Section)
T = TypeVar("T")


def section(kind: type[S], collector: Callable[P, S], /, *args: P.args, **keywords: P.kwargs) -> S:
    return guarded(
        lambda: collector(*args, **keywords), lambda gaps: kind(status="failed", gaps=gaps)
    )


def guarded(work: Callable[[], T], failed: Callable[[list[str]], T]) -> T:
    try:
        return work()
    except HostError as error:
        return failed([str(error)])
    except Exception as error:
        repeat_interrupt()
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{frame.filename.rpartition('envprobe/')[2]}:{frame.lineno}"
        return failed([f"a bug in envprobe, at {place}: {type(error).__name__}: {error}"[:500]])
