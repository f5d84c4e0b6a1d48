"""The limits under which a process really ran, and how often its control groups enforced them.

A wrapper can set limits, or make a group and remove it afterwards, so both are read during the run.
"""

import re
from dataclasses import dataclass, field, replace

from envprobe.collectors.machine.limits import collect_limits
from envprobe.collectors.target.target import Target
from envprobe.probes.cgroups import hierarchies
from envprobe.probes.process_view import TEMP_VARIABLES
from envprobe.report.sections.limits import Limits
from envprobe.tracing.process import proc
from envprobe.tracing.process.programs import Program

_OOM = re.compile(rb"^oom_kill (\d+)", re.MULTILINE)
_REFUSED = re.compile(rb"^max (\d+)", re.MULTILINE)
_PERIODS = re.compile(rb"^nr_periods (\d+)", re.MULTILINE)
_THROTTLED = re.compile(rb"^nr_throttled (\d+)", re.MULTILINE)
_FILTER = "2"
_FREE_SPACE = ("shm_available", "temp_available")


@dataclass
class Counter:
    path: str
    pattern: re.Pattern[bytes]
    first: int | None = None
    last: int | None = None

    def read(self) -> bool:
        if match := self.pattern.search(proc.read(self.path)):
            self.last = int(match[1])
            self.first = self.last if self.first is None else self.first
        return match is not None

    @property
    def rise(self) -> int:
        return (self.last or 0) - (self.first or 0)


@dataclass
class ProcessLimits:
    changes: dict[str, object] = field(default_factory=dict)
    """The fields of `Limits` in which it differs from envprobe's own process."""
    oom_kills: Counter | None = None
    refused_forks: list[Counter] = field(default_factory=list)
    throttling: list[tuple[Counter, Counter]] = field(default_factory=list)
    """For each control group above it: the CPU quota's periods, and those in which it ran out."""
    other_mounts: bool = False
    filtered: bool = False
    """Whether it runs under a seccomp filter, which a wrapper may have installed."""


class LimitTracker:
    def __init__(self, target: Target, own_pid: int) -> None:
        self._target = target
        self._own_pid = own_pid
        self._own_key = self._key(own_pid, dict(target.environ))
        self._known: dict[tuple[str | None, ...], ProcessLimits] = {}
        self._counters: dict[tuple[str, re.Pattern[bytes]], Counter] = {}
        self.own = self._known[self._own_key] = self._groups(own_pid)

    def of(self, pid: int, program: Program) -> ProcessLimits:
        key = self._key(pid, dict(program.environ))
        if not key[0]:
            return self.own
        if key not in self._known:
            ours = self._limits(replace(self._target, pid=self._own_pid))
            theirs = self._limits(replace(self._target, pid=pid, environ=program.environ))
            changes = {
                name: value
                for name, value in theirs
                if value != getattr(ours, name) and name not in (*_FREE_SPACE, "status", "gaps")
            }
            if "shm_size" in changes:
                changes["shm_available"] = theirs.shm_available
            other_mounts = key[1] != self._own_key[1]
            found = replace(self._groups(pid), changes=changes, other_mounts=other_mounts)
            self._known[key] = replace(found, filtered=key[2] == _FILTER)
        return self._known[key]

    def count(self) -> None:
        for counter in self._counters.values():
            counter.read()

    @staticmethod
    def _limits(target: Target) -> Limits:
        return collect_limits(target, None)

    @staticmethod
    def _key(pid: int, environ: dict[str, str]) -> tuple[str | None, ...]:
        status = proc.status(pid)
        return (
            proc.text(pid, "limits"),
            proc.link(pid, "ns/mnt"),
            status.get("Seccomp"),
            proc.text(pid, "cgroup"),
            status.get("Cpus_allowed_list"),
            *map(environ.get, TEMP_VARIABLES),
        )

    def _groups(self, pid: int) -> ProcessLimits:
        found = hierarchies(proc.text(pid, "cgroup"), proc.text(self._own_pid, "mountinfo"))
        memory, pids = found.get("memory"), found.get("pids")
        name = "memory.events" if memory and memory.version == 2 else "memory.oom_control"
        # The root group of version 2 has no such file, so the machine's total is used there.
        files = (
            [*(f"{folder}/{name}" for folder in memory.folders), "/proc/vmstat"] if memory else []
        )
        oom = next(filter(None, (self._counter(path, _OOM) for path in files)), None)
        events = [f"{folder}/pids.events" for folder in pids.folders] if pids else []
        refused = [counter for path in events if (counter := self._counter(path, _REFUSED))]
        stats = (
            [f"{folder}/cpu.stat" for folder in cpu.folders] if (cpu := found.get("cpu")) else []
        )
        pairs = ((self._counter(path, _PERIODS), self._counter(path, _THROTTLED)) for path in stats)
        throttling = [(periods, throttled) for periods, throttled in pairs if periods and throttled]
        return ProcessLimits(oom_kills=oom, refused_forks=refused[:1], throttling=throttling)

    def _counter(self, path: str, pattern: re.Pattern[bytes]) -> Counter | None:
        if (path, pattern) not in self._counters and (counter := Counter(path, pattern)).read():
            self._counters[path, pattern] = counter
        return self._counters.get((path, pattern))
