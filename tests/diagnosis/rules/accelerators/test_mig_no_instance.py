from tests.support.accelerators import (
    findings,
    torch,
)
from tests.support.findings import outline
from tests.support.gpus.disk import A100


def test_mig_mode_after_a_restart(new_machine, snapshot):
    diagnosis = torch(new_machine().nvidia(A100).set(STANDIN_MIG="0")).check()
    assert outline(diagnosis) == [("mig-no-instance", "likely")]
    snapshot(diagnosis)


def test_a_gpu_with_instances_is_no_fault(new_machine):
    report = torch(new_machine().nvidia(A100).set(STANDIN_MIG="3")).report()
    assert report.accelerators.driver("nvml").devices.items[0].mig_instances == 3
    assert findings(report) == []
