import pytest

from tests.support.accelerators import (
    findings,
    geforce,
)
from tests.support.findings import outline
from tests.support.gpus.disk import A100, P100, verdicts
from tests.support.machine import SITE, whole

ERROR = "Loaded runtime CuDNN library: 9.1.0 but source was compiled with: 9.3.0."


def framework(machine, pin, built, *versions, **fields):
    copy = {"major": 9, "folder": f"{SITE}/nvidia/cudnn/lib", "distribution": "nvidia-cudnn-cu12"}
    copies = whole(copy | {"version": version} for version in versions)
    geforce(machine).has(pin, **fields).probe(pin.partition("=")[0], cudnn_version=built)
    return machine.facts(accelerators={"cudnn": copies})


def test_pytorch_pinned_an_older_cudnn_than_tensorflow_needs(machine, snapshot):
    framework(machine, "tensorflow==2.18.0", "9", "9.1.0.70")
    assert outline(machine.check()) == [("cudnn-version", "likely")]
    snapshot(machine.check())
    machine.raises(
        "FailedPreconditionError: DNN library initialization failed", "tensorflow", output=ERROR
    )
    assert outline(machine.check()) == [("cudnn-version", "confirmed")]


def test_jax_states_its_own_minor_version(machine):
    framework(machine, "jax==0.6.2", "9.8.0", "9.5.1.17")
    assert outline(machine.check()) == [("cudnn-version", "likely")]


@pytest.mark.parametrize(
    "versions", [["9.3.0.75"], ["9.10.2"], ["9.1.0", "9.3.0"], ["9.1.0", None]]
)
def test_a_copy_that_may_fit_is_enough(machine, versions):
    assert findings(framework(machine, "tensorflow==2.18.0", "9", *versions)) == []


def test_condas_build_is_not_judged_by_the_table(machine):
    assert findings(framework(machine, "tensorflow==2.18.0", "9", "9.1.0", installer="conda")) == []


def test_the_error_is_enough_where_the_versions_are_not_known(machine):
    machine.has("tensorflow==2.18.0").exits(ERROR)
    assert [each.code for each in machine.check().findings] == ["cudnn-version"]


@pytest.mark.parametrize(("gpu", "minor", "fits"), [(P100, 11, 0), (P100, 10, 1), (A100, 11, 1)])
def test_cudnn_9_11_dropped_old_gpus(new_machine, gpu, minor, fits):
    box = new_machine().nvidia(gpu).cudnn(9, minor)
    box.wheel("onnxruntime-gpu", "1.22.0", "sm_60", "sm_80", links=("libcudnn.so.9",))
    assert verdicts(findings(box)) == ([] if fits else [("cudnn-version", "likely")])
