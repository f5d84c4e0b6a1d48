"""Time one piece of work, and how long the process's threads waited for a CPU meanwhile."""

import contextlib
import glob
import time
from typing import Dict, NamedTuple, Optional

Timing = NamedTuple("Timing", [("seconds", float), ("cpu_wait_seconds", Optional[float])])


class Stopwatch:
    def __init__(self) -> None:
        self._waited = _waited_by_thread()
        self._began = time.perf_counter()

    def read(self) -> Timing:
        seconds = time.perf_counter() - self._began
        waits = [now - self._waited.get(thread, 0) for thread, now in _waited_by_thread().items()]
        return Timing(seconds, sum(waits) / 1e9 if waits else None)


def _waited_by_thread() -> Dict[str, int]:
    """In nanoseconds. It is empty where the kernel does not count them."""
    waited = {}
    for path in glob.glob("/proc/self/task/*/schedstat"):
        with contextlib.suppress(OSError, ValueError), open(path) as file:
            ran, wait, _ = map(int, file.read().split())
            # A kernel whose count is switched off writes zeros.
            if ran:
                waited[path] = wait
    return waited
