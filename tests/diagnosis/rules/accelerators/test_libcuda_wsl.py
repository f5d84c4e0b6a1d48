import pytest

from tests.support.accelerators import (
    collected,
    devices,
    findings,
    refuses,
    torch,
    wsl,
)
from tests.support.findings import outline
from tests.support.gpus.disk import R535, verdicts
from tests.support.machine import whole


def test_the_linux_drivers_libcuda_comes_first(machine, snapshot):
    cuda = {"api": "cuda", "devices": whole([]), **refuses("CUDA_ERROR_NO_DEVICE")}
    nvidia = {"libcuda": "/usr/lib/libcuda.so.535.183.01", "libcuda_kind": "driver"}
    nvidia |= {"libcuda_version": R535, "wsl_libcuda": True}
    devices(machine.has("torch==2.6.0+cu124"), drivers=[cuda], nvidia=nvidia)
    assert outline(machine.check()) == [("libcuda-wsl", "likely")]
    snapshot(machine.check())


@pytest.mark.parametrize("probe", [True, False])
def test_both_linux_libraries_come_first(new_machine, probe):
    box = new_machine().pci("1414:008e", "5582:00:00.0", "dxgkrnl", pci_class="30200")
    torch(box.libcuda(R535).nvml(R535), version="2.6.0+cu124")
    assert findings(collected(box, probe)) == [], "Windows has no NVIDIA driver"
    box.write("/usr/lib/wsl/lib/libcuda.so.1")
    assert verdicts(findings(collected(box, probe))) == [("libcuda-wsl", "likely")]


@pytest.mark.parametrize("probe", [True, False])
def test_windows_own_libraries_are_no_fault(new_machine, probe):
    box = torch(wsl(new_machine()))
    box.write("/usr/lib/wsl/lib/libcuda.so.1")
    assert findings(collected(box, probe)) == []
