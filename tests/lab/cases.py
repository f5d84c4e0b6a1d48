"""How cases are declared. A case takes the name of the function that builds its sides."""

from collections.abc import Callable
from dataclasses import dataclass
from signal import Signals


@dataclass(frozen=True)
class Symptom:
    """How the failing workload ends: with this text in its output, and this signal or status."""

    text: str = ""
    signal: Signals | None = None
    status: int = 1

    def shown_by(self, outcome):
        # A wrapper that outlives the workload reports a signal as a shell does.
        endings = (-self.signal, 128 + self.signal) if self.signal else (self.status,)
        return outcome.returncode in endings and self.text in outcome.stdout + outcome.stderr


@dataclass(frozen=True)
class Finding:
    """What must come first. Words are regular expressions, matched without regard to case."""

    code: str
    says: tuple = ()
    """Words of the title or the explanation."""
    remedy: tuple = ()
    confidence: tuple = ("confirmed", "likely")


@dataclass(frozen=True)
class Declaration:
    build: Callable
    slow: bool

    @property
    def name(self):
        return self.build.__name__.replace("_", "-")


@dataclass(frozen=True)
class Case(Declaration):
    """`build` returns a side that works and a side that fails."""

    symptom: Symptom
    finding: Finding | None
    """None if the environment is innocent, so that nothing may be confirmed or likely."""
    needs_run: bool
    """Only `envprobe run` can see the cause."""

    def sides(self):
        works, fails = self.build()
        return {"works": works, "fails": fails}


@dataclass(frozen=True)
class Healthy(Declaration):
    """`build` returns a side that works, however suspicious it looks."""

    def sides(self):
        return {"works": self.build()}


def case(symptom, finding, *, slow=False, needs_run=False):
    return lambda build: Case(build, slow, symptom, finding, needs_run)


def innocent(symptom, *, slow=False):
    return case(symptom, None, slow=slow, needs_run=True)


def healthy(*, slow=False):
    return lambda build: Healthy(build, slow)
