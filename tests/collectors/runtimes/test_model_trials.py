"""Trials of a model on runtimes with a planted fault, from the child process to the finding."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy
import pytest

from envprobe import check, diff
from envprobe.collectors.models import collect_models
from envprobe.collectors.runtimes.model_trials import try_models
from tests.support.fake_runtimes import HANG, SEGFAULT, add_model, add_runtime, probed
from tests.support.findings import alarms, outline
from tests.support.model_files import onnx_node, onnx_weights

pytestmark = pytest.mark.lab

F16 = "precision = 'f16'"
CUDA = 'providers.insert(0, "CUDAExecutionProvider")'


def tried(env, name="onnxruntime", model=None, target=None, **faults):
    kind = {"onnxruntime": "onnx", "tflite_runtime": "tflite"}.get(name, name)
    path = add_model(env, kind, **(model or {}))
    return probed(add_runtime(env, name, **faults), path, **(target or {}))


def only_trial(report):
    [trial] = report.runtimes.trials.items
    return trial


def test_a_trial_that_crashes_leaves_no_temporary_file(env):
    env.variables["TMPDIR"] = str(env.cwd)
    report = tried(env, ran="import tempfile; tempfile.mkstemp('.left'); os.abort()")
    assert only_trial(report).failure.signal == "SIGABRT"
    assert list(env.cwd.rglob("*.left")) == []


def test_two_healthy_machines_give_the_same_trial(env, other_env):
    works, fails = tried(env), tried(other_env)
    trial = only_trial(works)
    assert (trial.outcome, trial.device_used) == ("ok", "CPUExecutionProvider")
    assert [(each.name, each.shape) for each in trial.inputs] == [("x", [1, 64])]
    assert trial.seconds > 0
    times = {"seconds": trial.seconds, "cpu_wait_seconds": trial.cpu_wait_seconds}
    assert trial == only_trial(fails).model_copy(update=times)
    assert not diff(works, fails).findings


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="the wait is not counted")
def test_other_work_on_the_same_cpu_does_not_make_the_model_slower(env, other_env):
    cpu = min(os.sched_getaffinity(0))
    computes = (
        f"import time; os.sched_setaffinity(0, [{cpu}]); end = time.thread_time() + 0.03\n"
        "while time.thread_time() < end: pass"
    )
    works = tried(env, ran=computes)
    loop = ["taskset", "-c", str(cpu), "sh", "-c", "while :; do :; done"]
    # Linux can share a CPU by session, so each loop has its own.
    others = [subprocess.Popen(loop, start_new_session=True) for _ in range(5)]
    try:
        busy = tried(other_env, ran=computes)
    finally:
        for each in others:
            each.kill()
            each.wait()
    assert outline(diff(works, busy)) == []
    assert only_trial(busy).cpu_wait_seconds > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "faults", "code", "confidence", "setting"),
    [
        (
            "openvino",
            {"selected": F16, "ran": f"if precision == 'f16': {SEGFAULT}"},
            "precision-crash",
            "confirmed",
            '"INFERENCE_PRECISION_HINT": "f32"',
        ),
        (
            "tflite_runtime",
            {"ran": f"if delegated: {SEGFAULT}"},
            "delegate-crash",
            "confirmed",
            "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
        ),
        (
            "onnxruntime",
            {"ran": "if options.intra_op_num_threads != 1: os.abort()"},
            "threading-crash",
            "likely",
            "intra_op_num_threads = 1",
        ),
        (
            "onnxruntime",
            {"loaded": "if options.graph_optimization_level: raise RuntimeError('bad fusion')"},
            "optimisation-crash",
            "confirmed",
            "ORT_DISABLE_ALL",
        ),
        (
            "openvino",
            {"selected": F16, "ran": "if precision == 'f16': y[0, 3] = numpy.inf"},
            "precision-overflow",
            "likely",
            '"INFERENCE_PRECISION_HINT": "f32"',
        ),
        (
            "openvino",
            {"listed": "devices.append('GPU')", "ran": f"if device == 'GPU': {SEGFAULT}"},
            "device-crash",
            "likely",
            "Run the model on CPU",
        ),
    ],
)
def test_safer_setting_that_cures_it_is_found(env, name, faults, code, confidence, setting):
    diagnosis = check(tried(env, name, **faults), known_issues=False)
    assert outline(diagnosis) == [(code, confidence)]
    assert setting in diagnosis.findings[0].remedy


def test_crash_that_comes_and_goes_is_not_put_down_to_a_setting(env):
    once = f"if not os.path.exists('crashed'): open('crashed', 'w'); {SEGFAULT}"
    diagnosis = check(tried(env, "openvino", selected=F16, ran=once))
    assert outline(diagnosis) == [("trial-failed", "likely")]
    assert "only sometimes" in diagnosis.findings[0].explanation


def test_crash_that_nothing_cures_is_confirmed_by_the_other_machine(env, other_env):
    works, fails = tried(env), tried(other_env, version="1.21.0", ran=SEGFAULT)
    assert [each.setting for each in only_trial(fails).retries] == ["one-thread", "no-optimisation"]
    assert outline(check(fails)) == [("trial-failed", "likely")]
    [finding] = alarms(diff(works, fails))
    assert (finding.code, finding.confidence) == ("trial-failed", "confirmed")
    assert "onnxruntime==1.20.1" in finding.remedy
    assert not alarms(diff(fails, fails))


def test_rejected_inputs_say_nothing_about_the_machine(env, other_env):
    indices = "ports = [('x', 'int64', ['batch', 'tokens'])]"
    fails = tried(env, loaded=indices, ran="raise ValueError('indices element out of bounds')")
    assert only_trial(fails).failure.stage == "infer"
    assert not check(fails).findings
    assert not alarms(diff(tried(other_env, loaded=indices), fails))


@pytest.mark.slow
@pytest.mark.parametrize("checks", ["intra_op_num_threads != 1", "graph_optimization_level"])
def test_setting_that_lets_bad_inputs_pass_raises_no_alarm(env, checks):
    report = tried(
        env,
        model={"shape": ["n"]},
        loaded="ports = [('x', 'float', ['n'])]",
        ran=f"if options.{checks}: raise ValueError('cannot be reshaped')",
    )
    assert only_trial(report).cure
    assert not alarms(check(report))


def test_open_dimensions_that_must_agree_get_a_second_try(env):
    square = "ports = [('x', 'float', ['rows', 'columns'])]"
    trial = only_trial(tried(env, loaded=square, ran="y = x @ x"))
    assert (trial.outcome, trial.inputs[0].shape, trial.retries) == ("ok", [32, 32], [])


def test_tflite_is_not_prepared_for_a_size_that_nobody_chose(env):
    faults = {"loaded": "signature = [1, -1]", "allocated": "assert shape[1] > 1"}
    assert only_trial(tried(env, "tflite_runtime", **faults)).outcome == "ok"


def test_slow_model_is_not_tried_again_with_each_setting(env):
    report = probed(add_runtime(env))
    model = add_model(add_runtime(env, ran=HANG))
    target = replace(env.target(), models=(model,), runtime_deadline=3)
    [trial] = try_models(target, report.runtimes, collect_models(target)).trials.items
    assert (trial.failure.kind, trial.retries) == ("timeout", [])


def test_model_that_names_a_file_outside_its_folder_is_not_run(env):
    model = {"weights": [onnx_weights(location="../elsewhere.bin")]}
    assert not tried(env, model=model).runtimes.trials.items


def test_wrong_numbers_are_found_and_drift_is_not(env, other_env):
    works = tried(env)
    assert not diff(works, tried(other_env, ran="y = y * (1 + 1e-5)")).findings
    wrong = diff(works, tried(other_env, ran="y = y[:, ::-1]"))
    assert outline(wrong) == [("outputs-differ", "confirmed")]
    assert "different numbers" in wrong.findings[0].title


@pytest.mark.slow
@pytest.mark.parametrize("operator", ["RandomNormalLike", "NoiseOfItsOwn"])
def test_random_model_does_not_differ(env, other_env, operator):
    random = {"model": {"nodes": [onnx_node(operator)]}, "ran": "y = numpy.random.rand(1, 64)"}
    assert not diff(tried(env, **random), tried(other_env, **random)).findings


def test_saturation_is_confirmed_by_exact_sums(env, other_env):
    model = {"nodes": [onnx_node("MatMulInteger")], "weights": [onnx_weights(bytes(4), 3)]}
    faults = {"summed": "y = y // 2", "ran": "y = y if options.exact else y.clip(0, 1)"}
    [finding] = alarms(diff(tried(env, model=model), tried(other_env, model=model, **faults)))
    assert (finding.code, finding.confidence) == ("int8-saturation", "confirmed")
    assert "session.x64quantprecision" in finding.remedy


@pytest.mark.slow
def test_provider_that_takes_no_node_is_a_fallback(env, other_env):
    (other_env.folder / "tmp").mkdir()
    other_env.variables["TMPDIR"] = str(other_env.folder / "tmp")
    works, fails = tried(env, listed=CUDA), tried(other_env, listed=CUDA, loaded="taker = CPU")
    assert outline(check(fails)) == [("model-fallback", "possible")]
    assert outline(diff(works, fails)) == [("model-fallback", "likely")]
    assert not list((other_env.folder / "tmp").iterdir())


@pytest.mark.slow
def test_unfit_input_is_explained_and_blames_no_machine(env):
    numpy.save(env.cwd / "photo.npy", numpy.zeros((3, 3)))
    add_runtime(env)
    options = ("--python", env.python, "--model", add_model(env), "--input", "photo.npy")
    done = env.envprobe("check", *options)
    assert "x takes shape [1, 64], and [3, 3] was given" in done.stderr
    assert done.returncode == 0, done.stdout
