import pytest

from tests.support.accelerators import (
    ROCM,
    devices,
    findings,
    rocm_torch,
    with_gpus,
)
from tests.support.findings import outline
from tests.support.gpus.disk import alarms, verdicts

MI210 = {"vendor": "AMD", "name": "AMD Instinct MI210", "target": "gfx90a", "integrated": False}
RADEON = {"vendor": "AMD", "name": "AMD Radeon RX 6700 XT", "target": "gfx1031"}
RYZEN = {"vendor": "AMD", "target": "gfx1103", "integrated": True}


def overridden(machine, value, *gpus):
    return devices(machine.has(f"torch=={ROCM}"), *gpus).set(HSA_OVERRIDE_GFX_VERSION=value)


def test_a_target_of_another_generation(machine, snapshot):
    assert outline(overridden(machine, "10.3.0", MI210).check()) == [("gfx-override", "likely")]
    snapshot(machine.check())
    assert findings(with_gpus(machine, "cuda:0")) == []


@pytest.mark.parametrize("value", ["gfx1030", "10.3", "10.3.0 ", '"10.3.0"', "64.0.0"])
def test_a_value_that_rocm_cannot_read(machine, value):
    [first] = findings(overridden(machine, value, RADEON))
    assert verdicts([first]) == [("gfx-override", "likely")]
    assert ("HSA_OVERRIDE_GFX_VERSION=10.3.0" in first.remedy) == (value == "gfx1030")
    machine.raises("RuntimeError: No HIP GPUs are available", inside="torch")
    assert outline(machine.check()) == [("gfx-override", "confirmed")]


def test_recent_releases_ignore_an_empty_value(machine):
    assert not alarms(findings(overridden(machine, "", RADEON)))


@pytest.mark.parametrize("gpus", [[RADEON], [RADEON, RYZEN], []])
def test_a_close_relative_is_no_fault(machine, gpus):
    assert findings(overridden(machine, "10.3.0", *gpus)) == []


def test_the_real_target_is_read_from_the_kernel(new_machine):
    bad = rocm_torch(new_machine().amd_gpu(90010)).set(HSA_OVERRIDE_GFX_VERSION="11.0.0")
    assert verdicts(findings(bad)) == [("gfx-override", "likely")]
