"""How long each run took, and where its time went, for the diagnosis's `speed`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import attrgetter

from envprobe.diagnosis.context import Context
from envprobe.diagnosis.result import Diagnosis, Speed, TimeRow, names_a_cause
from envprobe.diagnosis.views.model_trials import timed_pairs
from envprobe.diagnosis.views.slowdown import Slowdown, same_job, slowdown
from envprobe.diagnosis.views.time_profile import TimeProfile, time_profile
from envprobe.report.sections.timing import TimeShare

_MOST_PLACES = 10
_COMPARE_INPUTS = "Check that both runs had the same input, and used the same disks and servers."


def _after_start_up(profile: TimeProfile) -> float | None:
    startup = profile.timing.startup_seconds
    return None if startup is None else max(0.0, profile.duration - startup)


def _if_waits_are_known(profile: TimeProfile, value: float) -> float | None:
    return None if profile.timing.cpu_wait_seconds is None else value


_CLOCK: dict[str, Callable[[TimeProfile], float | None]] = {
    "Whole run": lambda each: each.duration,
    "Start-up": lambda each: each.timing.startup_seconds,
    "After start-up": _after_start_up,
    "Waiting for a CPU": lambda each: _if_waits_are_known(each, each.waiting),
    "Waiting for anything else": lambda each: _if_waits_are_known(each, each.idle),
}
_COUNTS = {
    "Usable CPUs": "usable_cpus",
    "Threads": "threads",
    "Threads ready to run": "ready_threads",
    "Major page faults": "major_faults",
    "CPU clock in MHz": "megahertz",
}


def with_speed(
    diagnosis: Diagnosis, works: Sequence[Context], fails: Sequence[Context]
) -> Diagnosis:
    if works[1:] or fails[1:] or fails[0].report.run.failed:
        return diagnosis
    here, there = fails[0], works[0] if works else None
    step = diagnosis.next_step
    found = slowdown(here, there)
    if found and (found.computes_more or not found.is_load) and not names_a_cause(diagnosis):
        step = _proof(found) if diagnosis.differences else _COMPARE_INPUTS
    return diagnosis.model_copy(update={"speed": describe_speed(here, there), "next_step": step})


def describe_speed(here: Context, works: Context | None) -> Speed | None:
    ours = time_profile(here.report)
    theirs = time_profile(works.report) if works and same_job(here, works) else None
    profiles = (theirs, ours) if ours and (theirs or not works) else (None, None)
    rows = [*_run_rows(profiles), *_model_rows(here, works)]
    if not rows:
        return None
    found, turned = slowdown(here, works), slowdown(works, here) if works else None
    summary = [*found.sentences(), *_other_work(found)] if found else []
    if turned:
        summary = [
            f"The first report's run took {turned.how_much}. Swap the two reports to see why."
        ]
    gaps = (gap for each in profiles if each for gap in each.timing.gaps)
    return Speed(slower=bool(found), summary=summary, rows=rows, gaps=list(dict.fromkeys(gaps)))


def _other_work(found: Slowdown) -> Iterator[str]:
    """Explain a long wait for a CPU that is not the cause. If it is, a finding says so."""
    runs = {"the faster run": found.fast, "the slower run": found.slow}
    busy = [
        name
        for name, each in runs.items()
        if each.waiting >= each.duration / 5 and each.others_share >= 0.2
    ]
    if busy and not found.is_load:
        when = "both runs" if busy[1:] else busy[0]
        yield f"Other work kept the machine busy during {when}, which added waiting for a CPU."


def _proof(found: Slowdown) -> str:
    """The suggested limit is the geometric mean of the two durations."""
    limit = float(f"{(found.slow.duration * found.fast.duration) ** 0.5:.2g}")
    return (
        "To prove which package or variable makes your program slow, run this on the slower "
        f"machine: `envprobe bisect works.json --slower-than {limit:g} -- COMMAND`"
    )


def _run_rows(profiles: Sequence[TimeProfile | None]) -> Iterator[TimeRow]:
    def row(group: str, label: str, read: Callable[[TimeProfile], float | None]) -> list[TimeRow]:
        values = [read(each) if each else None for each in profiles]
        works, fails = (None if value is None else round(value, 3) for value in values)
        fields = {"group": group, "label": label, "works": works, "fails": fails}
        return [TimeRow.model_validate(fields)] if works or fails else []

    for label, read in _CLOCK.items():
        yield from row("clock", label, read)
    yield from row("processor", "All processor time", lambda each: each.timing.processor_seconds)
    shares = [(share, each) for each in profiles if each for share in each.shares.items()]
    places: dict[tuple[str, str], tuple[TimeShare, str]] = {}
    for (key, share), profile in sorted(shares, key=lambda pair: -pair[0][1].seconds):
        places.setdefault(key, (share, profile.label(share)))
    for share, label in list(places.values())[:_MOST_PLACES]:
        yield from row("processor", f"In {label}", partial(_seconds_in, share))
    for label, field in _COUNTS.items():
        yield from row("count", label, attrgetter(f"timing.{field}"))


def _seconds_in(share: TimeShare, profile: TimeProfile) -> float | None:
    return profile.seconds_in(share) if profile.shares else None


def _model_rows(here: Context, works: Context | None) -> Iterator[TimeRow]:
    pairs = timed_pairs(here.model_trials, works.model_trials) if works else None
    for this, that in [(each, None) for each in here.model_trials] if pairs is None else pairs:
        device = this.trial.device.removesuffix("ExecutionProvider")
        label = f"One run of {this.trial.model} in {this.runtime.name} on {device}"
        if that and that.trial.device != this.trial.device:
            label += f", compared with {that.trial.device}"
        if this.trial.seconds:
            theirs = that.trial.seconds if that else None
            yield TimeRow(group="model", label=label, works=theirs, fails=this.trial.seconds)
        if this.long_wait or (that and that.long_wait):
            ours, theirs = (each.trial.cpu_wait_seconds if each else None for each in (this, that))
            label = "Waiting for a CPU in that run"
            yield TimeRow(group="model", label=label, works=theirs, fails=ours)
