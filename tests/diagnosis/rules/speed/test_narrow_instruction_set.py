import pytest

from tests.support.findings import outline
from tests.support.timings import place, took

CODE = "narrow-instruction-set"


@pytest.fixture
def works(works):
    return took(works.has("openvino==2024.6.0"), 2, place("generated", 2, 256))


@pytest.fixture
def machine(machine):
    return took(machine.has("openvino==2024.6.0"), 6, place("generated", 6, 128))


def test_a_variable_holds_it_back(machine, works, snapshot):
    diagnosis = machine.set(ONEDNN_MAX_CPU_ISA="SSE41").diff(works)
    assert outline(diagnosis) == [(CODE, "likely")]
    snapshot(diagnosis)
    assert outline(machine.never_ran().check()) == [(CODE, "possible")]


@pytest.mark.parametrize("share", [place("generated", 6, 256), place("script", 6)])
def test_the_variable_is_a_suspect_if_the_samples_do_not_fit(machine, works, share):
    took(machine, 6, share).set(ONEDNN_MAX_CPU_ISA="SSE41")
    assert outline(machine.diff(works)) == [(CODE, "possible"), ("slower", "possible")]


def test_a_cap_at_what_the_cpu_has_is_silent(machine, works):
    took(machine, 6, place("generated", 6, 256)).set(ONEDNN_MAX_CPU_ISA="AVX2")
    assert CODE not in dict(outline(machine.diff(works)) + outline(machine.check()))


def test_a_cpu_without_the_instructions(machine, works):
    first = machine.on("Westmere").diff(works).findings[0]
    assert (first.code, first.confidence) == (CODE, "likely") and "no AVX2" in first.title


def test_narrower_samples_on_equal_machines_are_only_a_suspect(machine, works):
    assert outline(machine.diff(works))[0] == (CODE, "possible")
