"""The diagnosis, as `--format json` prints it."""

from typing import Literal

from envprobe.report.base import Model
from envprobe.report.display import Displayed

Confidence = Literal["confirmed", "likely", "possible"]
Verdict = Literal["explained", "suspects", "unexplained"]

Side = Literal["works", "fails"]
FailOn = Literal["difference", "possible", "likely"]


class Support(Model):
    """Of the machines on each side for which it is known, how many have what a finding names."""

    fails: int
    fails_known: int
    works: int
    works_known: int


StepKind = Literal[
    "install",
    "upgrade",
    "reinstall",
    "remove",
    "set-variable",
    "unset-variable",
    "add-to-path",
    "remove-from-path",
    "system-package",
    "use-python",
    "set-limit",
    "manual",
    "note",
]


class Step(Model):
    """One thing to do. It has a `text`, a `command`, or both."""

    kind: StepKind
    text: str | None = None
    command: str | None = None
    """Ready for the shell of the machine that fails."""
    packages: list[str] = []
    """Requirements such as `numpy<2`. For `system-package`, the libraries or the package."""
    name: str | None = None
    """Of the variable or the limit."""
    value: str | None = None
    """The variable's or the limit's value, the folder, or Python's version."""


class Remedy(Model):
    steps: list[Step]
    """To be taken in order."""


class Finding(Model):
    """One cause."""

    code: str
    confidence: Confidence
    title: str
    explanation: str
    evidence: list[str]
    """Each line is `side: fact [where it stands in the report]`; `check` names no side."""
    remedy: str
    remedies: list[Remedy] = []
    """The same as `remedy`, as alternatives with the best first."""
    support: Support | None = None
    """Only where groups of machines are compared."""
    pointer: str | None = None
    """Why this is a suspect: what in the failure points at it. It is in `explanation` too."""
    symptom: bool = False
    """True if it says only what fails, because the cause was not found."""


class Difference(Model):
    """A fact that is known on both sides and is not the same."""

    section: str
    key: str
    label: str
    works: str | None
    """Null where the thing is absent."""
    fails: str | None


Ending = Literal["ok", "failed-first", "failed", "lost-peer", "timeout", "stopped", "unfinished"]


class Machine(Model):
    name: str
    side: Side | None = None
    rank: int | None = None
    """This and the next are only for the processes of one parallel job."""
    ending: Ending | None = None
    """`stopped` is by a signal, as from the launcher. `unfinished` recorded no end."""


class Row(Model):
    """One fact, across all the machines."""

    key: str
    label: str
    values: list[str | None]
    """Null stands for absent."""
    cells: list[int | None]
    """For each machine, a position in `values`; null where the fact is not known."""
    finding: int | None = None
    """The position of the finding that rests on it."""


class Group(Model):
    """Machines of one kind."""

    traits: list[str]
    machines: list[int]
    """Positions in `machines`."""


class Fleet(Model):
    machines: list[Machine]
    rows: list[Row] = []
    """The facts that findings name, and then those that best tell the machines apart."""
    groups: list[Group] = []
    """Only where no machine is labelled as working or failing."""
    skipped: list[str] = []
    """Each file that was left out, and why."""
    job: list[str] = []
    """For the processes of one parallel job: sentences on how they ended."""


class Trial(Model):
    """One run in an experiment: of the command for `fix` and `bisect`, of a piece for `isolate`."""

    purpose: Literal[
        "original", "copy", "search", "everything", "reverse", "repeat", "release", "applied"
    ]
    """`original` is in the user's own environment, and `copy` in the unchanged scratch one.
    `applied` is in the user's own environment, after `fix --apply` changed it.
    `everything` has every change that can be made, and `reverse` all of them but the cure."""
    changes: list[str] = []
    """`numpy==1.26.4`, `Python 3.10`, `OMP_NUM_THREADS=1`, `without LD_PRELOAD`."""
    outcome: Literal["works", "fails", "fails-otherwise"]
    ending: str
    """As a predicate: `died of SIGBUS in libopenvino.so`."""
    seconds: float | None = None
    judged_by: Literal["time", "output"] | None = None
    """Set if `--slower-than` or `--expect` decided the outcome, and not a crash or an error."""


class Changed(Model):
    """One part of a cure."""

    kind: Literal["package", "python", "variable", "limit"]
    name: str
    was: str | None
    to: str | None
    """Null where the package is absent or the variable is unset."""


class Fix(Model):
    """What `fix` found, and what it did to the real environment."""

    passes: bool = False
    """Whether the command now passes in the real environment."""
    changes: list[Changed] = []
    """The first proved cure exactly as it was run, with what it needs in order to install."""
    applied: bool = False
    """Whether these changes are now in the real environment."""
    undo: str | None = None
    """The command that takes them back."""
    not_applied: str | None = None
    """Why `--apply` left the environment as it was."""
    copy_seconds: float = 0
    """The time that it took to copy the environment."""


class Gate(Model):
    """The result of comparing a machine with a baseline."""

    fail_on: FailOn | None = None
    """Null acts as `likely`."""
    passed: bool
    status: int
    """The exit status: 0, 1 if `fail_on` was reached, or else 2 if `unseen` is not empty."""
    ignored: list[str] = []
    """The keys of the differences that were left out."""


class TimeRow(Model):
    """One figure of a time profile. It is in seconds, unless its group is `count`."""

    group: Literal["clock", "processor", "count", "model"]
    label: str
    works: float | None = None
    fails: float | None = None
    """For `check`, the one machine's. Null where it is unknown."""


class Speed(Model):
    """How long a command that succeeded took, and the trials of its models."""

    slower: bool = False
    """Whether the failing side took clearly longer over the same job."""
    summary: list[str] = []
    """If one side did, sentences that say by how much, and where the extra time went."""
    rows: list[TimeRow] = []
    gaps: list[str] = []
    """What could not be measured."""

    @property
    def is_compared(self) -> bool:
        return any(row.works is not None for row in self.rows)


class Diagnosis(Displayed, Model):
    """Why one side fails, best finding first."""

    verdict: Verdict
    findings: list[Finding] = []
    other_faults: list[Finding] = []
    """Problems of the failing machine that do not explain how its command failed."""
    failure: str | None = None
    """How the command failed, as a predicate: `died of SIGBUS in libopenvino.so`."""
    speed: Speed | None = None
    """Only for one machine, or for one on each side."""
    checked: list[str] = []
    """What was looked at on the failing machine."""
    agreements: list[str] = []
    """A sentence for each runtime in which the models' outputs agree on both machines."""
    differences: list[Difference] = []
    """Grouped by section, and within one, those nearest to the workload first."""
    reversed: bool = False
    """True if the sides were exchanged, because the one given as working is the broken one."""
    shared: list[str] = []
    """Titles of serious problems that a working machine has too, and that so are not the cause."""
    unknowns: list[str] = []
    """What could not be judged, and the facts that it would take."""
    unseen: list[str] = []
    """Large parts of a machine that could not be inspected. A cause may lie in them."""
    partial: bool = False
    """True if a report was pieced together from pasted text. `unknowns` then holds only the few
    facts that would settle the question, each with the command that gets it."""
    doubts: list[str] = []
    """What was left out of pasted text, and where that text contradicts itself or the report."""
    next_step: str | None = None
    """What to run next, when nothing explains the failure."""
    reporter_step: str | None = None
    """Only in a comparison: the next step for somebody who has the failing machine alone."""
    fleet: Fleet | None = None
    """Only for groups of machines, or a folder."""
    trials: list[Trial] = []
    """Every run of the command that `fix` or `bisect` made, in order."""
    fix: Fix | None = None
    """Only from `fix`."""
    warnings: list[str] = []
    """About patterns of `--ignore` that match no fact."""
    gate: Gate | None = None
    """Only from `diff BASELINE`, with `--fail-on`, or between two stable reports."""


def names_a_cause(diagnosis: Diagnosis) -> bool:
    """A verdict of `explained` may also rest on a symptom that is certain."""
    return diagnosis.verdict == "explained" and not any(f.symptom for f in diagnosis.findings[:1])
