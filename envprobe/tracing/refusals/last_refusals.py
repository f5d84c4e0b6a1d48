"""Choose the last requests that failed and that no later one satisfied, and explain each."""

import contextlib
import errno
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from envprobe.report.sections.run import ABOUT_A_DOWNLOAD, IN_A_CACHE, Raised, Refusal
from envprobe.tracing.process.programs import Program
from envprobe.tracing.refusals import files, installed
from envprobe.tracing.refusals.requests import Request, from_error
from envprobe.tracing.refusals.variables import with_variable

MOST_REFUSALS = 20

_MOST_EXPLAINED = 100
_LAST_LINES = 15
_WRITES = ("write", "create")
_USE_SHARED_MEMORY = ("multiprocessing/synchronize.py", "multiprocessing/shared_memory.py")
_NO_MODULE = re.compile(r"No module named '(\w+)'")
_ABOUT_A_DISPLAY = re.compile("display|X server", re.IGNORECASE)


@dataclass(frozen=True)
class Ending:
    """What is known of the process when it has ended."""

    program: Program
    exceptions: Sequence[Raised]
    output: str
    """The end of its error output. Empty if it succeeded."""
    obtained: set[str]
    """The names of the programs that it started, and of the libraries that it loaded."""
    parent: Program | None = None
    """The Python that started it, if one did."""

    @property
    def error(self) -> str:
        said = "\n".join(raised.message for raised in self.exceptions)
        return said or "\n".join(self.output.strip().splitlines()[-_LAST_LINES:])


def last_refusals(sources: Iterable[Iterable[Request]], ending: Ending) -> list[Refusal]:
    """Each source has its most recent request last. So has the result, within each source."""
    found: dict[str, Refusal] = {}
    quoted = from_error(ending.error, ending.output, ending.program.cwd or "/")
    for requests in (*sources, _for_semaphores(ending), quoted):
        for request in _unsatisfied(list(requests), ending):
            with contextlib.suppress(OSError, ValueError):
                if refusal := _refusal(request, ending):
                    found[refusal.name] = _joined(found.get(refusal.name), refusal)
    refusals = [*found.values(), *filter(None, _named_by_error(ending))]
    kept = sorted(refusals, key=lambda each: _interest(each, ending))[-MOST_REFUSALS:]
    return [each for each in refusals if each in kept]


def _for_semaphores(ending: Ending) -> Iterator[Request]:
    """The C library keeps them in /dev/shm, and the error does not say so."""
    for frame in (frame for raised in ending.exceptions for frame in raised.frames[-1:]):
        if frame.file.endswith(_USE_SHARED_MEMORY):
            yield Request("write", "/dev/shm", "python", [(frame.file, frame.function or "")])


def _unsatisfied(requests: list[Request], ending: Ending) -> list[Request]:
    """A search tries one name in many folders, and a cache is tried in one folder after another."""
    failed: dict[tuple[str, str], Request] = {}
    seen, got, wrote = set(), set(), set[tuple[str, str]]()
    for request in reversed(requests):
        action, name, asker = request.action, os.path.basename(request.name), request.callers[:1]
        error = _error(request)
        if not error:
            seen.add(name)
            got.add((action, name))
            wrote.update(asker if action == "write" else ())
            continue
        is_satisfied = (action, name) in got or (error == errno.ENOENT and name in seen)
        if request.source in ("error", "frames"):
            is_satisfied = False
        elif action in _WRITES:
            is_satisfied |= error == errno.ENOENT or (
                not wrote.isdisjoint(asker) and not name.endswith("-journal")
            )
        if action in ("execute", "load") and "/" not in request.name and request.source != "error":
            is_satisfied |= any(f"{each}.".startswith(f"{name}.") for each in ending.obtained)
        if not is_satisfied and len(failed) < _MOST_EXPLAINED:
            failed.setdefault((action, request.name), request._replace(error=error))
    return list(failed.values())[::-1]


def _error(request: Request) -> int:
    """A name that is searched for counts as not found, until it has been looked up."""
    if request.error is not None or "/" not in request.name:
        return errno.ENOENT if request.error is None else request.error
    try:
        return files.error_now(request)
    except (OSError, ValueError):
        return 0


def _refusal(request: Request, ending: Ending) -> Refusal | None:
    program, name = ending.program, request.name
    refusal: Refusal | None
    if request.action == "locale":
        refusal = installed.missing_locale(name, program.environ)
    elif "/" not in name:
        find = installed.missing_library if request.action == "load" else installed.missing_program
        refusal = find(name, program)
    else:
        cwd = program.cwd or "/"
        kind, script = program.python_task
        beside = [os.path.dirname(os.path.normpath(os.path.join(cwd, script)))] * (kind == "script")
        refusal = files.explained(request, request.error or errno.ENOENT, [cwd, *beside])
        # A frame also holds paths that nothing has asked for, such as an output that is to come.
        is_download = IN_A_CACHE.search(name) and ABOUT_A_DOWNLOAD.search(ending.error)
        if request.source == "frames" and refusal.reason == "absent" and not is_download:
            return None
        if refusal.reason is None and refusal.error == "ENOENT":
            return None
        if refusal.reason == "elsewhere":
            code = [file for file, _ in request.callers]
            code += (frame.file for raised in ending.exceptions for frame in raised.frames)
            refusal = with_variable(refusal, program.environ, code)
    return refusal and refusal.model_copy(
        update={
            "source": request.source,
            "asked_by": request.callers[0][0] if request.callers else None,
            "in_failing_call": _in_failing_call(request, ending.exceptions),
        }
    )


def _in_failing_call(request: Request, exceptions: Sequence[Raised]) -> bool:
    """Whether a function that raised was running when the request was made."""
    raising = {(f.file, f.function) for raised in exceptions for f in raised.frames[-1:]}
    # All that a module does as it is imported lies inside its one frame.
    callers = [c for at, c in enumerate(request.callers) if at == 0 or c[1] != "<module>"]
    return request.source == "frames" or not raising.isdisjoint(callers)


def _joined(first: Refusal | None, second: Refusal) -> Refusal:
    """The earlier source knows better what was asked, unless only the later one was forbidden."""
    if first is None or (first.error == "ENOENT" and second.error != "ENOENT"):
        return second
    more = second.model_dump(include={"asked_by", "variable", "better_value", "in_failing_call"})
    return first.model_copy(update={key: getattr(first, key) or more[key] for key in more})


def _named_by_error(ending: Ending) -> Iterator[Refusal | None]:
    program, error = ending.program, ending.error
    missing = (_NO_MODULE.fullmatch(raised.message) for raised in ending.exceptions)
    of_parent = None
    if ending.parent and (first := next(filter(None, missing), None)):
        of_parent = installed.module_of_parent(first[1], program, ending.parent)
    if of_parent:
        yield of_parent
    elif ending.exceptions and (match := _NO_MODULE.fullmatch(ending.exceptions[-1].message)):
        yield installed.module_of_other_pip(match[1], program) or installed.module_nearby(
            match[1], program
        )
    if "unsupported locale" in error or "locale::facet" in error:
        names = (program.environ[each] for each in installed.locale_variables(program.environ))
        yield from (installed.missing_locale(n, program.environ) for n in dict.fromkeys(names))
    if _ABOUT_A_DISPLAY.search(error):
        yield installed.missing_display(program.environ)


def _interest(refusal: Refusal, ending: Ending) -> int:
    is_named = os.path.basename(refusal.name) in ending.error or refusal.kind != "file"
    return is_named + refusal.in_failing_call + 2 * (refusal.reason != "absent")
