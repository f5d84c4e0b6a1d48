from tests.support.findings import outline
from tests.support.timings import took


def crowded(machine, **fields):
    pool = {"threads": 64, "ready_threads": 40, "thread_pool": "libgomp.so.1", "usable_cpus": 2}
    return took(machine, 9, processor=18, cpu_wait_seconds=340, **pool | fields)


def test_many_threads_on_few_cpus(machine, works, snapshot):
    took(works, 2, processor=4, threads=2, ready_threads=2, usable_cpus=2)
    diagnosis = crowded(machine).set(OMP_NUM_THREADS="64").diff(works)
    assert outline(diagnosis) == [("too-many-threads", "likely")]
    snapshot(diagnosis)
    assert outline(machine.check()) == [("too-many-threads", "possible")]


def test_the_same_threads_on_both_sides_are_not_the_cause(machine, works):
    took(works, 2, processor=4, threads=64, ready_threads=5, usable_cpus=2)
    assert outline(crowded(machine).diff(works)) == [("slower", "possible")]


def test_workers_without_a_pool_are_healthy(machine):
    assert outline(crowded(machine, thread_pool=None).check()) == []


def test_the_variable_alone_is_named_unless_the_command_failed(machine):
    machine.facts(limits={"usable_cpus": 4}).set(OMP_NUM_THREADS="8").never_ran()
    assert outline(machine.check()) == []
    assert outline(machine.set(OMP_NUM_THREADS="64").check()) == [("too-many-threads", "possible")]
    diagnosis = machine.raises("KeyError: 0").check()
    assert "too-many-threads" not in [f.code for f in diagnosis.findings + diagnosis.other_faults]


def test_workers_without_a_pool_are_never_likely(machine, works):
    took(works, 2, processor=4, threads=2, ready_threads=2, usable_cpus=2)
    assert crowded(machine, thread_pool=None).diff(works).verdict == "suspects"
