from tests.support.findings import outline
from tests.support.timings import took


def shared(machine):
    return took(machine, 9, processor=3, cpu_wait_seconds=6, other_work_seconds=69)


def test_a_run_that_waited_is_only_a_suspect(machine, works, snapshot):
    diagnosis = shared(machine).diff(took(works, 3))
    assert outline(diagnosis) == [("busy-machine", "possible")]
    snapshot(diagnosis)


def test_a_variable_is_not_blamed_for_the_load(machine, works):
    diagnosis = (
        shared(machine.has("torch==2.4.0"))
        .set(ONEDNN_MAX_CPU_ISA="SSE41")
        .diff(took(works.has("torch==2.4.0"), 3))
    )
    assert outline(diagnosis)[0] == ("busy-machine", "possible") and diagnosis.verdict == "suspects"


def test_more_work_under_the_same_load_is_not_the_load(machine, works):
    took(works, 3, processor=1, cpu_wait_seconds=2, other_work_seconds=23)
    assert outline(shared(machine).diff(works)) == [("slower", "possible")]


def test_a_load_that_was_not_recorded_is_not_zero(machine, works):
    [finding] = shared(machine).diff(works.facts(run={"duration": 3})).findings
    assert finding.code == "busy-machine" and "faster run" not in finding.explanation
