"""Which packages a workload probably uses, judged from what is installed and from what the
command imported."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum

from envprobe.diagnosis.views.outcome import Outcome
from envprobe.report.document import Report


class Relevance(IntEnum):
    NONE = 0
    NEARBY = 1
    """It builds on a runtime or on NumPy, as transformers and SciPy do."""
    NEEDED = 2
    """A runtime depends on it; or it is the machine, a named program or a model."""
    RUNTIME = 3
    FAILING = 4
    """It was seen to fail, or something that depends on it was."""


class Workload:
    def __init__(self, report: Report, outcome: Outcome) -> None:
        self.installed = report.packages.active()
        self._requires = {name: d.requires or [] for name, d in self.installed.items()}
        required_by = defaultdict(list)
        for name, requires in self._requires.items():
            for other in requires:
                required_by[other].append(name)
        self._required_by = dict(required_by)

        runtimes = report.runtimes.runtimes.items
        everything = self._providing(r.name for r in runtimes) | {
            r.distribution for r in runtimes if r.distribution
        }
        self.runtimes = everything - {"numpy"}
        self._needed = self.with_dependencies(everything)
        self._nearby = self.with_dependents(everything)
        failed = (r.distribution for r in runtimes if r.outcome == "failed")
        self._outcome = outcome
        self.failing_path: set[str] = set()
        """The packages in which the command failed, and their dependencies."""
        if report.run.failed:
            inside = self.with_dependencies([*self._outcome.path, *self._outcome.named])
            self.failing_path = {name for name in inside if self.touches([name]) is not False}
        self._failing = self.with_dependencies(filter(None, failed)) | self.failing_path

    def touches(self, names: Sequence[str]) -> bool | None:
        """Whether the command used any of these distributions; None if that is not known."""
        touched = self._outcome.touched
        if touched is None or not names:
            return None
        if touched.intersection(names):
            return True
        for name in names:
            known = self.installed.get(name)
            if known is None or known.modules is None:
                return None
            # A package of libraries or data is used without being imported.
            if not known.modules and touched & self.with_dependents([name]):
                return None
        return False

    def is_used_directly(self, name: str) -> bool:
        """Whether the command used it, although no other package that it used requires it."""
        users = (other for other in self._required_by.get(name, ()) if other != name)
        return bool(self.touches([name])) and not any(self.touches([other]) for other in users)

    def with_dependencies(self, names: Iterable[str]) -> set[str]:
        return _closure(names, self._requires)

    def with_dependents(self, names: Iterable[str]) -> set[str]:
        return _closure(names, self._required_by)

    def relevance(self, names: Iterable[str]) -> Relevance:
        return max(map(self._relevance, names), default=Relevance.NEEDED)

    def _relevance(self, name: str) -> Relevance:
        touched = self.touches([name])
        if touched is False:
            return Relevance.NONE
        if name in self._failing:
            return Relevance.FAILING
        if name in self.runtimes:
            return Relevance.RUNTIME
        if name in self._needed:
            return Relevance.NEEDED
        return Relevance.NEARBY if touched or name in self._nearby else Relevance.NONE

    def _providing(self, modules: Iterable[str]) -> set[str]:
        wanted = set(modules)
        return {name for name, d in self.installed.items() if wanted.intersection(d.modules or ())}


def _closure(names: Iterable[str], edges: Mapping[str, list[str]]) -> set[str]:
    seen = set(names)
    waiting = list(seen)
    while waiting:
        fresh = set(edges.get(waiting.pop(), ())) - seen
        seen |= fresh
        waiting += fresh
    return seen
