"""What a command read, and what it asked for and did not get."""

import hashlib
import os
import re
from collections.abc import Sequence

from envprobe.report.base import Listing
from envprobe.report.sections.run import OwnModule, Refusal, RefusedLimit, Run
from envprobe.tracing.output.hook_log import HookLog
from envprobe.tracing.output.last_files import last_files
from envprobe.tracing.process import proc
from envprobe.tracing.process.process_tree import Process
from envprobe.tracing.process.supervisor import Trace
from envprobe.tracing.refusals.last_refusals import Ending, last_refusals
from envprobe.tracing.refusals.requests import from_error, from_hook, from_tracer
from envprobe.tracing.refusals.used_variables import used_variables

MOST_OPENED = 40

_NOT_OWN = re.compile(r"-packages/|/lib(64)?/python\d[\d.]*t?/")
_NOT_DATA = re.compile(
    r"^/(proc|sys|dev|etc|run|usr/(share|lib)/(locale|zoneinfo)|usr/lib/.*gconv)/"
    r"|\.(py[cdi]?|so(\.[\d.]+)?|dylib|dll)$|\.(dist|egg)-info/|-packages/[^/]*\.pth$|/pyvenv\.cfg$"
)


def opened(trace: Trace, logs: dict[Process, HookLog]) -> Listing[str]:
    """`logs` has the process that failed last. Only the last files are kept."""
    requests = (each for log in logs.values() for each in log.requests)
    paths = [os.path.normpath(path) for action, path, _ in requests if action == "read"]
    if trace.file_calls:
        read = (call for call in trace.file_calls.made if call.action == "read" and not call.error)
        paths += (call.path for call in read if call.process in logs)
    else:
        known = set(paths)
        paths += (path for path in trace.tree.models.named_files.read if path not in known)
    found: list[str] = []
    for path in dict.fromkeys(reversed(paths)):
        if not _NOT_DATA.search(path) and os.path.isfile(path) and os.access(path, os.R_OK):
            found.append(path)
        if len(found) == MOST_OPENED:
            break
    return Listing[str](items=found[::-1])


def with_requests(trace: Trace, run: Run, worker: Process, logs: Sequence[HookLog]) -> Run:
    """Paths are tested from outside, so that needs the same mounts as the command had."""
    if worker.program is None or (worker.limits and worker.limits.other_mounts):
        return run
    started = [p.program for p in trace.tree.all if p.program]
    obtained = [*run.libraries.items, *(path for p in started for path in (p.path, p.real_path))]
    output = (run.output or "") if run.failed else ""
    names = set(map(os.path.basename, obtained))
    pythons = (p.program for p in worker.lineage() if p is not worker and p.is_python)
    ending = Ending(worker.program, run.exceptions, output, names, next(pythons, None))
    sources = [
        from_tracer(trace.file_calls.made if trace.file_calls else ()),
        from_hook((each for log in logs for each in log.requests), "python"),
        from_hook((each for log in logs if log.exceptions for each in log.held), "frames"),
    ]
    refusals = Listing[Refusal](items=last_refusals(sources, ending))
    run = run.model_copy(update={"refusals": refusals})
    quoted = (each.name for each in from_error(ending.error, "", worker.program.cwd or "/"))
    read = [*run.opened.items, *(path for path in quoted if not _NOT_DATA.search(path))]
    requests = (each for log in logs for each in log.requests)
    written = {os.path.normpath(path) for action, path, _ in requests if action == "write"}
    limits = [RefusedLimit(**log.refused_limit) for log in logs if log.refused_limit]
    facts = {
        "refused_limit": limits[-1] if limits and run.failed else None,
        "last_files": last_files(read, written),
        "variables": used_variables(ending, run, logs),
        "own_modules": _own_modules(run, logs),
        "programs": sorted({os.path.basename(each.path) for each in started})[:MOST_OPENED],
    }
    return run.model_copy(update=facts)


def _own_modules(run: Run, logs: Sequence[HookLog]) -> list[OwnModule]:
    """A module whose import failed is only in the traceback."""
    failing = (frame.file for raised in run.exceptions for frame in raised.frames)
    paths = dict.fromkeys((*failing, *(path for log in logs for path in log.own_modules)))
    own = [path for path in paths if path.endswith(".py") and not _NOT_OWN.search(path)]
    return [
        OwnModule(path=path, digest=hashlib.sha256(proc.read(path)).hexdigest()[:8])
        for path in [each for each in own if os.path.isabs(each) and os.path.isfile(each)][
            :MOST_OPENED
        ]
    ]
