from envprobe.diagnosis.confidence import Basis
from envprobe.diagnosis.context import Context
from envprobe.diagnosis.facts.runtimes import trial_place
from envprobe.diagnosis.remedies.steps import Install, Manual, Remedy
from envprobe.diagnosis.rule import (
    Evidence,
    Mechanism,
    Priority,
    Results,
    Text,
    Undecided,
    rule,
)
from envprobe.diagnosis.views.model_trials import timed_pairs
from envprobe.diagnosis.wording import seconds

# Trials run beside each other, and for a short time, so they vary more than whole runs do.
_CLEAR_RATIO, _CLEAR_SECONDS = 2.0, 0.002
# A thread pool spins while one of its threads waits, so a busy machine also doubles the computing.
_BUSY_RATIO = 4.0


@rule("slower-model")
def slower_model(here: Context, works: Context | None) -> Results:
    """The same model takes at least twice as long to run as on the other machine.

    With `--model`, envprobe times the model several times with the same inputs on both machines,
    and compares the shortest times. That does not show the cause, and other work on a machine can
    change the result. If the model had to wait for a CPU, which only Linux counts, it must take
    four times as long apart from that wait. Otherwise envprobe says that it cannot tell.

    Record your program with `envprobe run` on both machines, to see where the time goes.
    """
    if works is None or here.report.run.failed:
        return
    for this, that in timed_pairs(here.model_trials, works.model_trials):
        ours, theirs = this.trial.seconds or 0.0, that.trial.seconds or 0.0
        if ours < max(_CLEAR_RATIO * theirs, theirs + _CLEAR_SECONDS):
            continue
        waited = this.long_wait
        if waited and ours - waited < _BUSY_RATIO * theirs:
            yield Undecided("a timing in which the model did not have to wait for a CPU")
            continue
        wait = f" About {seconds(waited)} of the first was spent waiting for a CPU." * bool(waited)
        remedies: list[Remedy] = [
            Manual("Record your program with `envprobe run` on both machines")
        ]
        package = works.installed.get(that.runtime.distribution or "")
        if package and package.version and this.runtime.version != that.runtime.version:
            remedies.append(Install(f"{package.name}=={package.version}"))
        text = Text(
            title=f"{this.trial.model} takes {ours / theirs:.1f} times as long in "
            f"{this.runtime_label}",
            explanation=f"One inference takes {seconds(ours)} on this machine, and "
            f"{seconds(theirs)} in {that.runtime_label} on the other machine.{wait}",
            remedies=remedies,
            evidence=[Evidence(f"{seconds(ours)} after warming up", trial_place(this.trial))],
        )
        yield Mechanism(
            subject=this.subject,
            culprit=this.trial.device,
            basis=Basis.SUSPECTED,
            text=text,
            effect="silent",
            priority=Priority.HIGH,
        )
