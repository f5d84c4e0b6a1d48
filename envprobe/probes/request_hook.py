"""Runs after `startup_hook`, and logs the files, programs and libraries that Python code asks for.

An audit event (PEP 578) comes before the attempt, so the log holds no results. envprobe tests the
paths when the command has ended. No exception from here may reach the program.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Dict, Iterator, List, Optional, Sequence, Tuple

    Stack = Sequence[Tuple[str, str]]
    """Files and functions outside the standard library, innermost first."""

# A request is logged at once, so that a crash does not lose it. That is too slow for a data loader,
# so after this many names with one ending, only the latest are kept, and are logged at the exit.
_AT_ONCE_PER_ENDING = 200
_AT_ONCE = 3000
_LATEST = 200
_MOST_CALLERS = 6
_MOST_HELD = 100
_LONGEST_PATH = 1000
_WRITES = os.O_WRONLY | os.O_RDWR
_STANDARD = (os.path.dirname(os.__file__), "<frozen", "<envprobe")
_OWN_ZIP = "/python{}{}.zip".format(*sys.version_info)
_ACTIONS = {
    "open": "read",
    "os.listdir": "read",
    "os.scandir": "read",
    "os.mkdir": "create",
    "subprocess.Popen": "execute",
    "os.exec": "execute",
    "os.posix_spawn": "execute",
    "ctypes.dlopen": "load",
    "sqlite3.connect": "write",
    "os.chdir": "",
    "resource.setrlimit": "",
}


def start(hook: "Any") -> None:
    latest = hook.builtin("_collections").deque(maxlen=_LATEST)
    counts: Dict[str, int] = {}
    left = _AT_ONCE

    def audit(event: str, arguments: "Any") -> None:
        nonlocal left
        if event not in _ACTIONS:
            return
        try:
            path = arguments[0]
            if event == "os.chdir":
                log_latest()
                return
            if event == "resource.setrlimit":
                _log_limit(hook, *arguments)
                return
            if type(path) is not str:
                path = os.fsdecode(path)
            ending = path[-4:]
            count = counts.get(ending, 0)
            if ending == ".pyc":
                return
            if count >= _AT_ONCE_PER_ENDING or not left:
                latest.append((event, path, arguments[-1]))
            elif not path.startswith(hook.folder):
                request = _with_callers(event, path, arguments[-1], sys._getframe(1))
                if request:
                    counts[ending], left = count + 1, left - 1
                    hook.write("requests", _requests(*request))
                    if latest:
                        latest.append(request)
        except Exception:
            pass

    def log_latest() -> None:
        if latest:
            requests = [one for each in list(latest) for one in _requests(*each)]
            latest.clear()
            hook.write("requests", requests)

    def exiting() -> None:
        try:
            log_latest()
            held = list(_held_by_frames(getattr(sys, "last_value", None)))
            if held:
                hook.write("held", held[:_MOST_HELD])
        except Exception:
            pass

    hook.builtin("atexit").register(exiting)
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(audit)
        hook.write("audited", True)


def _log_limit(hook: "Any", number: int, limits: "Any") -> None:
    """Only an attempt to go above the hard limit. A negative value means no limit."""
    resource = sys.modules["resource"]
    hard = resource.getrlimit(number)[1]
    # An iterator would be used up before the call itself could read it.
    if hard < 0 or type(limits) not in (tuple, list):
        return
    asked = next((each for each in limits if not 0 <= each <= hard), None)
    names = [n for n in dir(resource) if n[:7] == "RLIMIT_" and getattr(resource, n) == number]
    if asked is not None:
        facts = {"name": names[0][7:].lower(), "hard": hard}
        hook.write("refused_limit", dict(facts, asked=int(asked) if asked >= 0 else None))


def _requests(event: str, path: str, flags: "Any", callers: "Stack" = ()) -> "List[Any]":
    if event == "sqlite3.connect" and (not path or path.startswith((":memory:", "file:"))):
        return []
    action = "write" if event == "open" and flags & _WRITES else _ACTIONS[event]
    is_searched_for = action in ("execute", "load") and not os.path.dirname(path)
    if not is_searched_for and not os.path.isabs(path):
        path = os.path.join(os.getcwd(), path)
    if event == "sqlite3.connect":
        # SQLite opens the files in native code, and makes its journal beside the database.
        return [(action, path + "-journal", callers), (action, path, callers)]
    return [(action, path, callers)]


def _with_callers(event: str, path: str, flags: "Any", frame: "Any") -> "Optional[Tuple[Any, ...]]":
    """None for the search for modules and for their metadata."""
    if "-info/" in path or path.endswith(_OWN_ZIP):
        return None
    is_code = event != "open" or path.endswith(".py") or "__pycache__" in path
    if is_code and frame.f_code.co_filename.startswith("<frozen importlib"):
        return None
    callers: List[Tuple[str, str]] = []
    while frame is not None and len(callers) < _MOST_CALLERS:
        code = frame.f_code
        file = code.co_filename
        if not _is_standard(file):
            callers.append((file, code.co_name))
        elif code.co_name == "find_library" and file.endswith("util.py"):
            # It has no event of its own, but on Linux it runs ldconfig.
            event, path = "ctypes.dlopen", "lib{}.so".format(frame.f_locals["name"])
        frame = frame.f_back
    return event, path, flags, callers


def _is_standard(file: str) -> bool:
    return file.startswith(_STANDARD) and "-packages" not in file


def _held_by_frames(error: "Optional[BaseException]") -> "Iterator[Tuple[Any, ...]]":
    """What the innermost frames of the error, and of those that led to it, may have looked for.

    `os.path.exists`, `shutil.which` and `locale.setlocale` raise no audit event.
    """
    for _ in range(_MOST_CALLERS):
        if error is None:
            return
        frames, step = [], error.__traceback__
        while step is not None:
            frames += [] if _is_standard(step.tb_frame.f_code.co_filename) else [step.tb_frame]
            step = step.tb_next
        for frame in frames[:-4:-1]:
            code = frame.f_code
            callers = [(code.co_filename, code.co_name)]
            for action, name in _held_by(frame, str(error)):
                yield action, name, callers
        error = error.__cause__ or error.__context__


def _held_by(frame: "Any", message: str) -> "Iterator[Tuple[str, str]]":
    code = frame.f_code
    values = [] if code.co_name == "<module>" else list(frame.f_locals.values())
    held = [str(v) for v in values if type(v) is str or type(v).__module__.startswith("pathlib")]
    texts = held + [each for each in code.co_consts if type(each) is str and "/" not in each]
    words = {word.strip("`'\".,:;()") for word in message.split()}
    for text in texts:
        if len(text) > _LONGEST_PATH or "\n" in text:
            continue
        if os.path.isabs(text) and "-packages" in code.co_filename:
            yield "look", text
        elif "which" in code.co_names and text in words and len(text) > 1:
            yield "execute", text
        elif "setlocale" in code.co_names and text[2:3] == "_" and text[3:5].isupper():
            yield "locale", text
