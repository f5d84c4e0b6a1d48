"""What else the machine's CPUs did during a run, and how fast they ran."""

import os
from collections.abc import Collection

from envprobe.tracing.process import proc

CPUS = "/sys/devices/system/cpu"


class MachineLoad:
    def __init__(self) -> None:
        self._before = _cpu_times()
        self._readings = self._kilohertz = self._top_kilohertz = 0
        self._thermal_before: dict[int, int | None] = {}

    def note_clock(self, cpu: int) -> None:
        """Call it while the command keeps this CPU busy, since an idle CPU slows down."""
        now = _number(cpu, "cpufreq/scaling_cur_freq")
        if now and (top := _number(cpu, "cpufreq/cpuinfo_max_freq")):
            self._readings += 1
            self._kilohertz += now
            self._top_kilohertz += top
        if cpu not in self._thermal_before:
            self._thermal_before[cpu] = _thermal_events(cpu)

    def fields(self, cpus: Collection[int], own_seconds: float) -> dict[str, object]:
        """The fields of `Timing`, for a command that used so much time on these CPUs."""
        found: dict[str, object] = {}
        after = _cpu_times()
        pairs = [(self._before[n], after[n]) for n in cpus if n in after and n in self._before]
        busy, stolen = (sum(new[at] - old[at] for old, new in pairs) for at in (0, 1))
        # gVisor shows only zeros.
        if busy:
            found["other_work_seconds"] = round(max(0.0, busy - own_seconds), 2)
            found["stolen_seconds"] = round(stolen, 2)
        if self._readings:
            found["megahertz"] = self._kilohertz // self._readings // 1000
            found["top_megahertz"] = self._top_kilohertz // self._readings // 1000
        counts = ((old, _thermal_events(cpu)) for cpu, old in self._thermal_before.items())
        rises = [new - old for old, new in counts if old is not None and new is not None]
        return {**found, "thermal_events": max(rises, default=None)}


def _cpu_times() -> dict[int, tuple[float, float]]:
    """Busy and stolen seconds, from `cpu0 user nice system idle iowait irq softirq steal`."""
    tick, found = os.sysconf("SC_CLK_TCK"), {}
    for name, *words in map(bytes.split, filter(None, proc.read("/proc/stat").splitlines())):
        if name.startswith(b"cpu") and name[3:].isdigit() and len(words) >= 8:
            user, nice, system, _, _, irq, softirq, steal = map(int, words[:8])
            found[int(name[3:])] = ((user + nice + system + irq + softirq) / tick, steal / tick)
    return found


def _thermal_events(cpu: int) -> int | None:
    counts = [_number(cpu, f"thermal_throttle/{n}_throttle_count") for n in ("core", "package")]
    return None if counts == [None, None] else sum(filter(None, counts))


def _number(cpu: int, name: str) -> int | None:
    text = proc.read(f"{CPUS}/cpu{cpu}/{name}").strip()
    return int(text) if text.isdigit() else None
