import pytest

from tests.support.findings import accused, alarms, outline

TOO_MANY = "OSError: [Errno 24] Too many open files"


@pytest.mark.parametrize(
    ("ours", "theirs", "alone", "compared"), [(64, 1024, 1, 1), (1024, 65536, 0, 1), (64, 64, 1, 0)]
)
def test_too_many_open_files(machine, works, ours, theirs, alone, compared):
    machine.facts(limits={"rlimits": {"nofile": ours}}).raises(TOO_MANY)
    works.facts(limits={"rlimits": {"nofile": theirs}})
    assert len(alarms(machine.check())) == alone
    assert accused(machine.diff(works)) == [("limit-reached", "likely")] * compared


def test_the_remedy_never_lowers_the_limit(machine):
    [finding] = (
        machine.facts(limits={"rlimits": {"nofile": 100000}}).raises(TOO_MANY).check().findings
    )
    assert finding.remedy.startswith("ulimit -n 200000")


def test_a_refusal_that_the_kernel_counted(machine, works, snapshot):
    machine.facts(limits={"pids": 20}).raises("RuntimeError: can't start new thread")
    snapshot(machine.facts(run={"refused_forks": 1}).diff(works))
    assert outline(machine.facts(run={"refused_forks": 0}).check()) == []


def test_a_limit_that_is_set_above_the_hard_limit(machine):
    refused = {"refused_limit": {"name": "nofile", "asked": 8192, "hard": 4096}}
    machine.raises("ValueError: current limit exceeds maximum limit").facts(run=refused)
    [finding] = machine.check().findings
    assert (finding.confidence, "--ulimit nofile=8192" in finding.remedy) == ("likely", True)
    assert outline(machine.raises("KeyError: 0").facts(run=refused).check()) == []
