from tests.support.findings import outline
from tests.support.timings import took


def test_fewer_usable_cpus(machine, works, snapshot):
    took(works, 3, processor=11, threads=4, ready_threads=3.8, usable_cpus=4)
    diagnosis = took(machine.on("Zen 3", online=4), 11, usable_cpus=1).diff(works)
    assert outline(diagnosis) == [("fewer-cpus", "likely")]
    snapshot(diagnosis)


def test_a_variable_that_allows_one_thread(machine, works):
    took(works, 3, processor=11, threads=4, ready_threads=3.8)
    [finding] = took(machine, 11).set(OMP_NUM_THREADS="1").diff(works).findings
    assert (finding.confidence, finding.remedies[0].steps[0].name) == ("likely", "OMP_NUM_THREADS")


def test_a_job_with_one_thread_does_not_miss_them(machine, works):
    assert outline(took(machine, 9, usable_cpus=1).diff(took(works, 3))) == [("slower", "possible")]


def test_half_the_cpus_do_not_explain_twenty_times_as_long(machine, works):
    took(works, 1, processor=2, ready_threads=2, usable_cpus=2)
    assert outline(took(machine, 20, usable_cpus=1).diff(works)) == [("slower", "possible")]
