"""Runs after `startup_hook`, and logs the names of the variables that Python code reads.

It also logs the programs that are searched for on PATH. No value is ever logged.
No exception from here may reach the program.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, Iterator, List, Set, Tuple

_MOST_READS_OF_ONE = 8
_MOST_READS = 3000
_MOST_CALLERS = 3
_MOST_FRAMES = 3
_SHORTEST_VALUE = 4
_LONGEST_TEXT = 2000
_SEARCHES = ("which", "find_executable")
_MAPPING = ("<frozen os>", "<frozen _collections_abc>", os.__file__, "_collections_abc.py")


class _Watched:
    """Takes the place of one of the functions with which `os.environ` converts its keys.

    `os.environ` stays the same object, and a KeyError has the same frames. A copy or a pickle of
    it gets the original function.
    """

    def __init__(self, convert: "Callable[[Any], Any]", note: "Callable[[Any, Any], None]") -> None:
        self.convert, self.note = convert, note

    def __call__(self, key: "Any") -> "Any":
        converted = self.convert(key)
        self.note(key, converted)
        return converted

    def __reduce__(self) -> "Tuple[Any, ...]":
        return next, (iter([self.convert]),)


def start(hook: "Any") -> None:
    listed: Dict[str, str] = {}
    counts: Dict[str, int] = {}
    changed: Set[str] = set()
    searched: Set[str] = set()
    left = _MOST_READS

    def note_listed(_: "Any", name: str) -> None:
        listed[name] = name

    def note_asked(name: str, _: "Any") -> None:
        nonlocal left
        # A name that came from a listing is read because all are, as in a copy.
        if type(name) is not str or listed.get(name) is name or name in changed:
            return
        try:
            frame = sys._getframe(2)
            if name == "PATH" and left:
                left -= _log_search(hook, frame, searched)
            count = counts.get(name, 0)
            if frame.f_code.co_name in ("__setitem__", "__delitem__"):
                if left:
                    changed.add(name)
                    left -= 1
                    hook.write("variables_changed", [name])
            elif count < _MOST_READS_OF_ONE and left:
                counts[name], left = count + 1, left - 1
                hook.write("variables_read", [(name, _callers(frame))])
        except Exception:
            pass

    def exiting() -> None:
        try:
            texts = list(_texts_in_frames(getattr(sys, "last_value", None)))
            values = dict(environ) if texts else {}
            held = [name for name, value in values.items() if _is_in(value, texts)]
            if held:
                hook.write("variables_held", held)
        except Exception:
            pass

    environ: Any = os.environ
    environ.decodekey = _Watched(environ.decodekey, note_listed)
    environ.encodekey = _Watched(environ.encodekey, note_asked)
    hook.builtin("atexit").register(exiting)


def _log_search(hook: "Any", frame: "Any", searched: "Set[str]") -> bool:
    """`shutil.which` and its copies raise no audit event, but they read PATH."""
    while frame.f_code.co_filename.endswith(_MAPPING):
        frame = frame.f_back
    code = frame.f_code
    if code.co_name not in _SEARCHES or not code.co_argcount:
        return False
    program = frame.f_locals.get(code.co_varnames[0])
    if type(program) is not str or program in searched:
        return False
    searched.add(program)
    hook.write("requests", [("execute", program, _callers(frame.f_back))])
    return True


def _callers(frame: "Any") -> "List[Tuple[str, str]]":
    callers: List[Tuple[str, str]] = []
    while frame is not None and len(callers) < _MOST_CALLERS:
        code = frame.f_code
        if callers or not code.co_filename.endswith(_MAPPING):
            callers.append((code.co_filename, code.co_name))
        frame = frame.f_back
    return callers


def _texts_in_frames(error: "Any") -> "Iterator[str]":
    frames, step = [], getattr(error, "__traceback__", None)
    while step is not None:
        frames.append(step.tb_frame)
        step = step.tb_next
    for frame in frames[-_MOST_FRAMES:]:
        for value in [] if frame.f_code.co_name == "<module>" else list(frame.f_locals.values()):
            if type(value) is str or type(value).__module__.startswith("pathlib"):
                yield str(value)[:_LONGEST_TEXT]


def _is_in(value: str, texts: "List[str]") -> bool:
    folder = value.rstrip("/") + "/"
    is_there = (text == value or text.startswith(folder) for text in texts)
    return len(value) >= _SHORTEST_VALUE and any(is_there)
