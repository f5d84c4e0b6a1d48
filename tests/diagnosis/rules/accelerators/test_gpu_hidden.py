import pytest

from tests.support.accelerators import findings, geforce, refuses, rocm_torch, torch
from tests.support.findings import outline
from tests.support.gpus.disk import A100, RTX_4090, alarms, verdicts
from tests.support.timings import library, place, took


def test_an_empty_list_hides_the_gpu(machine, works, snapshot):
    geforce(works)
    geforce(machine, refuses("CUDA_ERROR_NO_DEVICE")).set(CUDA_VISIBLE_DEVICES="")
    diagnosis = machine.diff(works)
    assert outline(diagnosis) == [("gpu-hidden", "likely")]
    snapshot(diagnosis)


def test_a_list_with_the_gpu_hides_nothing(machine):
    geforce(machine).set(CUDA_VISIBLE_DEVICES="0")
    assert outline(machine.check()) == []


@pytest.mark.parametrize("value", ["", "-1", "1"])
def test_a_variable_hides_the_gpu(new_machine, healthy, value):
    bad = torch(
        new_machine().nvidia(RTX_4090).set(CUDA_VISIBLE_DEVICES=value), version="2.6.0+cu124"
    )
    report = bad.report()
    assert verdicts(findings(report)) == [("gpu-hidden", "possible")]
    first, *others = findings(healthy, report)
    assert verdicts([first]) == [("gpu-hidden", "likely")]
    assert not [each for each in others if "CUDA_VISIBLE_DEVICES" in each.title]


def test_a_variable_that_lists_a_real_gpu_is_not_blamed(new_machine):
    bad = torch(new_machine().nvidia(A100).set(CUDA_VISIBLE_DEVICES="0", STANDIN_CUDA_FAULT="100"))
    assert verdicts(findings(bad)) == [("gpu-driver-refuses", "likely")]


def test_the_error_counts_only_if_it_ended_the_command(machine):
    geforce(machine, refuses("CUDA_ERROR_NO_DEVICE")).set(CUDA_VISIBLE_DEVICES="")
    machine.raises("KeyError: 0", output="failed call to cuInit: CUDA_ERROR_NO_DEVICE")
    assert not alarms(findings(machine))
    machine.raises("RuntimeError: No CUDA GPUs are available", inside="torch")
    assert outline(machine.check()) == [("gpu-hidden", "likely")]


def test_a_list_that_names_a_gpu_twice(machine):
    geforce(machine, refuses("CUDA_ERROR_INVALID_DEVICE")).set(CUDA_VISIBLE_DEVICES="0,0")
    [first] = findings(machine)
    assert first.code == "gpu-hidden" and "twice" in first.explanation


def radeons(machine, count):
    """HSA lists them whatever HIP's variables say."""
    chips = [
        {"name": "Radeon RX 6800", "target": "gfx1030", "location": bus << 8, "domain": 0}
        for bus in range(3, 3 + count)
    ]
    for chip in chips:
        machine.amd_gpu(100300, bus=chip["location"] >> 8)
    return rocm_torch(machine.answers("hsa", *chips))


@pytest.mark.parametrize(
    ("count", "variables", "blamed"),
    [
        (1, {"HIP": "-1"}, "HIP"),
        (1, {"HIP": "1"}, "HIP"),
        (1, {"HIP": ""}, "HIP"),
        (1, {"CUDA": "1"}, "CUDA"),
        (1, {"ROCR": ""}, "ROCR"),
        (1, {"ROCR": "1,0"}, "ROCR"),
        (2, {"ROCR": "1", "HIP": "1"}, "HIP"),
        (2, {"HIP": "1"}, None),
        (1, {"HIP": "0,0,5"}, None),
        (1, {"HIP": "0", "CUDA": "-1"}, None),
        (1, {"ROCR": "GPU-00c0ffee00c0ffee", "CUDA": "0"}, None),
    ],
)
def test_rocms_variables(new_machine, count, variables, blamed):
    named = {f"{name}_VISIBLE_DEVICES": value for name, value in variables.items()}
    found = findings(radeons(new_machine(), count).set(**named))
    expected = [("gpu-hidden", f"{blamed}_VISIBLE_DEVICES")] if blamed else []
    assert [(each.code, each.title.partition("=")[0]) for each in found] == expected


def test_pytorchs_error_shows_that_a_hidden_radeon_was_wanted(new_machine):
    bad = radeons(new_machine(), 1).set(HIP_VISIBLE_DEVICES="1")
    bad.imported.append("torch_kernels")
    bad.raises("RuntimeError: No HIP GPUs are available")
    assert outline(bad.check()) == [("gpu-hidden", "likely")]


def test_it_explains_a_slower_run_that_succeeded(machine, works):
    took(geforce(works).succeeds(), 3, library("/usr/lib/libcuda.so.550.54", 2))
    geforce(machine, refuses("CUDA_ERROR_NO_DEVICE")).set(CUDA_VISIBLE_DEVICES="").succeeds()
    [finding] = took(machine, 40, place("script", 40)).diff(works).findings
    assert finding.code == "gpu-hidden" and finding.confidence != "possible"
