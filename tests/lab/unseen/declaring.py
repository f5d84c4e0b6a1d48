"""How an unseen case is declared and proved, and how an answer to it is judged."""

import inspect
import re
from dataclasses import dataclass

from ..cases import Declaration, Symptom
from ..product import alarms, transcript


@dataclass(frozen=True)
class Answer:
    """A right first finding, in regular expressions that are matched without regard to case."""

    culprit: tuple
    """Each is in the title, the explanation or the remedy. The error alone does not match all."""
    cure: str
    """This is in the remedy."""

    def given_by(self, finding):
        said = "\n".join(finding[part] for part in ("title", "explanation", "remedy"))
        wanted = [*((pattern, said) for pattern in self.culprit), (self.cure, finding["remedy"])]
        return all(re.search(pattern, text, re.IGNORECASE) for pattern, text in wanted)


@dataclass(frozen=True)
class Unseen(Declaration):
    """`build` returns a side that works and a side that fails. Its docstring is the true cause."""

    source: str
    """The address of the public report."""
    symptom: Symptom
    answer: Answer | None
    """None if the environment is innocent, so that nothing may be confirmed or likely."""

    @property
    def cause(self):
        return inspect.getdoc(self.build)

    def prove(self, folder):
        """Check, without envprobe, that one side works and the other fails as reported."""
        works, fails = self.build()
        worked = works.at(folder / "a").run(*works.workload)
        assert worked.returncode == 0, f"The working side ended with {transcript(worked)}"
        failed = fails.at(folder / "b").run(*fails.workload)
        assert self.symptom.shown_by(failed), f"Expected {self.symptom}, got {transcript(failed)}"

    def is_right(self, diagnosis):
        if self.answer is None:
            return not alarms(diagnosis)
        return any(self.answer.given_by(first) for first in diagnosis["findings"][:1])


def failure(source, error, *, culprit, cure, signal=None):
    symptom = Symptom(error, signal)
    return lambda build: Unseen(build, True, source, symptom, Answer(culprit, cure))


def innocent(source, error):
    return lambda build: Unseen(build, True, source, Symptom(error), None)


def cases_in(module):
    return [each for each in vars(module).values() if isinstance(each, Unseen)]
