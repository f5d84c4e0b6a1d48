import pytest

from envprobe.diagnosis.rules.accelerators.shared.gpu_code import gfx_runs, runs
from envprobe.report.sections.accelerators import Device, GpuCode
from tests.support.accelerators import (
    ROCM,
    USUAL,
    findings,
    geforce,
    probed,
    rocm_torch,
    torch,
    with_gpus,
)
from tests.support.findings import outline
from tests.support.gpus.compiled import bundle, compressed
from tests.support.gpus.disk import A100, P100, R470, R580, RTX_5090, alarms, verdicts

NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"


def test_the_build_has_no_kernels_for_the_gpu(machine, works, snapshot):
    geforce(works)
    geforce(machine, code={"cubins": ["sm_70", "sm_75"]}).raises(NO_KERNEL, inside="torch")
    works.succeeds()
    diagnosis = machine.diff(works)
    assert outline(diagnosis) == [("no-gpu-code", "confirmed")]
    snapshot(diagnosis)


def test_a_cubin_of_a_lower_minor_version_runs(machine):
    geforce(machine, code={"cubins": ["sm_80"]})
    assert outline(machine.check()) == []


def test_the_error_is_enough_where_the_gpu_is_not_known(machine):
    machine.has("torch==2.6.0").raises(NO_KERNEL, inside="torch")
    assert outline(machine.check()) == [("no-gpu-code", "confirmed")]


def test_pytorchs_warning_is_no_alarm_if_the_command_fails_for_another_reason(machine):
    warning = "CUDA capability sm_35 is not compatible with the current PyTorch installation."
    machine.has("torch==2.6.0").raises("KeyError: 0", output=warning)
    assert not alarms(findings(machine))


@pytest.mark.parametrize(
    ("gpu", "targets", "advice"),
    [
        (P100, (*USUAL, "compute_90:8.4"), "an earlier release"),
        (RTX_5090, USUAL, "a later release"),
        (RTX_5090, ("sm_90a", "compute_90a:8.4", "sm_100f", "compute_100f:8.8"), "a later release"),
        (A100, ("sm_75", "sm_86"), "sm_80"),
    ],
)
def test_no_code_for_this_gpu(new_machine, healthy, gpu, targets, advice):
    first = findings(healthy, torch(new_machine().nvidia(gpu, version=R580), *targets))[0]
    assert verdicts([first]) == [("no-gpu-code", "likely")]
    assert gpu.name in first.title and advice in first.remedy


def test_one_old_card_beside_a_new_one_counts_only_while_it_is_visible(new_machine):
    both = torch(new_machine().nvidia(A100, P100))
    assert verdicts(findings(both)) == [("no-gpu-code", "possible")]
    assert findings(both.set(CUDA_VISIBLE_DEVICES="0")) == []
    assert verdicts(findings(both.set(CUDA_VISIBLE_DEVICES="1"))) == [("no-gpu-code", "likely")]


def test_a_jetson_does_not_run_a_server_s_cubins(new_machine):
    good = torch(new_machine().jetson(), "sm_87")
    [first] = findings(good, torch(new_machine().jetson(), "sm_80", "sm_90"))
    assert verdicts([first]) == [("no-gpu-code", "likely")] and "JetPack" in first.remedy


def test_a_model_that_ran_outweighs_the_prediction(new_machine):
    assert findings(with_gpus(torch(new_machine().nvidia(P100, version=R470)), "cuda:0")) == []


def test_no_code_for_a_radeon_until_a_relative_is_named(new_machine):
    bad = rocm_torch(new_machine().amd_gpu(100301))
    first = findings(rocm_torch(new_machine().amd_gpu(100300)), bad)[0]
    assert verdicts([first]) == [("no-gpu-code", "likely")]
    assert "gfx1031" in first.title and "HSA_OVERRIDE_GFX_VERSION=10.3.0" in first.remedy
    assert findings(bad.set(HSA_OVERRIDE_GFX_VERSION="10.3.0")) == []


@pytest.mark.parametrize(
    ("target", "fits", "does_not"),
    [
        ("gfx9-4-generic:sramecc+:xnack-", "gfx942", "gfx90a"),
        ("gfx11-generic", "gfx1151", "gfx1170"),
        ("gfx12-5-generic", "gfx1250", "gfx1200"),
        ("gfx14-generic", "gfx1400", "gfx1200"),
    ],
)
def test_generic_code_runs_on_its_own_family(target, fits, does_not):
    assert gfx_runs(target, fits) and not gfx_runs(target, does_not)


def test_code_that_cannot_be_read_proves_nothing(new_machine):
    unread = bundle("gfx90a") + compressed(bundle("gfx90a"), version=1)
    assert findings(new_machine().amd_gpu().wheel("torch", ROCM, amd=unread)) == []


def onnx_runtime_on_a_new_gpu(machine, provider):
    machine.nvidia(RTX_5090, version=R580).wheel("onnxruntime-gpu", "1.23.0", *USUAL)
    started = {"items": [{"name": provider, "kind": "gpu", "starts": True}]}
    return probed(machine, "onnxruntime", "onnxruntime-gpu", providers=started)


def test_a_provider_with_another_librarys_kernels_disproves_nothing(new_machine):
    bad = onnx_runtime_on_a_new_gpu(new_machine(), "TensorrtExecutionProvider")
    assert verdicts(findings(bad)) == [("no-gpu-code", "likely")]


def test_the_programs_error_outweighs_a_probe_that_passed(new_machine):
    bad = onnx_runtime_on_a_new_gpu(new_machine(), "CUDAExecutionProvider")
    assert findings(bad) == []
    bad.has("numpy==2.2.6").imported.append("onnxruntime_gpu_kernels")
    [first] = findings(bad.raises("RuntimeError: CUDA error cudaErrorNoKernelImageForDevice"))
    assert first.code == "no-gpu-code" and "sm_120" in first.title


@pytest.mark.parametrize(
    ("gpu", "cubin", "cuda", "fits"),
    [
        ("sm_110", "sm_101", 12, True),
        ("sm_101", "sm_100", 12, False),
        ("sm_107", "sm_100", 13, True),
        ("sm_87", "sm_80", 12, False),
        ("sm_87", "sm_80", 13, True),
    ],
)
def test_which_cubins_jetsons_and_rubin_run(gpu, cubin, cuda, fits):
    code = GpuCode(file="libkernels.so", cubins=[cubin], cuda_major=cuda)
    assert runs(code, Device(vendor="NVIDIA", target=gpu)) == fits


def test_an_override_that_leads_away_from_the_code(new_machine):
    [first] = findings(
        rocm_torch(new_machine().amd_gpu(100300)).set(HSA_OVERRIDE_GFX_VERSION="10.1.0")
    )
    assert first.code == "no-gpu-code" and "unset HSA_OVERRIDE_GFX_VERSION" in first.remedy
