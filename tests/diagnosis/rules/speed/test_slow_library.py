import pytest

from tests.support.findings import outline
from tests.support.machine import SITE, whole
from tests.support.timings import OPENBLAS, library, place, took

REFERENCE = "/usr/lib/x86_64-linux-gnu/blas/libblas.so.3.11.0"


def test_the_reference_blas(machine, works, snapshot):
    diagnosis = took(machine, 20, library(REFERENCE, 19)).diff(took(works, 1, library(OPENBLAS, 1)))
    assert outline(diagnosis) == [("slow-library", "likely")]
    snapshot(diagnosis)
    assert outline(machine.check()) == [("slow-library", "possible")]


def test_openblas_under_the_same_name_is_silent(machine):
    took(machine, 20, library("/usr/lib/x86_64-linux-gnu/openblas-pthread/libblas.so.3", 19))
    assert outline(machine.check()) == []


@pytest.mark.parametrize(("in_pool", "confidence"), [(0.8, "likely"), (0.01, "possible")])
def test_without_perf_events_the_fast_run_must_have_used_blas(machine, works, in_pool, confidence):
    took(works, 1, library(OPENBLAS, in_pool), sampler="proc")
    took(machine, 20, place("script", 19), loaded=[REFERENCE], sampler="proc")
    assert outline(machine.diff(works))[0] == ("slow-library", confidence)


def test_numpy_without_any_blas(machine, works):
    took(machine, 20, library(f"{SITE}/numpy/core/_multiarray_umath.so", 19))
    [finding] = machine.diff(took(works, 1, library(OPENBLAS, 1))).findings
    assert (finding.title, finding.confidence) == ("No optimised BLAS is loaded", "likely")


def test_another_build_is_a_suspect(machine, works):
    for side, seconds, build in ((works, 1, "aa"), (machine, 9, "bb")):
        files = whole([{"path": "/opt/libsearch.so", "build_id": build}])
        took(side, seconds, library("/opt/libsearch.so", seconds)).facts(libraries={"files": files})
    assert outline(machine.diff(works)) == [("slow-library", "possible"), ("slower", "possible")]
