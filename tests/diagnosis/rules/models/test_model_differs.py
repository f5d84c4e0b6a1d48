from tests.support import model_files as build
from tests.support.findings import outline
from tests.support.models import (
    with_model,
)

MODEL = "m.onnx", build.onnx(ir=8)


def test_one_name_with_two_hashes(machine, works, snapshot):
    diagnosis = with_model(machine, ("m.onnx", build.onnx(ir=7))).diff(with_model(works, MODEL))
    assert outline(diagnosis) == [("model-differs", "likely")]
    snapshot(diagnosis)


def test_engines_are_expected_to_differ(machine, works):
    with_model(works, ("m.engine", build.tensorrt((10, 3, 0, 26))))
    with_model(machine, ("m.engine", build.tensorrt((10, 7, 0, 23))))
    assert outline(machine.diff(works)) == [("model-differs", "possible")]


def test_the_same_bytes_under_another_name_are_silent(machine, works):
    with_model(machine, ("renamed.onnx", MODEL[1]))
    assert outline(machine.diff(with_model(works, MODEL))) == []


def test_other_bytes_do_not_explain_a_call_that_the_system_refused(machine, works):
    with_model(machine, ("m.onnx", build.onnx(ir=7)), "h5py==3.12.1")
    machine.raises("BlockingIOError: [Errno 11] Unable to open file (unable to lock file)", "h5py")
    diagnosis = machine.diff(with_model(works, MODEL, "h5py==3.12.1"))
    assert "model-differs" not in [finding.code for finding in diagnosis.findings]
    assert [finding.code for finding in diagnosis.other_faults] == ["model-differs"]
