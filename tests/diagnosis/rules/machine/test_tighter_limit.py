import pytest

from envprobe.diagnosis.views.limits import MIB
from tests.support.findings import accused, alarms, outline
from tests.support.machine import GIB, broke
from tests.support.suspects import check_harmless, check_suspect
from tests.support.timings import took

ROOMY = {"cpu_quota": "unlimited", "cpuset_cpus": 8, "usable_cpus": 8, "temp_available": 9 * GIB}
ROOMY |= {
    "temp_executable": True,
    "rlimits": {"as": "unlimited", "nofile": 65536, "stack": 8 * MIB},
}
PINNING = "RuntimeError: pthread_setaffinity_np failed"


@pytest.fixture(autouse=True)
def roomy(machine, works):
    for each in (machine, works):
        each.facts(limits=ROOMY, cpu={"online": 8})


def test_a_small_shm_is_likely_after_sigbus(machine, works, snapshot):
    limits = {"shm_size": 64 * MIB}
    snapshot(check_suspect(machine, works, "tighter-limit", "/dev/shm", "SIGBUS", limits=limits))


@pytest.mark.parametrize(
    ("limits", "words", "error"),
    [
        ({"memory": 128 * MIB}, "128 MiB", "std::bad_alloc"),
        ({"pids": 20}, "20 processes", None),
        ({"rlimits": {"as": GIB}}, "ulimit -v", "MemoryError: "),
        ({"rlimits": {"nofile": 64}}, "64 files", "Too many open files"),
        ({"rlimits": {"stack": MIB}}, "stack", None),
        ({"temp_available": 0}, "temporary", "No space left on device"),
        ({"temp_executable": False}, "noexec", None),
        ({"cpuset_cpus": 2}, "2 of", PINNING),
        ({"cpu_quota": 0.5}, "quota is 0.5", None),
    ],
)
def test_other_limits(machine, works, limits, words, error):
    check_suspect(machine, works, "tighter-limit", words, error, limits=limits)


def test_a_machine_with_little_memory(machine, works):
    check_suspect(
        machine, works, "tighter-limit", "2 GiB", "std::bad_alloc", os={"memory": 2 * GIB}
    )


@pytest.mark.parametrize(
    "facts",
    [
        {"os": {"memory": 24 * GIB}},
        {"limits": {"memory": 64 * GIB, "shm_size": 2 * GIB, "pids": 4096, "cpu_quota": 8.0}},
        {"limits": {"rlimits": {"nofile": 1024}}},
    ],
)
def test_a_usual_limit_is_only_a_difference(machine, works, facts):
    check_harmless(machine.facts(**facts), works)


def test_a_small_shm_alone_is_silent(machine):
    assert outline(machine.facts(limits={"shm_size": 64 * MIB}).check()) == []


def test_another_system_has_other_limits(machine, works):
    machine.under(system="Darwin").facts(limits={"rlimits": {"nofile": 256}})
    assert outline(machine.diff(works)) == [("operating-system", "possible")]


@pytest.mark.parametrize(
    "error", ["cannot allocate memory in static TLS block", "OutOfMemoryError: CUDA out of memory"]
)
def test_other_kinds_of_memory_do_not_count(machine, works, error):
    machine.has("numpy==1.26.4").never_ran().facts(limits={"memory": GIB})
    found = outline(machine.probe("numpy", **broke(stage="import", error=error)).diff(works))
    assert [level for code, level in found if code == "tighter-limit"] == ["possible"]


def test_a_cpu_set_alone_is_named_only_once_pinning_fails(machine):
    assert outline(machine.facts(limits={"cpuset_cpus": 4}).check()) == []
    assert outline(machine.raises(PINNING).check()) == [("tighter-limit", "likely")]


def test_a_shared_cpu_set_counts_only_if_its_error_is_new(machine, works):
    for each in (machine, works):
        each.facts(limits={"cpuset_cpus": 4})
    assert outline(machine.raises("KeyError: 0").diff(works)) == []
    assert accused(machine.raises(PINNING).diff(works)) == [("tighter-limit", "likely")]
    assert not alarms(machine.diff(works.facts(run={"output": PINNING})))
    assert not alarms(machine.diff(works.facts(run={"output": None, "script_sha256": "b"})))


def test_a_quota_that_ran_out_explains_a_slower_run(machine, works):
    took(works, 3, processor=12).facts(limits={"cpu_quota": "unlimited", "usable_cpus": 8})
    machine.facts(limits={"cpu_quota": 1.0, "usable_cpus": 8})
    assert outline(machine.check()) == [("tighter-limit", "possible")]
    assert outline(took(machine, 12).check()) == []
    assert machine.diff(works).verdict == "suspects"
    took(machine, 12, throttled_share=0.97)
    assert outline(machine.diff(works)) == [("tighter-limit", "likely")]
    assert outline(machine.check()) == [("tighter-limit", "possible")]
