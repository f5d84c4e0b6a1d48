"""The steps of `envprobe fix`: the plan, the baseline, the search, its proof, and `--apply`."""

import os
import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain

from packaging.utils import canonicalize_name

from envprobe.diagnosis.result import Diagnosis
from envprobe.diagnosis.wording import clipped, listed
from envprobe.experiments.apply.install import apply_changes, why_not_applicable, why_unfinished
from envprobe.experiments.fix import conclusions
from envprobe.experiments.fix.environments import Environments
from envprobe.experiments.fix.explore import Explorer
from envprobe.experiments.fix.failure import Failure
from envprobe.experiments.fix.guesses import Situation
from envprobe.experiments.fix.outcome import INTERRUPTED, Outcome
from envprobe.experiments.fix.own_names import Support, own_names, support_for
from envprobe.experiments.fix.project import find_project
from envprobe.experiments.fix.refine import Cure, Refiner
from envprobe.experiments.flakiness import confirm_cure
from envprobe.experiments.scratch.baseline import copy_fails
from envprobe.experiments.scratch.consent import (
    Confirm,
    ExperimentError,
    Plan,
    Progress,
    ask,
    real_files_warnings,
)
from envprobe.experiments.scratch.recorded_runs import Trials
from envprobe.experiments.scratch.redirect_command import redirected
from envprobe.experiments.scratch.run_command import (
    UNTRACED_WRAPPER,
    Request,
    record_run,
    scratch_folder,
)
from envprobe.experiments.scratch.search import (
    FAILS,
    NOTHING,
    WORKS,
    Changes,
    Flaky,
    Search,
)
from envprobe.experiments.scratch.switch_python import plain_python
from envprobe.experiments.scratch.uv import find_uv
from envprobe.experiments.scratch.validate_values import vetted_pin
from envprobe.hidden_interrupts import forget_interrupts
from envprobe.report.document import Report
from envprobe.tracing.process.launch import locate


@dataclass(frozen=True)
class Options:
    apply: bool
    keep: Sequence[str]
    since: date | None
    search_time: float


class _OutOfTime(Exception):
    pass


@dataclass
class _TimedTrials(Trials):
    """Stops the search when envprobe's own work has taken too long."""

    deadline: float | None = None

    def check_time(self) -> None:
        in_command = sum(trial.seconds or 0 for trial in self.done)
        if self.deadline is not None and time.monotonic() - in_command > self.deadline:
            raise _OutOfTime

    def set_up(self) -> None:
        began = time.monotonic()
        super().set_up()
        if self.deadline is not None:
            self.deadline += time.monotonic() - began

    def complete(self, changes: Changes) -> Changes:
        self.check_time()
        return super().complete(changes)


def fix(
    request: Request,
    setup: str | None,
    options: Options,
    confirm: Confirm,
    progress: Progress,
    failed: Callable[[Report], None],
) -> Diagnosis:
    for name in options.keep:
        if not vetted_pin(name, "0"):
            raise ExperimentError(f"--keep {name}: give only the name of an installed package")
    if options.since and not date(2005, 1, 1) <= options.since <= date.today():
        raise ExperimentError(
            f"--since {options.since}: give a past day on which the command worked"
        )
    locate(request.command[0], os.environ)
    find_uv()
    ask(confirm, _plan(request, setup, options))
    with scratch_folder() as folder:
        trials = _TimedTrials(request, setup, folder, progress)
        trials.deadline = time.monotonic() + options.search_time
        # Tracing files slows a command down, which must not decide its outcome.
        is_timed = request.survives or request.slower_than
        if trials.original(trace_files=not is_timed) == WORKS or not trials.failure:
            return conclusions.no_failure(trials)
        failed(trials.failure.report)
        return _Session(trials, options).carry_out()


def _plan(request: Request, setup: str | None, options: Options) -> Plan:
    heading = (
        f"`{clipped(shlex.join(request.command), 200)}` will run about "
        f"{40 if request.slower_than else 20} times, for at most {request.timeout:g} s each: first "
        "as it is, and then in a temporary copy of its environment. "
    )
    if options.apply:
        heading += (
            "If envprobe proves a cure, it then installs it. That needs a plain virtual "
            "environment."
        )
    else:
        heading += "Changes are made only in the copy."
    lists = {
        "May install, as wheels from your own indexes": [
            "other releases of your packages",
            "packages that they or your project require",
            "the well-known package that provides a missing module",
        ],
        "May also try": [
            "other environment variables and limits",
            "another Python, which uv may download",
        ],
        "Will not change": [*options.keep, "local, editable and GPU-specific builds"],
    }
    return Plan(heading, lists, real_files_warnings(setup))


class _Session:
    def __init__(self, trials: _TimedTrials, options: Options) -> None:
        assert trials.failure
        self._trials, self._options, self._first = trials, options, trials.failure
        self._search = Search(trials, [], runs=[(NOTHING, FAILS)])
        self._outcome = Outcome(trials, self._search, find_project(self._first.private))
        self._outcome.notes += self._outcome.project.unreadable
        self._refiner: Refiner | None = None

    def carry_out(self) -> Diagnosis:
        outcome = self._outcome
        try:
            self._make_copy()
            if not copy_fails(self._trials, outcome.notes):
                return conclusions.not_reproduced(outcome)
            self._search.runs.append((NOTHING, FAILS))
            self._find_and_prove()
        except Flaky:
            return conclusions.flaky_command(outcome)
        except KeyboardInterrupt:
            forget_interrupts()
            outcome.stopped = INTERRUPTED
            if self._refiner and not outcome.is_proved:
                outcome.cures = [self._refiner.best]
        if outcome.is_proved and self._options.apply:
            self._apply(outcome.cures[0])
        return conclusions.cured(outcome) if outcome.cures else conclusions.no_cure(outcome)

    def _make_copy(self) -> None:
        trials, fails = self._trials, self._first.private
        keep = [canonicalize_name(name) for name in self._options.keep]
        if absent := [name for name in keep if name not in fails.packages.active()]:
            raise ExperimentError(f"--keep: the command's Python does not have {listed(absent)}")
        if unfinished := why_unfinished(fails):
            raise ExperimentError(f"nothing was tried, because {unfinished}")
        if self._first.untraced and not plain_python(trials.request.command, os.environ):
            self._outcome.notes.append(UNTRACED_WRAPPER)
        if not fails.python.executable:
            return
        trials.set_up()
        trials.progress("Making a temporary copy of the environment")
        project = self._outcome.project
        environments = Environments(trials.folder, fails, project, keep, trials.progress)
        trials.copies = self._outcome.environments = environments

    def _find_and_prove(self) -> None:
        trials, outcome = self._trials, self._outcome
        while True:
            self._find()
            if not outcome.cures:
                return
            deadline, trials.deadline = trials.deadline, None
            trials.progress("Repeating the command with and without the cure")
            if self._prove(outcome.cures[0]):
                return
            # The command passed by skipping its work. Search again, and watch every run for that.
            trials.deadline, outcome.cures, self._refiner = deadline, [], None
            self._search.runs[:] = [run for run in self._search.runs if run[1] != WORKS]

    def _find(self) -> None:
        trials, outcome, first = self._trials, self._outcome, self._first
        situation = Situation(first, outcome.environments, outcome.project, self._options.since)
        outcome.explorer = Explorer(situation, self._search, self._inspect, trials.check_time)
        upgrade, passed = None, NOTHING
        try:
            stages = outcome.explorer.find(Failure(first.private, first.stdout))
            if stages:
                outcome.stages, passed = stages, self._search.runs[-1][0]
                self._refiner = Refiner(self._search, outcome.environments, stages)
                trials.progress("The command passes. Looking for the smallest change")
                self._refiner.refine()
                upgrade = self._refiner.upgrade()
        except _OutOfTime:
            outcome.stopped = f"it had used its {self._options.search_time:g} seconds"
        if self._refiner and not self._ignores_a_typo([self._refiner.best.whole, passed]):
            cures = filter(None, (self._refiner.best, upgrade))
            outcome.cures = sorted(cures, key=self._refiner.size)

    def _ignores_a_typo(self, passing: Sequence[Changes]) -> bool:
        """Look in the releases that pass for each name of the user's that an error refused."""
        outcome, environments = self._outcome, self._outcome.environments
        changed = {change.name for change in passing[0] if change.pin}
        outcome.doubted_name = None
        for failure in (stage.failure for stage in outcome.stages):
            if not environments or changed.isdisjoint(failure.suspects):
                continue
            # A function may hand its keywords on to another package.
            others = sorted(failure.here.workload.with_dependencies(failure.suspects))
            for name in own_names(failure):
                files = [environments.files_of(changes, ()) for changes in passing]
                support = support_for(
                    name, chain(*files, environments.files_of(passing[0], others))
                )
                if support == Support.NONE:
                    outcome.typo = name
                elif support == Support.UNCLEAR:
                    outcome.doubted_name = name
        return outcome.typo is not None

    def _prove(self, cure: Cure) -> bool:
        """False if the cure turns out to skip the work. Raises `Flaky`."""
        trials, search = self._trials, self._search
        if trials.missed == "time":
            controls = [NOTHING, *search.without_each(cure.changes)]
            if not (timings := trials.time_cure(cure.whole, controls)):
                raise Flaky
            self._outcome.timings, self._outcome.is_proved = timings, True
            return True
        was_watching, trials.watch_line = trials.watch_line, True
        if (first := trials.run(cure.whole, "repeat")) != WORKS:
            if was_watching or cure.whole not in trials.skipped:
                raise Flaky
            return False
        search.runs.append((cure.whole, first))
        trials.watch_line = was_watching
        if not confirm_cure(
            lambda: search.again(cure.whole, "repeat") == WORKS,
            lambda: search.again(NOTHING, "repeat") == FAILS,
            passes=1,
        ):
            raise Flaky
        self._outcome.is_proved = True
        return True

    def _inspect(self) -> Failure | None:
        """Collect a report on the copy, which is still as the last trial had it."""
        trials, environments, report = self._trials, self._outcome.environments, self._first.private
        last, whole = trials.last, self._search.runs[-1][0]
        if not last or whole in trials.skipped or last.private.run.outcome == "timeout":
            return None
        if environments and (scratch := environments.arranged):
            environ = redirected(trials.request, whole, report.python.prefix, scratch).environ
            request = Request((), environ, python=str(scratch.prefix / "bin/python"))
            report = record_run(request, trials.folder).private
        return Failure(report.model_copy(update={"run": last.private.run}), last.stdout)

    def _apply(self, cure: Cure) -> None:
        trials, outcome, fails = self._trials, self._outcome, self._first.private
        changes = sorted(cure.whole, key=lambda change: change.name)
        outcome.not_applied = outcome.doubt or why_not_applicable(fails, changes)
        if outcome.not_applied or not outcome.environments:
            return

        def passes() -> bool:
            first, request = len(trials.done), trials.request
            if request.slower_than:
                # Without bytecode for the new files, each run would spend its time compiling them.
                trials.request = replace(request, environ=dict(os.environ))
            result = trials.original()
            applied = (t.model_copy(update={"purpose": "applied"}) for t in trials.done[first:])
            trials.done[first:] = applied
            return result == WORKS

        uv = outcome.environments.uv
        outcome.applied = apply_changes(changes, fails, uv, trials.folder, passes, trials.progress)
        if not outcome.applied.passes and not outcome.applied.undo:
            outcome.not_applied = "the command still failed there, so the change was rolled back"
