"""What a rule is, and what it yields. docs/architecture.md shows a whole one."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Literal, NamedTuple

from envprobe.diagnosis.confidence import Basis, Doubt
from envprobe.diagnosis.remedies.steps import Remedy
from envprobe.diagnosis.views.pointers import Pointer
from envprobe.messages.process import ProcessErrors
from envprobe.messages.scan import Message

if TYPE_CHECKING:
    from envprobe.diagnosis.context import Context

CauseKind = Literal[
    "package",
    "module",
    "python",
    "library",
    "missing-files",
    "symbols",
    "variable",
    "model",
    "folder",
    "probe",
    "backend",
    "gpu",
    "kernels",
    "precision",
    "cpu",
    "os",
    "limit",
    "seccomp",
    "process",
    "crash",
    "known-issue",
    "message",
    "time",
]


class Cause(NamedTuple):
    """The thing that is wrong. Results that share a cause become one finding."""

    kind: CauseKind
    name: str = ""


class Evidence(NamedTuple):
    text: str
    where: str
    """Where it stands in the report: `packages.distributions[numpy]`."""


class Priority(IntEnum):
    """Orders findings of equal confidence: how often this kind of thing is the real cause."""

    LOWEST = 0
    LOW = 1
    NORMAL = 2
    HIGH = 3
    HIGHEST = 4


class Expect:
    """A message that a mechanism would cause: `Expect("library-not-found", library="libGL.so.1")`.

    A value is a text, several texts, or a compiled pattern to search for. A library is compared by
    its path and by its file's name.
    """

    def __init__(self, kind: str, **groups: str | Collection[str] | re.Pattern[str]) -> None:
        self.kind, self.groups = kind, groups

    def __call__(self, message: Message) -> bool:
        return message.kind == self.kind and all(
            _fits(getattr(message, group), wanted, group == "library")
            for group, wanted in self.groups.items()
        )


def _fits(text: str | None, wanted: str | Collection[str] | re.Pattern[str], is_path: bool) -> bool:
    if text is None:
        return False
    if isinstance(wanted, re.Pattern):
        return bool(wanted.search(text))
    spellings = {text, re.split(r"[/\\]", text)[-1]} if is_path else {text}
    return not spellings.isdisjoint([wanted] if isinstance(wanted, str) else wanted)


@dataclass(frozen=True, kw_only=True)
class Text:
    """The words of a finding. Title, explanation and remedies together fit in 800 characters."""

    title: str
    """It stands alone, without the explanation."""
    explanation: str
    remedies: Sequence[Remedy]
    """Alternatives, best first."""
    evidence: Sequence[Evidence] = ()
    contrast: Sequence[str] = ()
    """Keys of the facts to quote from the working machine."""
    on_working_machine: str | None = None
    """A sentence that says why the working machine does not have this fault."""
    source: str = ""
    """Where a known issue was reported."""


@dataclass(frozen=True, kw_only=True)
class Mechanism:
    """Why something fails, or would fail."""

    subject: str
    """What suffers. The code, the subject and the culprit identify a result across machines, so
    they hold no path and no version."""
    culprit: str = ""
    basis: Basis
    text: Text
    causes: Sequence[Cause] = ()
    """The first is the main one. Others are the same thing under another name."""
    affects: Sequence[str] = ()
    """Distributions that cannot work because of it. Empty for the machine, a program or a model."""
    expects: Sequence[Expect] = ()
    effect: Literal["error", "stops-import", "stops-optional-part", "silent"] = "error"
    """A probe that ran disproves `stops-import`. `stops-optional-part` is only possible until a
    symptom shows its message. `silent` does harm without an error, so a command that ran to its
    end does not disprove it."""
    doubts: Sequence[Doubt] = ()
    priority: Priority = Priority.NORMAL
    only_if_seen: bool = False
    """It is common on healthy machines, so it is reported only if it explains a symptom."""
    from_run: bool = False
    """It was read from the way in which the command ended."""
    last_resort: bool = False
    """It is left out if a cause is likely or confirmed."""
    only_if_unexplained: bool = False
    """It is left out if another result says why the command failed, even as a suspect."""
    pointer: Pointer | None = None
    """Why it is a suspect. Without it, the engine asks what points at its causes."""


@dataclass(frozen=True, kw_only=True)
class Symptom:
    """Something that was seen to fail. It is a finding only if no mechanism explains it."""

    subject: str
    culprit: str = ""
    basis: Basis
    text: Text
    errors: ProcessErrors
    causes: Sequence[Cause] = ()
    affects: Sequence[str] = ()
    """The distributions in which it failed."""
    effect: Literal["error", "silent"] = "error"
    doubts: Sequence[Doubt] = ()
    priority: Priority = Priority.NORMAL
    only_as_evidence: bool = False
    """It is never a finding by itself."""
    lacks_cause: bool = False
    """Its text says only what failed, and not why."""
    from_run: bool = False


class Undecided(NamedTuple):
    """The rule cannot tell without a fact that the report lacks."""

    needs: str
    """In words, such as "the CPU's features"."""


Results = Iterable[Mechanism | Symptom | Undecided]
Find = Callable[["Context", "Context | None"], Results]


class Rule(NamedTuple):
    code: str
    find: Find
    text: str
    """What `envprobe explain` prints: a one-line summary, then paragraphs."""
    known_issue: bool = False
    """`--no-known-issues` leaves it out."""
    fallback: bool = False
    """Its results give way to any other rule's that expect the same message."""


def rule(code: str, *, known_issue: bool = False) -> Callable[[Find], Rule]:
    """Make a rule of a function `(here, works)`, whose docstring is the rule's long text.

    `works` is None when a report is judged alone. In `diff` the function runs once for each working
    machine, and only what it finds against all of them counts.
    """
    return lambda find: Rule(code, find, inspect.getdoc(find) or code, known_issue)
