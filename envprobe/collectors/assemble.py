"""Run every collector on a target, and put the report together."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timezone
from functools import cache, partial
from typing import ParamSpec, TypeVar

from envprobe import __version__
from envprobe.collectors.accelerators import collect_accelerators
from envprobe.collectors.background import in_background
from envprobe.collectors.cpu import collect_cpu
from envprobe.collectors.inventory import Inventory
from envprobe.collectors.libraries import collect_libraries
from envprobe.collectors.limits import collect_limits
from envprobe.collectors.packages import collect_packages
from envprobe.collectors.process import ask_process
from envprobe.collectors.python import Interpreter, collect_python
from envprobe.collectors.runtimes import Started, collect_runtimes, start_probes
from envprobe.collectors.system import collect_system
from envprobe.collectors.target import Target
from envprobe.collectors.variables import collect_variables
from envprobe.hosts.base import HostError
from envprobe.hosts.local import LocalHost
from envprobe.report.accelerators import Accelerators
from envprobe.report.base import Section
from envprobe.report.cpu import Cpu
from envprobe.report.document import Report
from envprobe.report.libraries import Libraries
from envprobe.report.limits import Limits
from envprobe.report.models import Models
from envprobe.report.packages import Packages
from envprobe.report.python import Python
from envprobe.report.runtimes import Runtimes
from envprobe.report.system import System
from envprobe.report.variables import Variables

P = ParamSpec("P")
S = TypeVar("S", bound=Section)
T = TypeVar("T")

Progress = Callable[[str], None]


def assemble(target: Target, chosen_because: str, progress: Progress) -> Report:
    """The report, not yet redacted. A collector that fails costs its section and no more."""
    progress("Asking the interpreter")
    launched = target
    process = in_background(lambda: _guarded(lambda: ask_process(launched), lambda _: None))
    # Early, so that a connection that drops later has given these.
    machine = in_background(
        lambda: (
            _section(Cpu, collect_cpu, launched, process()),
            _section(Limits, collect_limits, launched, process()),
            _section(System, collect_system, launched, process()),
        )
    )
    interpreter = _guarded(
        lambda: collect_python(launched, chosen_because),
        lambda gaps: Interpreter(Python(status="failed", gaps=gaps)),
    )
    python = interpreter.section
    if interpreter.environ is not None and target.pid is None:
        target = replace(target, environ=interpreter.environ)
    if not python.known or python.failure:
        # Every probe would fail for that one reason, and say nothing about its own subject.
        target = replace(target, python=None)

    for_runtimes = replace(target, probe=target.probe and target.python is not None)
    is_local = isinstance(target.host, LocalHost)
    started: Started = dict
    if is_local:
        started = _guarded(lambda: start_probes(for_runtimes, python), lambda _: dict)
    else:
        machine()
    progress("Reading packages")
    inventory = _guarded(
        lambda: collect_packages(target, interpreter),
        lambda gaps: Inventory(Packages(status="failed", gaps=gaps)),
    )
    gather = partial(_section, Runtimes, collect_runtimes, for_runtimes, inventory, started)
    runtimes = cache(gather) if is_local else in_background(gather)
    accelerators = in_background(
        lambda: _section(Accelerators, collect_accelerators, target, inventory)
    )

    def wait_for_runtimes() -> Runtimes:
        progress("Waiting for the runtimes' probes")
        return runtimes()

    progress("Resolving native libraries")
    libraries = _section(Libraries, collect_libraries, target, python, inventory, wait_for_runtimes)
    probed = wait_for_runtimes()
    models = Models(gaps=["no --model was given"])
    if target.models:
        from envprobe.collectors.models import collect_models
        from envprobe.collectors.trials import try_models

        progress("Reading models")
        models = _section(Models, collect_models, target)
        progress("Trying models")
        probed = _guarded(
            lambda: try_models(for_runtimes, runtimes(), models),
            lambda gaps: runtimes().model_copy(update={"status": "partial", "gaps": gaps}),
        )
    progress("Waiting for the GPU drivers")
    return Report(
        envprobe_version=__version__,
        created=datetime.now(timezone.utc).replace(microsecond=0),
        cpu=machine()[0],
        os=machine()[2],
        limits=machine()[1],
        variables=_section(Variables, collect_variables, target),
        python=python,
        packages=inventory.packages,
        libraries=libraries,
        accelerators=accelerators(),
        runtimes=probed,
        models=models,
    )


def _section(kind: type[S], collector: Callable[P, S], /, *args: P.args, **keywords: P.kwargs) -> S:
    return _guarded(
        lambda: collector(*args, **keywords), lambda gaps: kind(status="failed", gaps=gaps)
    )


def _guarded(work: Callable[[], T], failed: Callable[[list[str]], T]) -> T:
    try:
        return work()
    except HostError as error:
        return failed([str(error)])
    except Exception as error:
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{frame.filename.rpartition('envprobe/')[2]}:{frame.lineno}"
        return failed([f"a bug in envprobe, at {place}: {type(error).__name__}: {error}"[:500]])
