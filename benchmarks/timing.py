"""What a command costs."""

import contextlib
import os
import subprocess
import time
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    elapsed: float
    processor: float
    """Seconds, its children's included."""
    peak: int
    """Bytes resident in its largest process."""


def measured(command, variables=None):
    began = time.perf_counter()
    usage = _finish(_start(command, variables))
    processor = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - began, processor, 1024 * usage.ru_maxrss)


def peak_of_family(command, variables=None):
    """The most bytes that a command and its children held at once, shared pages counted once.

    It is sampled, so it is never given as less than the kernel's own figure for one process.
    """
    child = _start(command, variables)
    top, peak = psutil.Process(child.pid), 0
    while top.status() != psutil.STATUS_ZOMBIE:
        held = 0
        for process in [top, *top.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                held += process.memory_full_info().pss
        peak = max(peak, held)
        time.sleep(0.005)
    return max(peak, 1024 * _finish(child).ru_maxrss)


def _start(command, variables):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(command, env=variables, **quiet)


def _finish(child):
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    # 1 is a diagnosis with a finding.
    if child.returncode not in (0, 1):
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return usage
