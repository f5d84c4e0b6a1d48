"""The entries of issues.json, and the conditions under which each applies."""

import re
from functools import cache
from typing import Literal

from pydantic import ConfigDict

from envprobe.diagnosis.data_files import read_data
from envprobe.diagnosis.facts.fact import Fact, Facts
from envprobe.diagnosis.versions import release
from envprobe.report.base import Model


class Condition(Model):
    """Every test that is given must pass."""

    model_config = ConfigDict(extra="forbid")

    facts: list[str]
    """Keys of flattened facts. The first that is known is the one tested."""
    matches: str | None = None
    """A regular expression, searched for in the fact's text without regard to case."""
    since: str | None = None
    """The first version affected."""
    before: str | None = None
    """The first version no longer affected."""
    has: str | None = None
    lacks: str | None = None
    above: int | None = None
    absent: bool = False
    """True for a workaround, such as a variable. It passes unless the fact is known."""

    def fact(self, facts: Facts) -> Fact | None:
        return next((facts.known[key] for key in self.facts if key in facts.known), None)

    def holds(self, facts: Facts) -> bool | None:
        """None if the report cannot tell."""
        fact = self.fact(facts)
        if self.absent:
            return fact is None
        if fact is None:
            return False if facts.absent(self.facts[0]) else None
        members = fact.value if isinstance(fact.value, tuple) else ()
        version = _padded(fact.text)
        if (self.since or self.before) and not release(fact.text):
            return None
        return (
            (self.matches is None or bool(re.search(self.matches, fact.text, re.IGNORECASE)))
            and (self.since is None or version >= _padded(self.since))
            and (self.before is None or version < _padded(self.before))
            and (self.has is None or self.has in members)
            and (self.lacks is None or self.lacks not in members)
            and (self.above is None or (isinstance(fact.value, int) and fact.value > self.above))
        )

    def remark(self, fact: Fact) -> str:
        if self.has or self.lacks:
            parts = [self.has and f"include {self.has}", self.lacks and f"lack {self.lacks}"]
            return f"{fact.label} {' and '.join(filter(None, parts))}"
        return f"{fact.label}{' ' if fact.kind == 'version' else ': '}{fact.text}"


class Issue(Model):
    model_config = ConfigDict(extra="forbid")

    id: str
    source: str
    when: list[Condition]
    """Put the most specific first. If that one is unknown, the entry is not mentioned."""
    basis: Literal["predicted", "suspected"] = "suspected"
    """`predicted` only where the conditions make the failure certain."""
    package: str | None = None
    """The distribution that cannot work."""
    effect: Literal["error", "stops-import", "silent"] = "error"
    only_if_seen: bool = False
    """It needs one of its messages too. Set it if the fault has a condition that no fact shows,
    such as a layer in the model or a driver's option."""
    expects: list[dict[str, str]]
    """Each has the `kind` of a message, and regular expressions to search for in its groups."""
    title: str
    explanation: str
    remedies: list[list[dict[str, str]]]
    """Written as in the catalogue of messages."""


@cache
def issues() -> tuple[Issue, ...]:
    return tuple(map(Issue.model_validate, read_data("rules/known/issues.json")))


def _padded(version: str) -> tuple[int, ...]:
    return (*release(version), 0, 0, 0, 0)[:4]
