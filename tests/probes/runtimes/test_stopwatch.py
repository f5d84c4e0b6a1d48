import pytest

from envprobe.probes.runtimes.stopwatch import time_lost


@pytest.mark.parametrize(
    ("computed", "waited", "lost"),
    [
        pytest.param(2, 0, 0, id="idle"),
        pytest.param(0, 0, 0, id="asleep"),
        pytest.param(2, 14, 0, id="16 threads wait only for each other"),
        pytest.param(0.25, 0.75, 0.75, id="one thread on a busy machine"),
        pytest.param(0.5, 1.5, 0.75, id="two threads on a busy machine"),
        pytest.param(1, 15, 0.5, id="16 threads get half of the machine"),
        pytest.param(0.01, 0.05, 0.05, id="a GPU does the work"),
    ],
)
def test_the_time_lost_in_one_second_on_two_cpus(computed, waited, lost):
    assert time_lost(1, computed, waited, 2) == pytest.approx(lost)
