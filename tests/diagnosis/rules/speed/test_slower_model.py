from tests.support.findings import outline
from tests.support.machine import gave
from tests.support.runtimes import trial, tries


def test_a_trial_that_takes_much_longer(machine, works, snapshot):
    tries(works, trial(gave(), seconds=0.012))
    diagnosis = tries(machine, trial(gave(), seconds=0.09)).diff(works)
    assert outline(diagnosis) == [("slower-model", "possible")]
    assert [(row.works, row.fails) for row in diagnosis.speed.rows] == [(0.012, 0.09)]
    snapshot(diagnosis)


def test_tiny_times_and_other_inputs_are_silent(machine, works):
    tries(works, trial(gave(), seconds=0.0001))
    assert outline(tries(machine, trial(gave(), seconds=0.0009)).diff(works)) == []
    assert tries(machine, trial(gave(), seconds=1, inputs_digest="b")).diff(works).speed is None


def test_waiting_for_a_cpu_is_shown_and_is_not_blamed_on_the_runtime(machine, works):
    tries(works, trial(gave(), seconds=0.006, cpu_wait_seconds=0))
    diagnosis = tries(machine, trial(gave(), seconds=0.04, cpu_wait_seconds=0.033)).diff(works)
    assert outline(diagnosis) == []
    assert [(row.works, row.fails) for row in diagnosis.speed.rows] == [(0.006, 0.04), (0, 0.033)]
    assert any("slower-model: cannot tell without a timing" in line for line in diagnosis.unknowns)


def test_a_wait_on_the_working_machine_is_shown_too(machine, works):
    tries(works, trial(gave(), seconds=0.04, cpu_wait_seconds=0.033))
    diagnosis = tries(machine, trial(gave(), seconds=0.02, cpu_wait_seconds=0)).diff(works)
    assert [(row.works, row.fails) for row in diagnosis.speed.rows] == [(0.04, 0.02), (0.033, 0)]


def test_a_model_that_is_slower_apart_from_the_wait(machine, works):
    tries(works, trial(gave(), seconds=0.006))
    diagnosis = tries(machine, trial(gave(), seconds=0.1, cpu_wait_seconds=0.033)).diff(works)
    assert outline(diagnosis) == [("slower-model", "possible")]
    assert "About 33 ms" in diagnosis.findings[0].explanation
    assert diagnosis.speed.rows[1].works is None
