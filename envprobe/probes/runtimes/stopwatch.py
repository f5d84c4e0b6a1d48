"""Time one piece of work, and estimate how much of that time was lost waiting for a CPU."""

import contextlib
import glob
import os
import time
from typing import Dict, NamedTuple, Optional, Set

Timing = NamedTuple("Timing", [("seconds", float), ("cpu_wait_seconds", Optional[float])])
_Thread = NamedTuple("_Thread", [("waited", float), ("cpus", Set[int])])


class Stopwatch:
    def __init__(self) -> None:
        self._before = {name: thread.waited for name, thread in _threads().items()}
        self._computed = time.process_time()
        self._began = time.perf_counter()

    def read(self) -> Timing:
        seconds = time.perf_counter() - self._began
        computed = time.process_time() - self._computed
        threads = _threads()
        if not threads:
            return Timing(seconds, None)
        waited = sum(each.waited - self._before.get(name, 0) for name, each in threads.items())
        cpus = len({cpu for each in threads.values() for cpu in each.cpus})
        return Timing(seconds, time_lost(seconds, computed, waited, cpus))


def time_lost(seconds: float, computed: float, waited: float, cpus: int) -> float:
    """The part of `seconds` that would be saved if the process had its CPUs to itself.

    `computed` and `waited` are sums over its threads. Threads that outnumber the CPUs wait for
    each other even on an idle machine, so that wait is not counted.
    """
    wanted = min(computed + waited, cpus * seconds)
    return min(waited, seconds * (1 - computed / wanted)) if wanted > computed else 0.0


def _threads() -> Dict[int, _Thread]:
    """It is empty where the kernel does not count waits."""
    threads = {}
    for path in glob.glob("/proc/self/task/*/schedstat"):
        with contextlib.suppress(OSError, ValueError), open(path) as file:
            ran, waited, _ = map(int, file.read().split())
            # A kernel whose count is switched off writes zeros.
            if ran:
                thread = int(path.split("/")[-2])
                threads[thread] = _Thread(waited / 1e9, os.sched_getaffinity(thread))
    return threads
