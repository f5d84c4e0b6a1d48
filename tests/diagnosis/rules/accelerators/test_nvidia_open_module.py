import pytest

from tests.support.accelerators import (
    findings,
    geforce,
    refuses,
    torch,
)
from tests.support.findings import outline
from tests.support.gpus.disk import R580, RTX_5090, verdicts

NAMELESS = {"name": None, "series": None, "target": None, "pci_id": "10de:2b85"}


def test_a_blackwell_gpu_on_the_proprietary_module(machine, snapshot):
    geforce(machine, refuses("CUDA_ERROR_NO_DEVICE"), NAMELESS, open_kernel_module=False)
    assert outline(machine.check()) == [("nvidia-open-module", "likely")]
    snapshot(machine.check())


@pytest.mark.parametrize(
    ("number", "is_open"), [("10de:28f8", False), ("10de:2b85", True), ("10de:2b85", None)]
)
def test_another_refusal_is_not_put_down_to_the_module(machine, number, is_open):
    gpu = NAMELESS | {"pci_id": number}
    geforce(machine, refuses("CUDA_ERROR_NO_DEVICE"), gpu, open_kernel_module=is_open)
    assert outline(machine.check()) == [("gpu-driver-refuses", "likely")]


def test_it_is_read_from_the_kernels_files(new_machine):
    bad = new_machine().nvidia(RTX_5090, version=R580, proprietary=True).offer(kernel=R580)
    assert verdicts(findings(torch(bad, "sm_120"))) == [("nvidia-open-module", "likely")]
