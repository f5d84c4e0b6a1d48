"""Repeat a timed command often enough to trust that a change makes it faster.

The runs with and without the change are shuffled together. If the change has no effect, every
order of their times is then as likely as any other, whatever else the machine is doing and however
its load drifts. This is the exact Mann-Whitney test. The chance that a round passes is the share of
orders with so few inversions: 1 of 3,432 for the first round, and 1,160 of 2,704,156 for the
second. Together that is under 0.075%.
"""

import random
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

ROUNDS = ((7, 0), (12, 17))
"""Runs on each side, and how many pairs of one run from each side may be the wrong way round. The
second round is for a noisy machine, and starts afresh."""
_LEAST_RATIO = 1.1
_RANDOM = random.SystemRandom()


class Timings(NamedTuple):
    fast: list[float]
    slow: list[float]

    @property
    def ratio(self) -> float:
        return median(self.slow) / max(median(self.fast), 0.001)


def confirm_faster(
    time_with: Callable[[], float | None],
    time_without: Callable[[], float | None],
    limit: float,
    shuffle: Callable[[list[bool]], None] = _RANDOM.shuffle,
) -> Timings | None:
    """The times, if the change brings the median under the limit. A run that fails gives None."""
    for runs, allowed in ROUNDS:
        order = [True, False] * runs
        shuffle(order)
        times = Timings([], [])
        for has_change in order:
            seconds = time_with() if has_change else time_without()
            if seconds is None:
                return None
            (times.fast if has_change else times.slow).append(seconds)
            if sum(fast >= slow for fast in times.fast for slow in times.slow) > allowed:
                break
        else:
            if median(times.fast) <= limit < median(times.slow) and times.ratio >= _LEAST_RATIO:
                return times
    return None
