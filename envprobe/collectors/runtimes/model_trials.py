"""The user's models, each tried in a child on every runtime and device that can read it."""

import posixpath
from dataclasses import dataclass, replace
from typing import Any

from envprobe.collectors.runtimes.children import (
    PROBE_MEMORY,
    ending_of,
    run_side_by_side,
    runtime_command,
)
from envprobe.collectors.runtimes.supported_runtimes import RUNTIMES
from envprobe.collectors.target.target import Target
from envprobe.hosts.base import Command, Outcome
from envprobe.hosts.local.cleanup import scratch_folder
from envprobe.hosts.probing import Record, probe_answer
from envprobe.report.base import Listing, status_of
from envprobe.report.sections.model_trials import Retry, Setting, Trial
from envprobe.report.sections.models import ModelFile, Models
from envprobe.report.sections.runtimes import Backend, Runtime, Runtimes

MOST_MODELS = 8

# The file, the runtime's own copy of the weights, and that copy repacked for its kernels.
_COPIES_IN_MEMORY = 3
_SAFER_SETTINGS: tuple[Setting, ...] = ("f32", "no-delegate", "one-thread", "no-optimisation")
_FULL_PRECISION = (None, "f32")
_USE_TF32 = ("CUDAExecutionProvider", "TensorrtExecutionProvider")


@dataclass(frozen=True)
class _Plan:
    model: ModelFile
    runtime: Runtime
    backend: Backend


def try_models(target: Target, runtimes: Runtimes, models: Models) -> Runtimes:
    if not target.probe or target.python is None or not target.host.live:
        return runtimes
    if not target.host.is_local:
        return _tried(target, runtimes, models)
    # A trial that crashes or is killed cannot remove its own temporary files.
    with scratch_folder(target.environ.get("TMPDIR") or None) as folder:
        if folder is not None:
            base = target.host.environ() if target.launch_environ is None else target.launch_environ
            target = replace(target, launch_environ={**base, "TMPDIR": folder})
        return _tried(target, runtimes, models)


def _tried(target: Target, runtimes: Runtimes, models: Models) -> Runtimes:
    readable = [model for model in models.files.items if _plans(model, runtimes)]
    # Those that were named come before those that were found in a folder.
    readable.sort(key=lambda model: model.found_in is not None)
    plans = [plan for model in readable[:MOST_MODELS] for plan in _plans(model, runtimes)]
    largest = max((plan.model.size or 0 for plan in plans), default=0)
    memory = PROBE_MEMORY + _COPIES_IN_MEMORY * largest

    outcomes = run_side_by_side(target.host, [_command(target, plan) for plan in plans], memory)
    trials = [_trial(target, plan, outcome) for plan, outcome in zip(plans, outcomes, strict=True)]
    while due := [
        (index, setting)
        for index, plan in enumerate(plans)
        if (setting := _next_setting(plan, trials[index]))
    ]:
        commands = [_command(target, plans[index], setting) for index, setting in due]
        outcomes = run_side_by_side(target.host, commands, memory)
        for (index, setting), outcome in zip(due, outcomes, strict=True):
            trials[index] = _with_retry(trials[index], setting, outcome)
    # Run again without the setting, since it fixed nothing if the failure is intermittent.
    cured = [index for index, trial in enumerate(trials) if trial.cure]
    outcomes = run_side_by_side(target.host, [_command(target, plans[i]) for i in cured], memory)
    for index, outcome in zip(cured, outcomes, strict=True):
        ran = _attempt(outcome, probe_answer(outcome))["outcome"] == "ok"
        trials[index] = trials[index].model_copy(update={"intermittent": ran})

    gaps = [
        f"{trial.model} was not tried on {trial.runtime}: {trial.reason}"
        for trial in trials
        if trial.reason
    ]
    if len(readable) > MOST_MODELS:
        gaps.append(f"only {MOST_MODELS} of {len(readable)} models were tried")
    gaps = [*runtimes.gaps, *dict.fromkeys(gaps)]
    trials.sort(key=lambda trial: (trial.model, trial.runtime, trial.device))
    listing = Listing[Trial](complete=len(readable) <= MOST_MODELS, items=trials)
    status = status_of(gaps) if runtimes.known else runtimes.status
    return runtimes.model_copy(update={"trials": listing, "gaps": gaps, "status": status})


def _plans(model: ModelFile, runtimes: Runtimes) -> list[_Plan]:
    # The runtime would read a file outside the model's folder, and the outputs could leak it.
    if any(part.state == "outside" for part in model.parts.items):
        return []
    return [
        _Plan(model, runtime, backend)
        for runtime in runtimes.runtimes.items
        if runtime.name in RUNTIMES and model.format in RUNTIMES[runtime.name].formats
        for backend in _distinct(runtime)
    ]


def _distinct(runtime: Runtime) -> list[Backend]:
    """List the backends that start, keeping only one of several identical GPUs."""
    backends = {
        (backend.name.partition(".")[0], backend.description): backend
        for backend in reversed(runtime.backends)
        if backend.starts
    }
    if runtime.name == "tensorflow":
        # Its TFLite interpreter has nothing to do with its GPUs.
        return [Backend(name="CPU", kind="cpu")] if backends else []
    return list(backends.values())


def _next_setting(plan: _Plan, trial: Trial) -> Setting | None:
    """Choose a setting to try: one that may fix a failure, or exact arithmetic to compare with."""
    reduced = (trial.precision or plan.backend.precision) not in _FULL_PRECISION
    wanted: list[Setting] = []
    if trial.outcome == "ok":
        canary = plan.runtime.canary("int8")
        saturates = canary is not None and not canary.passed and plan.backend.kind == "cpu"
        wanted += ["f32"] if reduced else []
        wanted += ["no-tf32"] if plan.backend.name in _USE_TF32 else []
        wanted += ["exact-int8"] if saturates and plan.model.quantized is not False else []
    elif _worth_retrying(plan, trial):
        wanted += [setting for setting in _SAFER_SETTINGS if setting != "f32" or reduced]
    offered = RUNTIMES[plan.runtime.name].settings
    return next((each for each in wanted if each in offered and not trial.retry(each)), None)


def _worth_retrying(plan: _Plan, trial: Trial) -> bool:
    failure = trial.failure
    if failure is None or trial.cure or not plan.model.intact:
        return False
    # Do not retry a model that is too slow or too large, since each try would take as long.
    if failure.kind == "timeout" or failure.signal == "SIGKILL":
        return False
    # ONNX Runtime compiles as it loads. No setting changes how the others read a file.
    return failure.stage in ("compile", "infer") or (
        failure.stage == "load" and plan.runtime.name == "onnxruntime"
    )


def _command(target: Target, plan: _Plan, setting: Setting | None = None) -> Command:
    return runtime_command(
        target,
        plan.runtime.name,
        {"NVIDIA_TF32_OVERRIDE": "0"} if setting == "no-tf32" else None,
        model=plan.model.path,
        device=plan.backend.name,
        setting=setting,
        inputs=[posixpath.join(target.cwd or "", path) for path in target.inputs],
    )


def _trial(target: Target, plan: _Plan, outcome: Outcome) -> Trial:
    answer = probe_answer(outcome)
    attempt = _attempt(outcome, answer)
    untried = attempt["outcome"] == "not tried"
    return Trial(
        model=plan.model.name,
        runtime=plan.runtime.name,
        device=plan.backend.name,
        reason=answer.get("gap", "its Python did not start") if untried else None,
        inputs_from="user" if target.inputs else "seed",
        seconds=answer.get("seconds") if attempt["outcome"] == "ok" else None,
        cpu_wait_seconds=answer.get("cpu_wait_seconds") if attempt["outcome"] == "ok" else None,
        **_inputs(answer),
        **attempt,
    )


def _with_retry(trial: Trial, setting: Setting, outcome: Outcome) -> Trial:
    answer = probe_answer(outcome)
    retry = Retry(setting=setting, **_attempt(outcome, answer))
    fields = {**dict(trial), "retries": [*trial.retries, retry]}
    if trial.outcome == "failed" and retry.outcome == "ok":
        # Only the retry has outputs, so record the inputs that belong to them.
        fields.update(_inputs(answer))
    return Trial(**fields)


def _inputs(answer: Record) -> dict[str, Any]:
    return {name: answer.get(name) for name in ("inputs", "inputs_digest", "inputs_guessable")}


def _attempt(outcome: Outcome, answer: Record) -> dict[str, Any]:
    """The fields of an `Attempt`."""
    if not answer or "gap" in answer:
        return {"outcome": "not tried"}
    failure = ending_of(outcome)
    if failure is not None and failure.kind == "timeout" and "outputs" in answer:
        # Only a later run timed out, and those merely measure speed and sensitivity to rounding.
        failure = None
    return {
        "outcome": "ok" if failure is None else "failed",
        "failure": failure,
        "precision": answer.get("precision"),
        "device_used": answer.get("device_used"),
        "outputs": None if failure else answer.get("outputs"),
    }
