"""Reduce the errors in a log to those that made the program fail.

A log does not say which of its tracebacks the program caught. One of several processes also holds
what the others printed when they lost the one that failed.
"""

import re
from itertools import pairwise

from envprobe.messages.printed_errors import only_follows, summary, unhandled
from envprobe.report.sections.run import Raised, Run

_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
# Python prints an exception in one of these, and goes on.
_CLEANUP = ("__del__", "_exitfunc", "_exit_function")
# Packages print these about optional parts, without saying that they go on.
_OFTEN_HARMLESS = ("ImportError", "ModuleNotFoundError", "OSError")
_DUMP_SCRIPTS = ("collect_env.py", "check_env.py")
_STICKY = re.compile(r"illegal memory access|device-side assert|unspecified launch failure")


def as_it_failed(run: Run) -> Run:
    """The run without the exceptions that were handled, or that only follow from another."""
    aside = _from_dump_script(run.exceptions)
    exceptions = [
        each.model_copy(update={"message": each.message.translate(_STRAIGHT_QUOTES)})
        for each in run.exceptions
        if each not in aside
    ]
    output = run.output and run.output.translate(_STRAIGHT_QUOTES)
    for each in aside:
        output = output and output.replace(summary(each), "")
    run = run.model_copy(update={"exceptions": exceptions, "output": output})
    causes = [each for each in exceptions if not _is_consequence(each)]
    is_passed_on = 0 < len(causes) < len(exceptions) or only_follows(output or "")
    run = run.model_copy(update={"exceptions": causes or exceptions})
    if run.source == "pasted" and run.signal == "SIGKILL":
        # Servers kill their own process tree when a worker raises.
        alive = run.model_copy(update={"signal": None, "crash": None})
        kept = unhandled(alive, is_passed_on)
        if any(each.frames and not _is_consequence(each) for each in kept):
            run = alive
    kept = unhandled(run, is_passed_on) or _last(exceptions)
    if run.source == "pasted":
        kept = _first_failure([e for e in run.exceptions if e in kept or _breaks_gpu(e)] or kept)
    return run.model_copy(update={"exceptions": kept})


def _breaks_gpu(raised: Raised) -> bool:
    """CUDA fails every later call after such an error, so catching it does not help."""
    return _STICKY.search(raised.message[:300]) is not None


def _first_failure(exceptions: list[Raised]) -> list[Raised]:
    """The first chain. Later errors follow from it, or come from the reporter's next attempts."""
    if not exceptions or exceptions[0].type in _OFTEN_HARMLESS:
        return exceptions
    for at, (earlier, later) in enumerate(pairwise(exceptions), 1):
        if not _is_chained(earlier, later):
            return exceptions[:at]
    return exceptions


def _is_chained(earlier: Raised, later: Raised) -> bool:
    """A traceback begins where it was caught, and the handler's own error passes through there."""
    if not earlier.frames or not later.frames or earlier.message[:80] in later.message:
        return True
    handler = earlier.frames[0]
    is_shared = (handler.file, handler.function) in {(f.file, f.function) for f in later.frames}
    return is_shared or earlier.type.endswith("RemoteTraceback")


def _last(exceptions: list[Raised]) -> list[Raised]:
    """If every cause was handled, the consequence is all that is known."""
    return [each for each in exceptions[-1:] if exceptions[1:] and _is_consequence(each)]


def _is_consequence(raised: Raised) -> bool:
    first = raised.frames[0] if raised.frames else None
    if first and (first.function in _CLEANUP or first.file.endswith("resource_tracker.py")):
        return True
    return only_follows(f"{raised.type}: {raised.message[:300]}".partition("\n")[0])


def _from_dump_script(exceptions: list[Raised]) -> list[Raised]:
    """Issue forms ask for the output of such a script, and people paste it even if it failed.

    If it is the only error, and the package is there but does not load, it is the complaint too.
    """
    found = [e for e in exceptions if any(f.file.endswith(_DUMP_SCRIPTS) for f in e.frames)]
    if len(found) < len(exceptions):
        return found
    return [each for each in found if each.frames[-1].file.endswith(_DUMP_SCRIPTS)]
