"""Real jobs that succeed on both sides, and take longer on one."""

import os
from dataclasses import replace

import pytest

import envprobe

from . import product
from .slow_pairs import NUMPY, PAIRS, job

pytestmark = [pytest.mark.lab, pytest.mark.slow]

TRIES = 3
EQUAL_PAIRS = 40


def recorded(side, folder, name):
    path = folder / f"{name}.json"
    outcome = product.watch(side.at(folder / name), path)
    assert outcome.returncode == 0, product.transcript(outcome)
    return path


@pytest.mark.parametrize("name", PAIRS)
def test_the_first_finding_names_the_mechanism(name, tmp_path):
    pair = PAIRS[name]
    for _ in range(TRIES):
        paths = [recorded(side, tmp_path, f"side{n}") for n, side in enumerate(pair.sides())]
        fast, slow = (envprobe.load(path).run for path in paths)
        if slow.duration >= max(1.5 * fast.duration, fast.duration + 0.5):
            break
    else:
        if fast.timing.cpu_wait_seconds > fast.timing.processor_seconds / 4:
            pytest.skip("other work on this machine holds the faster side back too")
        pytest.fail(f"the second side is not slower: {slow.duration} s, {fast.duration} s")
    for diagnosis in (product.diagnose("diff", *paths), product.diff_of_pastes(*paths)):
        first, found = diagnosis["findings"][0], product.headlines(diagnosis["findings"])
        assert (first["code"], first["confidence"]) == (pair.code, pair.confidence), found
        assert pair.words in first["title"] and diagnosis["speed"]["slower"], found
    assert not product.alarms(product.diagnose("check", paths[0]))


def test_equal_runs_on_a_busy_machine_raise_no_alarm(tmp_path):
    """Every second run shares the machine with two more programs for each CPU."""
    sides = [
        job("messages", "protobuf==5.28.3"),
        job("settings", "pyyaml==6.0.2"),
        job("products", NUMPY),
        job("records"),
        job("first_answer", "sympy==1.13.3"),
    ]
    spin = 'sh -c "while :; do :; done" & others="$others $!"; '
    busy = spin * 2 * len(os.sched_getaffinity(0)) + '"$@"; status=$?; kill $others; exit $status'
    slower = 0
    for number in range(EQUAL_PAIRS):
        side = sides[number % len(sides)]
        crowded = replace(side, wrapper=("sh", "-c", busy, "sh"))
        paths = [recorded(side, tmp_path, "first"), recorded(crowded, tmp_path, "second")]
        for order in (1, -1):
            diagnosis = envprobe.diff(*map(envprobe.load, paths[::order]))
            assert diagnosis.verdict != "explained", diagnosis.findings[0]
            slower += diagnosis.speed.slower
    print(f"{slower} of {EQUAL_PAIRS} pairs had a clearly slower run")
