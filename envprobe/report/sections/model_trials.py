"""A model, tried on one runtime and one device."""

from typing import Literal

from envprobe.report.base import Failure, Model, Verbatim

Setting = Literal["f32", "no-tf32", "exact-int8", "one-thread", "no-delegate", "no-optimisation"]
"""A setting that is safer than the runtime's default."""

ROUNDING = 2e-4
"""Relative RMS error that f32 reaches in a deep model, from another order of additions alone."""

# Another machine rounds differently in every layer, but `wobble` disturbs only the inputs.
_WOBBLES = 10
# Kernels for 8-bit integers round differently, by a step or two of the output.
_STEPS = 2


class Tensor(Model):
    name: str
    dtype: Verbatim | None = None
    shape: list[int] | None = None


class Output(Tensor):
    """Enough of an output to measure its distance from the same output on another machine."""

    non_finite: int | None = None
    """How many values are NaN or infinite. They count as zero in the figures below."""
    rms: float | None = None
    samples: list[float] | None = None
    """Values at fixed places. Left out when the inputs were the user's own."""
    sketch: list[float] | None = None
    """A count sketch: every value, with a fixed random sign, added to one of a few sums. The
    distance between two sketches estimates the Euclidean distance between the outputs."""
    wobble: float | None = None
    """The RMS change in a second run, with the inputs moved by as much as rounding moves them.
    It is large for a model that draws random numbers, or that sorts near ties."""
    guessable: bool | None = None
    """For the user's own inputs: whether the output could be worked out from the figures above.
    If so, redaction removes `rms`, `sketch` and `wobble`."""
    error_of_defaults: float | None = None
    """In a retry whose figures were removed: how far the output with default settings is from this
    one, as a share of this one's RMS. It is zero if rounding explains the difference."""

    @property
    def withheld(self) -> bool:
        """Whether redaction removed the figures by which it is compared."""
        return bool(self.guessable) and self.sketch is None

    def tolerance(self, other: "Output") -> float:
        """The RMS error that rounding can explain, with this output as the reference."""
        wobble = other.wobble if self.wobble is None else self.wobble
        steps = _STEPS if self.dtype in ("int8", "uint8") else 0
        return max(ROUNDING * (self.rms or other.rms or 0.0), _WOBBLES * (wobble or 0.0), steps)


class Attempt(Model):
    outcome: Literal["ok", "failed", "not tried"] = "not tried"
    failure: Failure | None = None
    precision: Verbatim | None = None
    """The precision that the runtime says it used."""
    device_used: Verbatim | None = None
    outputs: list[Output] | None = None


class Retry(Attempt):
    setting: Setting


class Trial(Attempt):
    """The attempt with the runtime's defaults, and any others that it led to."""

    model: str
    """The model's name, as in the models section."""
    runtime: Verbatim
    device: Verbatim
    """The device or provider that was asked for."""
    reason: str | None = None
    """Why it was not tried."""
    inputs: list[Tensor] | None = None
    inputs_from: Literal["seed", "user"] | None = None
    inputs_digest: Verbatim | None = None
    """Outputs can be compared only where this is equal."""
    inputs_guessable: bool | None = None
    """For the user's own inputs: whether they are so few or so uniform that a search could find
    them. If so, redaction removes the digest and the figures of every output."""
    seconds: float | None = None
    """The shortest of a few inferences, after warming up. It varies from run to run."""
    cpu_wait_seconds: float | None = None
    """An estimate of the part of `seconds` that was lost waiting for a CPU, because of other work
    or a CPU quota. Only Linux counts this. It varies from run to run."""
    retries: list[Retry] = []
    intermittent: bool | None = None
    """Whether the defaults also worked when they were tried again after a safer setting."""

    def retry(self, setting: Setting) -> Retry | None:
        return next((each for each in self.retries if each.setting == setting), None)

    @property
    def inputs_withheld(self) -> bool:
        """Whether redaction removed the digest of the inputs."""
        return bool(self.inputs_guessable) and self.inputs_digest is None

    @property
    def cure(self) -> Retry | None:
        """The setting with which it ran, if it does not run without."""
        if self.outcome != "failed" or self.intermittent:
            return None
        return next((each for each in self.retries if each.outcome == "ok"), None)
