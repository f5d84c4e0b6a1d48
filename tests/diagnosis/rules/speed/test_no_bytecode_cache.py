from tests.support.findings import outline
from tests.support.timings import place, took


def test_it_is_likely_only_if_every_run_compiles(machine, works, snapshot):
    took(works.has("sympy==1.13.3"), 1, place("imports", 1))
    took(machine.has("sympy==1.13.3"), 4, place("imports", 4), compile_seconds=2.7)
    assert outline(machine.diff(works))[0] == ("no-bytecode-cache", "possible")
    assert outline(machine.check()) == [("no-bytecode-cache", "possible")]
    diagnosis = machine.set(PYTHONDONTWRITEBYTECODE="1").diff(works)
    assert outline(diagnosis) == [("no-bytecode-cache", "likely")]
    snapshot(diagnosis)


def test_compiling_on_both_sides_is_not_the_cause(machine, works):
    took(machine, 9, compile_seconds=6).set(PYTHONDONTWRITEBYTECODE="1")
    took(works, 3, compile_seconds=2).set(PYTHONDONTWRITEBYTECODE="1")
    assert outline(machine.diff(works)) == [("slower", "possible")]
