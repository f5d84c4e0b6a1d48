"""Where the time of one run went."""

from dataclasses import dataclass
from functools import cached_property

from envprobe.diagnosis.rule import Evidence
from envprobe.diagnosis.wording import clipped, seconds
from envprobe.messages.process import file_name
from envprobe.report.document import Report
from envprobe.report.sections.timing import TimeShare, Timing

_PLACES = {
    "script": "the program's own Python code",
    "imports": "Python's start and imports",
    "generated": "code generated at run time",
    "kernel": "the kernel",
}


def place_key(share: TimeShare) -> tuple[str, str]:
    """The same for two builds of a library, whose names may hold a version or a hash."""
    name = stem(share.name) if share.kind == "library" else share.name
    return share.kind, name


def stem(path: str) -> str:
    return file_name(path).partition(".")[0].partition("-")[0]


@dataclass(frozen=True)
class TimeProfile:
    """`computing`, `waiting` and `idle` are parts of `duration`, and add up to it."""

    duration: float
    timing: Timing
    """Empty where only the duration was recorded."""

    @property
    def processor(self) -> float:
        return max(0.0, self.timing.processor_seconds or 0.0)

    @property
    def computing(self) -> float:
        return self.processor / self._threads

    @property
    def waiting(self) -> float:
        return (self.timing.cpu_wait_seconds or 0.0) / self._threads

    @property
    def idle(self) -> float:
        return max(0.0, self.duration - self.computing - self.waiting)

    @property
    def _threads(self) -> float:
        return max(1.0, (self.processor + (self.timing.cpu_wait_seconds or 0.0)) / self.duration)

    @property
    def paging(self) -> float:
        """At most this much of `duration` went to paging: waits for the disk, and system time,
        which is all that swap costs if it is compressed in memory."""
        share = (self.timing.system_seconds or 0.0) / self.processor if self.processor else 0.0
        return (self.timing.disk_wait_seconds or 0.0) + share * (self.computing + self.waiting)

    @property
    def parallelism(self) -> float | None:
        """How many CPUs its steady work would keep busy if it had them to itself."""
        ready, cpus = self.timing.ready_threads, self.timing.usable_cpus
        return max(1.0, min(ready, cpus)) if ready and cpus else None

    @property
    def others_share(self) -> float:
        """The share of its CPUs' time that went to other programs and virtual machines."""
        timing = self.timing
        others = (timing.other_work_seconds or 0.0) + (timing.stolen_seconds or 0.0)
        return min(1.0, others / self.duration / (timing.usable_cpus or 1))

    @cached_property
    def shares(self) -> dict[tuple[str, str], TimeShare]:
        """The largest first."""
        found: dict[tuple[str, str], TimeShare] = {}
        for share in self.timing.shares:
            if same := found.get(place_key(share)):
                share = same.model_copy(update={"seconds": same.seconds + share.seconds})
            found[place_key(share)] = share
        return found

    def seconds_in(self, share: TimeShare) -> float:
        own = self.shares.get(place_key(share))
        return own.seconds if own else 0.0

    def is_large(self, share: TimeShare) -> bool:
        return share.seconds >= max(0.25, self.processor / 4, self.idle / 4)

    def label(self, share: TimeShare) -> str:
        name, is_exact = clipped(share.name, 60), self.timing.sampler == "perf"
        if share.kind == "library":
            return name
        label = f"the Python code of {name}" if share.kind == "package" else _PLACES[share.kind]
        calls = share.kind in ("package", "script") and not is_exact
        return label + " and what it calls" * calls

    def evidence(self, share: TimeShare) -> Evidence:
        text = f"{seconds(share.seconds)} of processor time in {self.label(share)}"
        return Evidence(text, "run.timing.shares")


def time_profile(report: Report) -> TimeProfile | None:
    """None unless a command ran to its end."""
    run = report.run
    if run.outcome != "ok" or not run.duration or not 0 < run.duration < 1e9:
        return None
    return TimeProfile(run.duration, run.timing or Timing())
