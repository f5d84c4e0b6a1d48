from tests.support.findings import outline
from tests.support.timings import OPENBLAS, library, place, took


def test_a_variable_that_fits_the_extra_time(machine, works, snapshot):
    took(works.has("numba==0.60.0"), 2, place("generated", 2))
    took(machine.has("numba==0.60.0"), 30, place("script", 30))
    assert outline(machine.set(NUMBA_DISABLE_JIT="0").check()) == []
    diagnosis = machine.set(NUMBA_DISABLE_JIT="1").diff(works)
    assert outline(diagnosis) == [("slow-variable", "likely")]
    snapshot(diagnosis)
    assert outline(machine.check()) == [("slow-variable", "possible")]


def test_extra_time_elsewhere_leaves_it_a_suspect(machine, works):
    took(works, 2, library(OPENBLAS, 2))
    took(machine, 9, library(OPENBLAS, 9)).set(PYTHONTRACEMALLOC="1")
    assert outline(machine.diff(works)) == [("slow-variable", "possible"), ("slower", "possible")]


def test_a_variable_that_nothing_read_is_silent(machine, works):
    took(machine, 9, place("script", 9)).set(NUMBA_DISABLE_JIT="1", CUDA_LAUNCH_BLOCKING="1")
    assert "slow-variable" not in dict(outline(machine.diff(took(works, 2, place("script", 2)))))


def test_waiting_for_each_kernel(machine, works):
    driver = ["/usr/lib/libcuda.so.550.54"]
    took(machine, 9, processor=2, loaded=driver).set(CUDA_LAUNCH_BLOCKING="1")
    assert outline(machine.diff(took(works, 2, loaded=driver))) == [("slow-variable", "likely")]
