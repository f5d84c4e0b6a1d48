from tests.support.accelerators import IRIS, findings, geforce, openvino, refuses, torch
from tests.support.findings import outline
from tests.support.gpus import compiled
from tests.support.gpus.disk import H100, verdicts


def test_cuda_returns_an_error_on_starting(machine, works, snapshot):
    geforce(works)
    geforce(machine, refuses("CUDA_ERROR_UNKNOWN"))
    diagnosis = machine.diff(works)
    assert outline(diagnosis) == [("gpu-driver-refuses", "likely")]
    snapshot(diagnosis)


def test_a_driver_that_offers_its_gpu_is_no_fault(machine):
    geforce(machine)
    assert outline(machine.check()) == []


def test_a_driver_that_passes_over_its_gpu(new_machine):
    found = findings(openvino(new_machine(), IRIS), openvino(new_machine()))
    assert verdicts(found) == [("gpu-driver-refuses", "possible")]


def test_a_service_that_the_driver_needs(new_machine):
    [first] = findings(torch(new_machine().nvidia(H100).set(STANDIN_CUDA_FAULT="802")))
    assert first.code == "gpu-driver-refuses" and "fabricmanager" in first.remedy


def test_level_zero_tells_a_driver_that_rejects_the_gpu_from_no_driver(new_machine):
    bad = new_machine().intel_gpu().answers("level_zero").install("torch", "2.7.0+xpu")
    bad.put_first("npu", "libze_intel_npu.so.1", "npu", compiled.library())
    assert verdicts(findings(bad)) == [("gpu-no-user-driver", "likely")]
    [first] = findings(bad.put_first("gpu", "libze_intel_gpu.so.1", "gpu", compiled.library()))
    assert first.code == "gpu-driver-refuses" and "Resizable BAR" in first.remedy
