"""Every probe on its real runtime, and trials on machines that all work."""

import json
import shutil
import subprocess

import numpy
import pytest

from envprobe.probes.runtimes import steps, tiny_onnx

from .families.processors import NUMPY
from .noise import SERVER
from .product import alarms, collect, diagnose, headlines
from .rigs.models import openvino_model, tflite_model
from .rigs.runtimes import SIDES, armnn, having, network, tensorrt
from .rigs.systems import on_aarch64

pytestmark = [pytest.mark.lab, pytest.mark.slow]

# For each side: the runtime, the start of its version, and whether it tries one of the models.
EXPECTED = {
    "openvino-2021": [("openvino", "2021.4.2", False)],
    "openvino-2022": [("openvino", "2022.3.0", True)],
    "older": [
        ("openvino", "2024.1.0", True),
        ("onnxruntime", "1.15.1", True),
        ("tflite_runtime", "2.14.0", True),
    ],
    "python-3.6": [("onnxruntime", "1.10.0", True)],
    "reference": [
        ("openvino", "2026.5.1", True),
        ("onnxruntime", "1.32.0", True),
        ("ai_edge_litert", "2.4.1", True),
        ("torch", "2.13.0", False),
    ],
    "tensorflow": [("tensorflow", "2.21.0", True)],
    "jax": [("jax", "0.4.38", False)],
    "armnn": [("pyarmnn", "22.0.0", True)],
    "onnxruntime-openvino": [("onnxruntime", "1.20.0", True)],
}


def report_of(side, folder, *models, options=()):
    named = [word for model in models for word in ("--model", model)]
    return collect(side.at(folder / "home"), folder / "report.json", *named, *options)


def section(report):
    found = json.loads(report.read_text())["runtimes"]
    runtimes = {each["name"]: each for each in found["runtimes"]["items"]}
    return runtimes, found.get("trials", {}).get("items", [])


def assert_innocent(first, second):
    for pair in ((first, second), (second, first)):
        raised = alarms(diagnose("diff", *pair))
        assert not raised, headlines(raised)
    for report in (first, second):
        raised = alarms(diagnose("check", report))
        assert not raised, headlines(raised)


@pytest.mark.parametrize("name", EXPECTED)
def test_probe_and_trial_on_the_real_runtime(name, tmp_path):
    report = report_of(SIDES[name](), tmp_path, network("residual"), tflite_model("dense"))
    runtimes, trials = section(report)

    assert runtimes["numpy"]["blas"].startswith("OpenBLAS")
    for module, version, tries in EXPECTED[name]:
        runtime = runtimes[module]
        assert runtime["outcome"] == "ok" and not runtime.get("late_failure"), runtime
        assert runtime["version"].startswith(version)
        backends = [
            b for key in ("devices", "providers") for b in runtime.get(key, {}).get("items", [])
        ]
        assert any(each.get("kind") == "cpu" and each.get("starts") for each in backends)
        assert runtime["libraries"]["items"]
        assert tries == any(t["runtime"] == module and t.get("outputs") for t in trials), trials
    raised = alarms(diagnose("check", report))
    assert not raised, headlines(raised)
    # Telemetry keeps its identifier in the home folder, and profiles land in the working one.
    assert not list((tmp_path / "home").iterdir())


def test_tensorrt_imports_and_finds_no_device(tmp_path):
    runtime = section(report_of(SIDES["tensorrt-lean"](), tmp_path))[0]["tensorrt"]
    assert (runtime["outcome"], runtime["version"]) == ("ok", "11.4.0.106"), runtime
    assert runtime["devices"]["complete"]


def test_tensorrt_without_its_libraries_fails(tmp_path):
    runtime = section(report_of(tensorrt("tensorrt", "bindings"), tmp_path))[0]["tensorrt"]
    assert "libnv" in runtime["failure"]["error"]


def test_arm_nn_without_a_backend_fails(tmp_path):
    [finding] = alarms(diagnose("check", report_of(armnn(backends=()), tmp_path)))
    assert "no backend" in finding["explanation"]


def test_provider_that_takes_no_node_is_not_the_device_used(tmp_path):
    models = (network("residual"), network("sampler"))
    _, trials = section(report_of(SIDES["onnxruntime-openvino"](), tmp_path, *models))
    used = {t["device_used"] for t in trials if t["device"] == "OpenVINOExecutionProvider"}
    assert used == {"OpenVINOExecutionProvider", "CPUExecutionProvider"}


OPTIMISE = """
import onnxruntime
options = onnxruntime.SessionOptions()
options.optimized_model_filepath = "optimised.onnx"
session = onnxruntime.InferenceSession("probe.onnx", options, providers=["CPUExecutionProvider"])
print(session.run(None, {"x": [[1.0, 2.0, 3.0, 4.0]]})[0].tolist())
"""


@pytest.mark.parametrize("side", ["python-3.6", "older", "reference"])
def test_the_optimiser_keeps_the_node_that_needs_onnx_runtimes_own_kernel(side, tmp_path):
    (tmp_path / "probe.onnx").write_bytes(tiny_onnx.product(then="Abs"))
    command = [SIDES[side]().python, "-c", OPTIMISE]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(done.stdout) == [steps.ANSWER]
    # Field 4 of a node is its operator.
    assert b"\x22\x03Abs" in (tmp_path / "optimised.onnx").read_bytes()


def test_gpu_build_without_a_gpu_lists_providers_that_do_not_start(tmp_path):
    report = report_of(having("3.11", "onnxruntime-gpu==1.20.2", NUMPY)(), tmp_path)
    providers = {p["name"]: p for p in section(report)[0]["onnxruntime"]["providers"]["items"]}
    assert [name for name in providers if providers[name]["starts"]] == ["CPUExecutionProvider"]
    assert "cannot open shared object" in providers["CUDAExecutionProvider"]["failure"]["output"]


def test_releases_years_apart_agree_on_healthy_models(tmp_path):
    kinds = ("residual", "sampler", "noisy", "picky")
    models = [shutil.copy(network(kind), tmp_path / f"{kind}.onnx") for kind in kinds]
    old, new = (report_of(SIDES[n](), tmp_path / n, *models) for n in ("older", "reference"))

    outcomes = {(t["model"], t["runtime"]): t["outcome"] for t in section(new)[1]}
    assert outcomes["picky.onnx", "onnxruntime"] == "failed"
    assert outcomes["noisy.onnx", "onnxruntime"] == outcomes["residual.onnx", "openvino"] == "ok"
    assert_innocent(old, new)
    assert "outputs-differ" not in {each["code"] for each in diagnose("diff", old, new)["findings"]}


def test_releases_years_apart_agree_on_published_models(shared, tmp_path):
    names = """
        onnx/light_squeezenet.onnx onnx/pytorch_conv.onnx onnx/qtdnn_10x5_101_i32_biases.onnx
        onnx/sequence.onnx openvino/dummy.xml tflite/add_quantized_int8.tflite
        tflite/micro_speech_quantized.tflite tflite/add_dynamic_shape.tflite
    """
    models = [shared / "dumps/models" / name for name in names.split()]
    old, new = (report_of(SIDES[n](), tmp_path / n, *models) for n in ("older", "reference"))
    assert len({t["model"] for t in section(new)[1] if t["outcome"] == "ok"}) == len(models)
    assert_innocent(old, new)


def test_real_input_runs_a_model_that_rejects_invented_ones(tmp_path):
    numpy.savez(tmp_path / "input.npz", x=numpy.full(77, 3.0))
    options = ("--input", tmp_path / "input.npz", "--no-redact")
    _, trials = section(report_of(SIDES["older"](), tmp_path, network("picky"), options=options))
    assert [trial["outputs"][0]["rms"] for trial in trials] == [3, 3]


def test_arm_drifts_from_x86_and_is_not_called_wrong(tmp_path):
    """At f32 the last digits differ. At f16, which this core selects, the third does."""
    models = (network("residual"), openvino_model("dense"))
    requirements = ("openvino==2026.5.1", "onnxruntime==1.21.0", NUMPY)
    arm = report_of(on_aarch64("cortex-a76", SERVER, *requirements), tmp_path / "arm", *models)
    x86 = report_of(SIDES["older"](), tmp_path / "x86", *models)

    for here, there in zip(section(arm)[1], section(x86)[1], strict=True):
        assert here["inputs_digest"] == there["inputs_digest"]
        assert here["outputs"][0]["sketch"] != there["outputs"][0]["sketch"]
    assert_innocent(x86, arm)
    for finding in diagnose("diff", x86, arm)["findings"]:
        assert finding["code"] != "outputs-differ" or "at f16" in finding["title"]


def test_f16_crash_is_found_by_the_trial_alone(bench):
    reports = (bench.report("arm-f16", "works"), bench.report("arm-f16", "fails"))
    [finding] = alarms(diagnose("diff", "--no-known-issues", *reports))
    assert (finding["code"], finding["confidence"]) == ("precision-crash", "confirmed")
    assert '"INFERENCE_PRECISION_HINT": "f32"' in finding["remedy"]
