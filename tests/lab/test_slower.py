"""Real jobs that succeed on both sides, and take longer on one."""

import contextlib
import os
import subprocess

import pytest

import envprobe

from . import product
from .slow_pairs import NUMPY, PAIRS, job, without_perf

pytestmark = [pytest.mark.lab, pytest.mark.slow]

TRIES = 3
EQUAL_PAIRS = 40


@contextlib.contextmanager
def other_work():
    """Each has its own session, since Linux may share the CPUs between sessions."""
    spin = ["sh", "-c", "while kill -0 $PPID; do :; done"]
    others = [subprocess.Popen(spin, start_new_session=True) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for each in others:
            each.kill()
            each.wait()


def recorded(side, folder, name, *options):
    path = folder / f"{name}.json"
    path.unlink(missing_ok=True)
    outcome = side.at(folder / name).envprobe("run", "-o", path, *options, "--", *side.workload)
    assert outcome.returncode == 0, product.transcript(outcome)
    return path


def proved_slower(sides, tmp_path):
    """The two reports. Other work on the machine can hide a slowdown, so it may take more tries."""
    for _ in range(TRIES):
        paths = [recorded(side, tmp_path, f"side{n}") for n, side in enumerate(sides)]
        fast, slow = (envprobe.load(path).run for path in paths)
        if slow.duration >= max(1.5 * fast.duration, fast.duration + 0.5):
            return paths
    if (fast.timing.cpu_wait_seconds or 0) > fast.timing.processor_seconds / 4:
        pytest.skip("other work on this machine holds the faster side back too")
    pytest.fail(f"the second side is not slower: {slow.duration} s, {fast.duration} s")


@pytest.mark.parametrize("name", PAIRS)
def test_the_first_finding_names_the_mechanism(name, tmp_path):
    pair = PAIRS[name]
    paths = proved_slower(pair.sides(), tmp_path)
    for diagnosis in (product.diagnose("diff", *paths), product.diff_of_pastes(*paths)):
        first, found = diagnosis["findings"][0], product.headlines(diagnosis["findings"])
        assert (first["code"], first["confidence"]) == (pair.code, pair.confidence), found
        assert pair.words in first["title"] and diagnosis["speed"]["slower"], found
    assert not product.alarms(product.diagnose("check", paths[0]))


@pytest.mark.parametrize("name", ["capped-isa", "yaml-without-libyaml", "reference-blas"])
def test_it_does_so_without_perf_events(name, tmp_path):
    paths = proved_slower([without_perf(side) for side in PAIRS[name].sides()], tmp_path)
    assert envprobe.load(paths[1]).run.timing.sampler == "proc"
    assert product.diagnose("diff", *paths)["findings"][0]["code"] == PAIRS[name].code


def test_equal_runs_on_a_busy_machine_raise_no_alarm(tmp_path):
    """Every second run shares the machine with one more program for each CPU."""
    sides = [
        job("messages", "protobuf==5.28.3"),
        job("settings", "pyyaml==6.0.2"),
        job("products", NUMPY),
        job("records"),
        job("first_answer", "sympy==1.13.3"),
    ]
    slower = 0
    for number in range(EQUAL_PAIRS):
        side = sides[number % len(sides)]
        paths = [recorded(side, tmp_path, "first", "--no-probe")]
        with other_work():
            paths.append(recorded(side, tmp_path, "second", "--no-probe"))
        for order in (1, -1):
            diagnosis = envprobe.diff(*map(envprobe.load, paths[::order]))
            assert diagnosis.verdict != "explained", diagnosis.findings[0]
            slower += diagnosis.speed.slower
    print(f"{slower} of {EQUAL_PAIRS} pairs had a clearly slower run")
