"""Write pieces of the model, feed them their real inputs, and see whether they have the fault."""

import shutil
from collections.abc import Callable
from typing import Any, NamedTuple

from envprobe.diagnosis.result import Trial
from envprobe.diagnosis.wording import counted, ending, listed
from envprobe.experiments.isolate.faults import Fault
from envprobe.experiments.isolate.graph import Graph, Piece, Uncuttable, Value
from envprobe.experiments.isolate.runs import Run, Runner, Specimen
from envprobe.experiments.isolate.weights import Weights


class Verdict(NamedTuple):
    shows: bool | None
    """None if it failed in another way."""
    ending: str
    reference: Run = Run()


class Bench:
    def __init__(
        self, graph: Graph, fault: Fault, runner: Runner, record: Callable[[Trial], None]
    ) -> None:
        self.graph, self.fault, self.runner, self.record = graph, fault, runner, record
        self.verdicts: dict[Piece, Verdict] = {}
        # With no way that works, the failing one can still compute what comes before the fault.
        self._donor = fault.reference or next(iter(fault.cures), fault.way)
        self._values = self._model_inputs()

    def shows(self, piece: Piece) -> bool | None:
        if piece not in self.verdicts:
            specimen = self.specimen(piece)
            if specimen is None:
                self.verdicts[piece] = Verdict(None, "its inputs could not be computed")
            else:
                self.verdicts[piece] = self.judge(specimen, self.describe(piece))
                shutil.rmtree(specimen.path.parent)
        return self.verdicts[piece].shows

    def specimen(self, piece: Piece, randomise: bool = False) -> Specimen | None:
        needed = self.graph.needs(piece)
        missing = [name for name in needed if name not in self._values]
        if missing and (source := self.specimen(self.graph.making(missing))):
            run = self.runner.piece(self._donor, source, keep=True)
            self._values.update(run.saved)
            shutil.rmtree(source.path.parent)
        if any(name not in self._values for name in needed):
            return None
        path, weights = self.runner.folder() / f"model{self.graph.suffix}", Weights(randomise)
        self.graph.write(piece, self._values, path, weights)
        return Specimen(path, {name: self._values[name] for name in needed}, piece.outputs, weights)

    def judge(self, specimen: Specimen, description: str, keep: bool = False) -> Verdict:
        """With `keep`, the reference's outputs are saved."""
        fault = self.fault
        run = self.runner.piece(fault.way, specimen)
        if run.failure:
            verdict = Verdict(fault.is_like(run.failure) or None, ending(run.failure))
        elif run.outputs is None:
            verdict = Verdict(None, "could not be tried")
        elif fault.reference is None:
            verdict = Verdict(False, "runs")
        else:
            right = self.runner.piece(fault.reference, specimen, keep=keep, wobble=True)
            if {each.name for each in right.outputs or ()} != {each.name for each in run.outputs}:
                verdict = Verdict(None, "has no reference to compare with")
            elif apart := fault.departure(right, run):
                verdict = Verdict(True, apart.text, right)
            else:
                verdict = Verdict(False, "agrees with the reference", right)
        self.note(description, verdict, run.seconds)
        return verdict

    def note(self, description: str, verdict: Verdict, seconds: float | None = None) -> None:
        self.record(trial(description, verdict.shows, verdict.ending, seconds))

    def describe(self, piece: Piece) -> str:
        graph, count = self.graph, len(piece.operators)
        kinds = [graph.nodes[at].kind for at in piece.operators]
        if count == 1:
            return f"{kinds[0]} alone"
        if piece == graph.first(count):
            return f"the first {count} operators, to {kinds[-1]}"
        if piece == graph.after(len(graph.operators) - count):
            return f"the last {count} operators"
        return f"{counted(count, 'operator')}: {listed(kinds)}"

    def _model_inputs(self) -> dict[str, Value]:
        tried = self.fault.tried
        ports: list[tuple[str, str, Any]]
        if tried.trial.inputs:
            ports = [(each.name, each.dtype or "", each.shape) for each in tried.trial.inputs]
        else:
            # It failed before it came to its inputs.
            stated = tried.model.inputs.items if tried.model else []
            ports = [(each.name or "", each.type or "", each.shape) for each in stated]
        saved = self.runner.inputs(self.fault.way, ports)
        if len(saved) != len(self.graph.inputs):
            raise Uncuttable("its inputs could not be made; give them with --input")
        in_order = zip(self.graph.inputs.items(), saved.values(), strict=True)
        return {
            tensor: next((saved[name] for name in names if name in saved), value)
            for (tensor, names), value in in_order
        }


def trial(description: str, shows: bool | None, how: str, seconds: float | None = None) -> Trial:
    return Trial(
        purpose="search",
        changes=[description],
        outcome="fails-otherwise" if shows is None else "fails" if shows else "works",
        ending=how,
        seconds=seconds,
    )
