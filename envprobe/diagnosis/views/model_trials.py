"""A trial together with its model and runtime, and its counterpart on another machine."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from envprobe.diagnosis.facts.runtimes import TFLITE, describe_attempt, named, trial_place
from envprobe.diagnosis.rule import Cause, Evidence
from envprobe.diagnosis.views.output_distance import withheld
from envprobe.diagnosis.wording import without_signatures
from envprobe.report.document import Report
from envprobe.report.sections.model_trials import Retry, Trial
from envprobe.report.sections.models import ModelFile
from envprobe.report.sections.runtimes import Backend, Runtime

GENERATED_INPUTS = "The generated inputs may be the cause. Give real inputs with --input."

# Operators by their names in ONNX, TFLite and OpenVINO.
_RANDOM = re.compile(r"random|multinomial|bernoulli|^sampling$", re.IGNORECASE)
_PICKS_BEST = re.compile(r"arg_?m(ax|in)|topk|non_?max|nms|detection|proposal|search$", re.I)
# Errors about a size or an index. Settings and releases differ in which of these they check.
_BAD_SIZE = re.compile(
    r"\bind(ex|ices)\b|out of (range|bounds)|shape|dimension|broadcast|INVALID_ARGUMENT", re.I
)


@dataclass(frozen=True)
class ModelTrial:
    trial: Trial
    runtime: Runtime
    model: ModelFile | None

    @property
    def family(self) -> str:
        """The runtime's name, or `tflite` for any of the three modules with that interpreter."""
        return "tflite" if self.runtime.name in TFLITE else self.runtime.name

    @property
    def backend(self) -> Backend:
        listed = (each for each in self.runtime.backends if each.name == self.trial.device)
        return next(listed, Backend(name=self.trial.device))

    @property
    def on_cpu(self) -> bool:
        return self.backend.kind == "cpu" or self.trial.device.startswith("CPU")

    @property
    def long_wait(self) -> float:
        """The seconds that its timed inference waited for a CPU, or 0 if that hardly matters."""
        waited = self.trial.cpu_wait_seconds or 0.0
        return waited if waited >= max((self.trial.seconds or 0) / 5, 0.001) else 0.0

    @property
    def digest(self) -> str | None:
        return self.model.sha256 if self.model else None

    @property
    def is_random(self) -> bool:
        """Whether the model draws random numbers, so that any two runs may differ."""
        return self._has(_RANDOM)

    @property
    def picks_best(self) -> bool:
        """Whether it picks the best of some scores, so that a near tie can change everything."""
        return self._has(_PICKS_BEST)

    @property
    def reads_other_format(self) -> bool:
        """Whether this is OpenVINO with another runtime's format, which it supports only partly."""
        return self.family == "openvino" and bool(self.model and self.model.format != "openvino")

    @property
    def has_generated_sizes(self) -> bool:
        """Whether the generated inputs have sizes or indices that the model may not accept."""
        shapes = [each.shape for each in self.model.inputs.items] if self.model else []
        return self.trial.inputs_from != "user" and (
            any(each.dtype in ("int32", "int64") for each in self.trial.inputs or ())
            or any(shape is None or None in (shape[1:] or shape) for shape in shapes)
        )

    @property
    def rejects_a_size(self) -> bool:
        """Whether it failed with an error about a size or an index, or by dividing by zero."""
        failure = self.trial.failure
        if failure is None or failure.stage != "infer":
            return False
        # x86 traps an integer division by zero, and Arm does not.
        return failure.signal == "SIGFPE" or bool(_BAD_SIZE.search(failure.error or ""))

    @property
    def rejects_generated_inputs(self) -> bool:
        """Whether the generated inputs, whose integers include zero, may have caused the error."""
        return self.has_generated_sizes and self.rejects_a_size

    @property
    def fell_back(self) -> bool:
        """Whether it ran, and all of it on the CPU instead of the device that was asked for."""
        used = self.trial.device_used in ("CPU", "CPUExecutionProvider")
        return self.trial.outcome == "ok" and used and not self.trial.device.startswith("CPU")

    def _has(self, pattern: re.Pattern[str]) -> bool:
        operators = self.model.operators.items if self.model else []
        return any(pattern.search(operator.name) for operator in operators)

    @property
    def subject(self) -> str:
        """Identifies the model and the runtime on any machine, whatever the file is called."""
        return f"{self.digest or self.trial.model} on {self.family}"

    @property
    def cause(self) -> Cause:
        return Cause("model", self.trial.model)

    @property
    def runtime_label(self) -> str:
        """`openvino 2024.1.0`, `onnxruntime 1.20.1 (CUDAExecutionProvider)`."""
        plain = self.trial.device.startswith("CPU")
        return named(self.runtime) + ("" if plain else f" ({self.trial.device})")

    def evidence(self, retry: Retry | None = None) -> Evidence:
        attempt = retry or self.trial
        how = f"with {retry.setting}" if retry else "with default settings"
        text = f"{how}, it {describe_attempt(attempt)}"
        if attempt.failure is not None and attempt.failure.error:
            text += f": {without_signatures(attempt.failure.error)}"
        return Evidence(text, trial_place(self.trial))


def model_trials(report: Report) -> list[ModelTrial]:
    models = {model.name: model for model in report.models.files.items}
    runtime = report.runtimes.named
    return [
        ModelTrial(
            each, runtime(each.runtime) or Runtime(name=each.runtime), models.get(each.model)
        )
        for each in report.runtimes.trials.items
    ]


def counterpart(this: ModelTrial, others: Sequence[ModelTrial]) -> ModelTrial | None:
    """The most similar trial on another machine, among those in which the same file ran."""
    ran = (that for that in others if that.digest == this.digest and that.trial.outcome == "ok")
    return max(
        ran if this.digest else (),
        default=None,
        key=lambda that: (
            that.family == this.family,
            that.trial.device == this.trial.device,
            that.runtime.name == this.runtime.name,
            that.on_cpu,
        ),
    )


def same_inputs(this: ModelTrial, that: ModelTrial) -> bool | None:
    """None if a digest is missing, and nothing else shows that the inputs differ."""
    ours, theirs = this.trial, that.trial
    if ours.inputs_digest and theirs.inputs_digest:
        return ours.inputs_digest == theirs.inputs_digest
    if not (ours.inputs and theirs.inputs):
        return None
    shapes = [sorted(each.shape or [] for each in side) for side in (ours.inputs, theirs.inputs)]
    return None if ours.inputs_from == theirs.inputs_from and shapes[0] == shapes[1] else False


def timed_pairs(
    ours: Sequence[ModelTrial], theirs: Sequence[ModelTrial]
) -> list[tuple[ModelTrial, ModelTrial]]:
    """Each timed trial with its counterpart, if that ran in the same runtime on equal shapes."""
    pairs = ((this, counterpart(this, theirs)) for this in ours)
    return [
        (this, that)
        for this, that in pairs
        if that and this.family == that.family and same_inputs(this, that) is not False
        if min(this.trial.seconds or 0, that.trial.seconds or 0) > 0
    ]


def can_compare(this: ModelTrial, others: Sequence[ModelTrial]) -> bool:
    """Whether the model ran on the other machine too, and redaction left every output in."""
    that = counterpart(this, others)
    return that is not None and not withheld(that.trial.outputs, this.trial.outputs)


def affected(runtime: Runtime) -> tuple[str, ...]:
    return (runtime.distribution,) if runtime.distribution else ()
