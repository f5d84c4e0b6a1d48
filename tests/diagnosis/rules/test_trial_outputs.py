"""How sure the rules are that two machines' outputs differ, and why they do."""

import numpy
import pytest

from envprobe import check, diff
from envprobe.probes.runtimes.tensors import summarise
from envprobe.report.document import Report
from tests.verdicts import findings_of, outline

RIGHT = numpy.linspace(1, 2, 20)
SPOILT = numpy.where(RIGHT > 1.9, numpy.nan, RIGHT)


def ran(values, precision="f32", twice=True):
    output = summarise("y", values, values if twice else None, False)
    return {"outcome": "ok", "precision": precision, "outputs": [output]}


def trial(values, precision="f32", at_f32=None, runtime="openvino", twice=True, **fields):
    retries = [] if at_f32 is None else [{"setting": "f32", **ran(at_f32)}]
    given = {"model": "m", "runtime": runtime, "device": "CPU", "inputs_from": "seed"}
    attempt = ran(values, precision, twice)
    return {**given, "inputs_digest": "a", **attempt, "retries": retries, **fields}


def machine(*trials, operator="MatMul", **model):
    operators = {"items": [{"name": operator}]}
    file = {"path": "/m", "name": "m", "format": "onnx", "sha256": "0", "operators": operators}
    runtimes = [{"name": each["runtime"], "outcome": "ok"} for each in trials]
    return Report(
        models={"status": "collected", "files": {"items": [{**file, **model}]}},
        runtimes={
            "status": "collected",
            "runtimes": {"items": runtimes},
            "trials": {"items": trials},
        },
    )


def compared(works, fails, **model):
    diagnosis = diff(machine(works, **model), machine(fails, **model))
    return next(iter(findings_of(diagnosis)), None)


@pytest.mark.parametrize(
    ("fails", "model", "confidence"),
    [
        (trial(RIGHT * 1.00001), {}, None),
        (trial(RIGHT * 1.003), {}, "possible"),
        (trial(RIGHT * 1.03), {}, "confirmed"),
        (trial(SPOILT), {}, "confirmed"),
        (trial(RIGHT[:5]), {}, "possible"),
        (trial(RIGHT * 2, inputs_digest="other"), {}, None),
        (trial(RIGHT * 1.003), {"quantized": True}, None),
        (trial(RIGHT * 1.03), {"quantized": True}, "possible"),
        (trial(RIGHT * 1.3), {"quantized": True}, "confirmed"),
        (trial(RIGHT * 1.3), {"quantized": True, "operator": "NonMaxSuppression"}, "possible"),
        (trial(RIGHT * 1.03), {"types": ["float16"]}, "possible"),
        (trial(RIGHT * 2), {"operator": "Multinomial"}, None),
        (trial(RIGHT * 2), {"operator": "RANDOM_UNIFORM"}, None),
        (trial(SPOILT), {"operator": "Multinomial"}, "confirmed"),
        (trial(RIGHT * 1.03, "f16"), {}, "possible"),
        (trial(RIGHT * 1.03, "f16", at_f32=RIGHT * 1.005), {}, "possible"),
        (trial(RIGHT * 1.03, "f16", at_f32=RIGHT * 1.03), {}, "confirmed"),
    ],
)
def test_confidence_follows_the_error_and_the_kind_of_model(fails, model, confidence):
    finding = compared(trial(RIGHT), fails, **model)
    assert (finding and finding.confidence) == confidence


def test_without_a_second_run_on_either_side_chance_is_not_ruled_out():
    assert compared(trial(RIGHT, twice=False), trial(-RIGHT, twice=False)).confidence == "possible"


@pytest.mark.parametrize(
    ("values", "inputs", "confidence"),
    [
        (RIGHT * 1.03, "seed", "possible"),
        (RIGHT * 1.03, "user", "confirmed"),
        (RIGHT * 1.3, "seed", "likely"),
        (SPOILT, "seed", "confirmed"),
    ],
)
def test_precision_is_blamed_if_f32_agrees(values, inputs, confidence):
    finding = compared(trial(RIGHT), trial(values, "f16", at_f32=RIGHT, inputs_from=inputs))
    assert finding.confidence == confidence
    assert "at f16" in finding.title
    assert "INFERENCE_PRECISION_HINT" in finding.remedy


def test_precision_is_blamed_where_the_working_machine_has_a_reduced_one_too():
    works = trial(RIGHT * 0.95, "bf16", at_f32=RIGHT)
    assert "at f16" in compared(works, trial(RIGHT * 1.3, "f16", at_f32=RIGHT)).title


def test_working_machine_may_be_the_less_exact():
    finding = compared(trial(RIGHT * 1.3, "bf16", at_f32=RIGHT), trial(RIGHT))
    assert "working machine is the less exact" in finding.explanation
    assert finding.confidence != "confirmed"


def test_tf32_is_named():
    on_gpu = {"runtime": "onnxruntime", "device": "CUDAExecutionProvider", "precision": None}
    fails = trial(RIGHT * 1.003, retries=[{"setting": "no-tf32", **ran(RIGHT)}], **on_gpu)
    finding = compared(trial(RIGHT, **on_gpu), fails)
    assert "TF32" in finding.title
    assert "NVIDIA_TF32_OVERRIDE=0" in finding.remedy


def test_second_reader_of_a_format_is_only_a_suspect():
    native = trial(RIGHT, runtime="onnxruntime")
    diagnosis = diff(machine(native, trial(RIGHT)), machine(native, trial(-RIGHT)))
    assert outline(diagnosis) == [("outputs-differ", "possible")]


def test_overflow_on_both_machines_is_not_the_cause():
    report = machine(trial(SPOILT, "f16", at_f32=RIGHT))
    assert outline(check(report)) == [("precision-overflow", "likely")]
    assert not diff(report, report).findings


def test_nans_at_every_precision_blame_no_machine():
    assert not check(machine(trial(SPOILT, "f16", at_f32=SPOILT))).findings


@pytest.mark.parametrize(("inputs", "confidence"), [("seed", "possible"), ("user", "confirmed")])
def test_dividing_by_an_invented_zero_blames_no_machine(inputs, confidence):
    given = {"inputs": [{"name": "b", "dtype": "int32"}], "inputs_from": inputs}
    failure = {"kind": "signal", "signal": "SIGFPE", "stage": "infer"}
    fails = trial(RIGHT, outcome="failed", failure=failure, outputs=None, **given)
    assert compared(trial(RIGHT, **given), fails).confidence == confidence


@pytest.mark.parametrize(
    ("name", "kind", "precision", "setting"),
    [("openvino", "cpu", "bf16", "INFERENCE_PRECISION_HINT"), ("torch", "gpu", "tf32", "tf32")],
)
def test_a_lower_default_precision_is_a_suspect_without_a_model(name, kind, precision, setting):
    def computing_in(precision):
        device = {"name": "D", "kind": kind, "starts": True, "precision": precision}
        runtime = {"name": name, "outcome": "ok", "devices": {"items": [device]}}
        return Report(runtimes={"status": "collected", "runtimes": {"items": [runtime]}})

    exact, reduced = computing_in("f32"), computing_in(precision)
    diagnosis = diff(exact, reduced)
    assert outline(diagnosis) == [("precision-differs", "possible")]
    assert setting in diagnosis.findings[0].remedy
    assert not diff(reduced, reduced).findings
