import pytest

from envprobe.diagnosis.context import Context
from envprobe.diagnosis.rules.accelerators.shared.nvidia_driver import NvidiaDriver
from tests.support.accelerators import USUAL, findings, geforce, torch, with_gpus
from tests.support.findings import outline
from tests.support.gpus.disk import A100, R470, R535, R580, verdicts


def test_a_build_for_cuda_12_on_a_driver_for_11(machine, works, snapshot):
    geforce(works)
    geforce(machine, kernel_version=R470, libcuda_version=R470, cuda_version="11.4")
    diagnosis = machine.diff(works)
    assert outline(diagnosis) == [("cuda-driver-too-old", "likely")]
    snapshot(diagnosis)


def test_an_earlier_minor_version_is_no_fault(machine):
    geforce(machine, kernel_version=R535, libcuda_version=R535, cuda_version="12.2")
    assert outline(machine.check()) == []


def test_a_driver_of_an_earlier_major(new_machine):
    good = torch(new_machine().nvidia(A100, version=R580), cuda=13)
    [first] = findings(good, torch(new_machine().nvidia(A100, version=R535), cuda=13))
    assert verdicts([first]) == [("cuda-driver-too-old", "likely")]
    assert "CUDA 13" in first.title and R535 in first.title and "580" in first.remedy
    assert any(line.startswith("works:") and "13.0" in line for line in first.evidence)


def test_a_runtime_that_finds_no_gpu_confirms_it(new_machine):
    good = with_gpus(torch(new_machine().nvidia(A100)), "cuda:0")
    bad = with_gpus(torch(new_machine().nvidia(A100, version=R470)))
    assert verdicts(findings(good, bad)) == [("cuda-driver-too-old", "confirmed")]


def test_bystanders_are_not_blamed_for_a_build_without_cuda(new_machine):
    good = with_gpus(torch(new_machine().nvidia(A100)), "cuda:0")
    bad = new_machine().nvidia_kernel(A100).libcuda().nvml(R580).install("torch", "2.6.0+cpu")
    first = findings(good, with_gpus(bad.wheel("xgboost", "3.1.0", *USUAL, cuda=13)))[0]
    assert first.code == "cpu-fallback"


def test_a_label_tells_the_major_where_no_library_does(new_machine):
    bad = new_machine().nvidia(A100, version=R470).install("cupy-cuda12x", "13.3.0")
    assert verdicts(findings(bad)) == [("cuda-driver-too-old", "likely")]


def test_a_package_that_usually_stays_on_the_cpu_is_only_a_suspect(new_machine):
    bad = new_machine().nvidia(A100, version=R470).wheel("xgboost", "3.0.0", *USUAL)
    assert verdicts(findings(bad)) == [("cuda-driver-too-old", "possible")]


@pytest.mark.parametrize(("driver", "cuda"), [("615.71.09", (13, 4)), ("620.70.06", (13, 5))])
def test_the_newest_cuda_of_recent_drivers(machine, driver, cuda):
    geforce(machine, kernel_version=driver, libcuda_version=driver, cuda_version=None)
    assert NvidiaDriver(Context(machine.report())).newest_cuda == cuda
