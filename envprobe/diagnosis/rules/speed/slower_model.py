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
    rule,
)
from envprobe.diagnosis.views.model_trials import timed_pairs
from envprobe.diagnosis.wording import seconds

# Trials run beside each other, and for a short time, so they vary more than whole runs do.
_CLEAR_RATIO, _CLEAR_SECONDS = 2.0, 0.002


@rule("slower-model")
def slower_model(here: Context, works: Context | None) -> Results:
    """The same model, with the same inputs, takes at least twice as long in a trial here.

    With --model, each runtime runs the model on each device. After one run to warm up, envprobe
    times up to eleven more and keeps the shortest. A busy machine still changes that figure, and it
    says nothing about the cause, so this is only ever possible.

    Record your program with `envprobe run` on both machines, to see where the time goes.
    """
    if works is None or here.report.run.failed:
        return
    for this, that in timed_pairs(here.model_trials, works.model_trials):
        ours, theirs = this.trial.seconds or 0.0, that.trial.seconds or 0.0
        if ours < max(_CLEAR_RATIO * theirs, theirs + _CLEAR_SECONDS):
            continue
        remedies: list[Remedy] = [Manual("Record your program with `envprobe run` on both")]
        package = works.installed.get(that.runtime.distribution or "")
        if package and package.version and this.runtime.version != that.runtime.version:
            remedies.append(Install(f"{package.name}=={package.version}"))
        text = Text(
            title=f"{this.trial.model} takes {ours / theirs:.1f} times as long in "
            f"{this.runtime_label}",
            explanation=f"One inference takes {seconds(ours)} here, and {seconds(theirs)} in "
            f"{that.runtime_label} on the other machine.",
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
