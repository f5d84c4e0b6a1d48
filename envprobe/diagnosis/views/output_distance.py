"""How far apart the outputs of two runs are, from the summaries that reports hold."""

import math
from typing import NamedTuple

from envprobe.report.sections.model_trials import Output, Retry, Trial

_LOOSEST = 0.05


class Distance(NamedTuple):
    output: str
    relative: float
    """RMS error as a share of the reference's RMS; infinite if only one has NaNs or infinities."""
    text: str
    inconclusive: bool = False
    """True if the inputs or chance may have caused it, however large it is."""

    @property
    def clause(self) -> str:
        return f"output {self.output} {self.text}"


def distance(reference: list[Output] | None, other: list[Output] | None) -> Distance | None:
    """The distance of the output that differs most, beyond what rounding explains.

    It is zero if all agree. It is None if none can be compared, or if those that can be agree and
    redaction has removed the figures of another.
    """
    found = partial_distance(reference, other)
    return None if found and not found.relative and withheld(reference, other) else found


def all_agree(reference: list[Output], other: list[Output]) -> bool:
    """Every output must be comparable, and so steady that a real difference would have shown."""
    pairs = _paired(reference, other)
    if not pairs or not len(pairs) == len(reference) == len(other):
        return False
    for ours, theirs in pairs:
        found = _between(ours, theirs)
        if found is None or found.relative or ours.non_finite != theirs.non_finite:
            return False
        if ours.tolerance(theirs) > _LOOSEST * (ours.rms or 0.0):
            return False
    # Outputs that are all zero say nothing about the model.
    return any(ours.rms for ours, _ in pairs)


def partial_distance(reference: list[Output] | None, other: list[Output] | None) -> Distance | None:
    """Like `distance`, but it ignores the outputs that cannot be compared."""
    pairs = _paired(reference or [], other or [])
    return _furthest([each for ours, theirs in pairs if (each := _between(ours, theirs))])


def distance_of_defaults(retry: Retry, trial: Trial) -> Distance | None:
    """How far a trial is from its own retry. This was measured before figures were removed."""
    measured = [
        Distance(
            each.name, error, f"is off by about {_share(error)}", inconclusive=bool(each.non_finite)
        )
        for each in retry.outputs or ()
        if (error := each.error_of_defaults)
    ]
    return _furthest([*measured, *filter(None, [distance(retry.outputs, trial.outputs)])])


def withheld(reference: list[Output] | None, other: list[Output] | None) -> list[str]:
    """The outputs that cannot be compared because redaction removed their figures."""
    pairs = _paired(reference or [], other or [])
    return [theirs.name for ours, theirs in pairs if ours.withheld or theirs.withheld]


def _furthest(found: list[Distance]) -> Distance | None:
    return max(
        found,
        key=lambda each: (not each.inconclusive and each.relative, each.relative),
        default=None,
    )


def _paired(reference: list[Output], other: list[Output]) -> list[tuple[Output, Output]]:
    by_name = {output.name: output for output in other}
    pairs = [(output, by_name[output.name]) for output in reference if output.name in by_name]
    if not pairs and len(reference) == len(other) == 1:
        return [(reference[0], other[0])]
    return pairs


def _between(ours: Output, theirs: Output) -> Distance | None:
    if ours.shape is None or theirs.shape is None:
        return None
    name, count = theirs.name, math.prod(ours.shape)
    if count != math.prod(theirs.shape):
        return Distance(name, 1.0, f"has shape {theirs.shape}, not {ours.shape}", inconclusive=True)
    if ours.non_finite == 0 and theirs.non_finite:
        return Distance(
            name, math.inf, f"has {theirs.non_finite} of {count} values NaN or infinite"
        )
    if not ours.sketch or not theirs.sketch or len(ours.sketch) != len(theirs.sketch):
        return None
    # Where the reference has NaNs too, the inputs make no sense to the model.
    if ours.rms is None or count <= 0 or (ours.non_finite or 0) > count / 2:
        return None
    samples = list(zip(ours.samples or (), theirs.samples or (), strict=False))
    if len(samples) == count:
        error = math.dist(*zip(*samples, strict=True)) / math.sqrt(count)
    else:
        error = math.dist(ours.sketch, theirs.sketch) / math.sqrt(count)
    sensitivity = theirs.wobble if ours.wobble is None else ours.wobble
    scale = ours.rms or theirs.rms or 0.0
    allowed = ours.tolerance(theirs)
    if not error > allowed or not scale:
        return Distance(name, 0.0, "agrees to within rounding")
    text = f"is off by about {_share(error / scale)}"
    # Users post diagnoses in public, and the RMS of a single value reveals that value.
    if not (ours.guessable or theirs.guessable):
        text += f" (RMS error {error:.2g} on values of {scale:.2g})"
    if samples:
        right, wrong = max(samples, key=lambda pair: abs(pair[0] - pair[1]))
        if abs(right - wrong) > allowed:
            text += f"; one value is {_number(wrong)} instead of {_number(right)}"
    # Kernels differ in how they propagate NaNs, so an output that has some proves nothing.
    return Distance(
        name, error / scale, text, inconclusive=sensitivity is None or bool(ours.non_finite)
    )


def _share(relative: float) -> str:
    return f"{float(f'{100 * relative:.2g}'):g}%" if relative < 10 else f"{relative:.2g} times"


def _number(value: float) -> str:
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e9 else f"{value:.5g}"
