"""One attempt to load, compile and run the user's model."""

from typing import Any, Callable, Dict, List, NamedTuple, Optional, Tuple

from envprobe.probes.channel import emit
from envprobe.probes.runtimes import steps, tensors
from envprobe.probes.runtimes.stopwatch import Stopwatch, Timing
from envprobe.probes.runtimes.tensors import Port

MOST_OUTPUTS = 16

_MOST_TIMED_RUNS = 10
_TIMING_SECONDS = 0.5

Outputs = List[Tuple[str, Any]]
Compiled = NamedTuple(
    "Compiled", [("inputs", List[Port]), ("infer", Callable[[List[Any]], Outputs])]
)
Loader = Callable[[str, str, Optional[str]], Compiled]
"""Takes the model's path, the device and a safer setting, and announces its own stages."""


def probe_or_try(arguments: Dict[str, Any], probe: Callable[[], None], load: Loader) -> None:
    if "model" in arguments:
        steps.run(lambda: _attempt(load, arguments), arguments)
    else:
        steps.run(probe, arguments)


def running_as(**values: Optional[str]) -> None:
    """Report the `precision` or the `device_used` as soon as it is known."""
    emit(**{name: value for name, value in values.items() if value})


def _attempt(load: Loader, arguments: Dict[str, Any]) -> None:
    model = load(arguments["model"], arguments["device"], arguments["setting"])
    files = arguments["inputs"]
    steps.stage("inputs")
    arrays = tensors.read(files, model.inputs) if files else tensors.invent(model.inputs)
    if files:
        # The digest is recorded even if inference crashes.
        _judge_inputs(arrays, 1)
    try:
        first = _infer(model, arrays)
    except Exception:
        alike = None if files else steps.optional(lambda: tensors.invent(model.inputs, alike=True))
        if alike is None or tensors.digest(alike) == tensors.digest(arrays):
            raise
        first = steps.optional(lambda: _infer(model, alike))
        if first is None:
            _announce(model, arrays)
            raise
        arrays = alike
    private, count = bool(files), len(first)
    if private:
        _judge_inputs(arrays, count)
    emit(outputs=[tensors.summarise(name, value, None, private, count) for name, value in first])
    nudged = steps.optional(lambda: tensors.nudged(arrays))
    stopwatch = Stopwatch()
    second = None if nudged is None else steps.optional(lambda: model.infer(nudged))
    took = stopwatch.read()
    if second is not None:
        pairs = zip(first, second)
        emit(outputs=[tensors.summarise(name, a, b, private, count) for (name, a), (_, b) in pairs])
        if not arguments["setting"]:
            steps.optional(lambda: _time(model, arrays, took))


def _time(model: Compiled, arrays: List[Any], second_run: Timing) -> None:
    """The first run has warmed it up. A model that is slow is not run a third time."""
    times = [second_run]
    while len(times) <= _MOST_TIMED_RUNS and sum(t.seconds for t in times) < _TIMING_SECONDS:
        stopwatch = Stopwatch()
        model.infer(arrays)
        times.append(stopwatch.read())
    seconds, waited = min(times, key=lambda each: each.seconds)
    emit(seconds=_rounded(seconds), cpu_wait_seconds=None if waited is None else _rounded(waited))


def _rounded(seconds: float) -> float:
    return float("{:.3g}".format(seconds))


def _infer(model: Compiled, arrays: List[Any]) -> Outputs:
    _announce(model, arrays)
    steps.stage("infer")
    return model.infer(arrays)[:MOST_OUTPUTS]


def _judge_inputs(arrays: List[Any], outputs: int) -> None:
    emit(inputs_guessable=all(tensors.is_guessable(array, outputs) for array in arrays))


def _announce(model: Compiled, arrays: List[Any]) -> None:
    emit(
        inputs=[tensors.outline(port.name, array) for port, array in zip(model.inputs, arrays)],
        inputs_digest=tensors.digest(arrays),
    )
