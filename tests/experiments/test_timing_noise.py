"""The proof of a speed-up, on simulated commands."""

import functools
import math
import random

import pytest

from envprobe.experiments.timing_noise import ROUNDS, confirm_faster


@functools.cache
def orders(fast, slow, allowed):
    """The orders of the times with at most so many inversions, by whose time is the longest."""
    if allowed < 0 or not (fast and slow):
        return int(allowed >= 0)
    return orders(fast, slow - 1, allowed) + orders(fast - 1, slow, allowed - slow)


def test_the_stated_chance_of_a_false_confirmation():
    counts = [(orders(n, n, allowed), math.comb(2 * n, n)) for n, allowed in ROUNDS]
    assert counts == [(1, 3432), (1160, 2704156)]
    assert sum(few / every for few, every in counts) < 0.00075


NOISE = {
    "independent": lambda rng, run, start: rng.lognormvariate(0, 0.5),
    "every other run": lambda rng, run, start: (0.5, 2)[(run + start) % 2] + rng.random() / 10,
    "a load that ends": lambda rng, run, start: (2 if run < start else 0.5) + rng.random() / 10,
    "warming up": lambda rng, run, start: 2 * 0.9**run,
}


def confirmed(noise, seed, factor=1, limit=1):
    rng = random.Random(seed)
    runs, start = iter(range(100)), rng.randrange(14)

    def seconds(slowdown):
        return slowdown * noise(rng, next(runs), start)

    return confirm_faster(lambda: seconds(1), lambda: seconds(factor), limit, rng.shuffle)


@pytest.mark.parametrize("name", NOISE)
def test_noise_confirms_nothing(name):
    """At the stated bound, 4,000 searches would give 3, and over 9 about once in 1,000 tests."""
    assert sum(bool(confirmed(NOISE[name], seed)) for seed in range(4000)) <= 9


def test_a_real_slowdown_is_confirmed_on_a_busy_machine():
    def busy(rng, run, start):
        return rng.uniform(1, 1.3) * (3 if rng.random() < 0.1 else 1)

    assert sum(bool(confirmed(busy, seed, 2, 1.7)) for seed in range(1000)) >= 800


def test_the_change_has_to_matter_and_to_cross_the_limit():
    def quiet(rng, run, start):
        return rng.uniform(1, 1.01)

    timings = confirmed(quiet, 0, 2, 1.5)
    assert len(timings.fast) == len(timings.slow) == 7 and round(timings.ratio) == 2
    assert not any(confirmed(quiet, 0, *case) for case in ((1.05, 1.03), (2, 0.9), (2, 3)))
    assert confirm_faster(lambda: None, lambda: 2, 1) is None
