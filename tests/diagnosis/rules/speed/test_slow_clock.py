from tests.support.findings import outline
from tests.support.timings import took


def test_a_hot_cpu(machine, works, snapshot):
    took(works, 3, megahertz=3900, top_megahertz=4200)
    diagnosis = took(machine, 9, megahertz=1200, top_megahertz=4200, thermal_events=40).diff(works)
    assert outline(diagnosis) == [("slow-clock", "likely")]
    snapshot(diagnosis)
    assert outline(machine.check()) == [("slow-clock", "possible")]


def test_a_server_under_load_is_healthy(machine):
    assert outline(took(machine, 9, megahertz=2400, top_megahertz=3700).check()) == []


def test_the_same_low_clock_on_both_sides_is_not_the_cause(machine, works):
    took(works, 3, megahertz=1200, top_megahertz=4200)
    took(machine, 9, megahertz=1150, top_megahertz=4200)
    assert outline(machine.diff(works)) == [("slower", "possible")]


def test_a_limit_is_named_without_a_run(machine):
    assert outline(machine.on("Zen 3", clock_limit_percent=100).never_ran().check()) == []
    diagnosis = machine.on("Zen 3", clock_limit_percent=25).check()
    assert outline(diagnosis) == [("slow-clock", "possible")]


def test_a_mostly_idle_program_may_have_a_low_clock(machine):
    assert outline(took(machine, 600, processor=9, megahertz=900, top_megahertz=4200).check()) == []
