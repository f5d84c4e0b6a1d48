"""Runs inside the command's own Python as it starts, and writes a log for `envprobe run`.

It imports only built-in modules, and writes each entry at once, so that a crash loses nothing. An
entry is one line: the `ascii` of a pair. No exception from here may reach the program.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Dict, List, Optional, Set, Tuple

MOST_FRAMES = 60
MOST_CHAINED = 6
HANG_SIGNALS = ("SIGPWR", "SIGEMT")
"""envprobe sends the first of these that the system has, to get the stacks of a hung program."""

_LONGEST_MESSAGE = 100000
_TAKES_ANY_KEYWORD = 0x08
_HIGH_DESCRIPTORS = (1000, 250, 60)


class StartupHook:
    """The first finder on `sys.meta_path`. It logs each import, and never finds a module itself."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.seen: Set[str] = set()
        self.stacks: Optional[int] = None
        self.kept: List[Any] = []

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> None:
        if path is None and name not in self.seen:
            try:
                # importlib.util.find_spec also calls this, but only to check what is installed.
                if sys._getframe(2).f_code.co_name != "find_spec":
                    self.seen.add(name)
                    self.write("modules", [name])
            except Exception:
                pass

    def write(self, kind: str, value: "Any") -> None:
        # Open the file each time, since the program may close any descriptor, or fork.
        try:
            descriptor = self.open("log")
            try:
                os.write(descriptor, ascii((kind, value)).encode("ascii") + b"\n")
            finally:
                os.close(descriptor)
        except OSError:
            pass

    def open(self, kind: str) -> int:
        path = "{}/{}.{}".format(self.folder, os.getpid(), kind)
        return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def builtin(self, name: str) -> "Any":
        """Import a built-in module without leaving it in the program's `sys.modules`."""
        if name not in sys.builtin_module_names:
            raise ImportError(name)
        known = name in sys.modules
        module = __import__(name)
        self.kept.append(module)
        # Before 3.10, a second import of atexit forgets what the first had registered.
        if not known and (name != "atexit" or sys.version_info >= (3, 10)):
            del sys.modules[name]
        return module

    def note_modules(self) -> None:
        names = [name for name in list(sys.modules) if isinstance(name, str) and "." not in name]
        self.write("modules", [name for name in names if name not in self.seen])
        self.seen.update(names)

    def dump_stacks_on_signals(self) -> None:
        faulthandler, signal = self.builtin("faulthandler"), self.builtin("_signal")
        if os.name == "nt":
            self.stacks = self.open("stacks")
            if not faulthandler.is_enabled():
                faulthandler.enable(self.stacks)
            return
        self.stacks = _moved_high(self.open("stacks"))
        number = next(getattr(signal, name) for name in HANG_SIGNALS if hasattr(signal, name))
        faulthandler.register(number, self.stacks)
        if hasattr(os, "register_at_fork"):
            self.identity = os.fstat(self.stacks)[1:3]
            os.register_at_fork(after_in_child=self.forked)
        if faulthandler.is_enabled():
            return
        try:
            crash_pipe = os.open(self.folder + "/crash_pipe", os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            faulthandler.enable(self.stacks)
        else:
            os.set_blocking(crash_pipe, True)
            faulthandler.enable(_moved_high(crash_pipe))

    def forked(self) -> None:
        try:
            if self.stacks is not None and os.fstat(self.stacks)[1:3] == self.identity:
                own = self.open("stacks")
                os.dup2(own, self.stacks, inheritable=False)
                os.close(own)
                self.identity = os.fstat(self.stacks)[1:3]
        except OSError:
            pass

    def exiting(self) -> None:
        try:
            error = getattr(sys, "last_value", None)
            if error is not None and _was_uncaught(error):
                self.write("exceptions", describe_chain(error))
            self.note_modules()
            self.write("own_modules", _own_files())
            self.write("exited", self.builtin("time").time())
            with open("/proc/self/maps", "rb") as maps:
                self.write("maps", maps.read())
        except Exception:
            pass


class WatchedExit:
    """Takes the place of `sys.exit`, and logs whether it had a message or was called in a handler.

    It is an object because a function, unlike the original, would become a method in a class.
    """

    def __init__(self, hook: StartupHook) -> None:
        self.hook, self.__wrapped__ = hook, sys.exit
        self.__module__, self.__name__, self.__qualname__ = "sys", "exit", "exit"

    def __call__(self, *status: "Any") -> "Any":
        has_message = bool(status) and not isinstance(status[0], int)
        self.hook.write("exit_had_reason", has_message or sys.exc_info()[1] is not None)
        self.__wrapped__(*status)

    def __reduce__(self) -> str:
        return "exit"


def start(folder: str) -> StartupHook:
    hook = StartupHook(folder)
    hook.write("executable", sys.executable)
    hook.note_modules()
    hook.builtin("atexit").register(hook.exiting)
    sys.meta_path.insert(0, hook)
    sys.exit = WatchedExit(hook)
    hook.dump_stacks_on_signals()
    return hook


def describe_chain(error: "Optional[BaseException]") -> "List[Dict[str, Any]]":
    """Describe the exception and its causes, oldest first, as Python would print them."""
    chain: List[BaseException] = []
    while error is not None and len(chain) < 100 and not any(error is e for e in chain):
        chain.insert(0, error)
        members = getattr(error, "exceptions", None) if "Group" in type(error).__name__ else None
        earlier = error.__cause__ if error.__suppress_context__ else error.__context__
        error = members[0] if isinstance(members, tuple) and members else earlier
    chain[1 : 1 - MOST_CHAINED] = []
    return [_describe(each, each is chain[-1]) for each in chain]


def _describe(error: BaseException, is_last: bool) -> "Dict[str, Any]":
    kind = type(error)
    name = kind.__qualname__
    if kind.__module__ not in ("builtins", "__main__"):
        name = "{}.{}".format(kind.__module__, name)
    frames = []
    step = error.__traceback__
    while step is not None:
        code = step.tb_frame.f_code
        if not code.co_filename.startswith(("<frozen importlib", "<envprobe>")):
            frames.append((code.co_filename, step.tb_lineno, code.co_name))
        step = step.tb_next
    try:
        message = str(error)
    except Exception:
        message = "<exception str() failed>"
    if isinstance(error, SyntaxError) and isinstance(error.filename, str):
        is_file = os.path.isfile(error.filename)
        file = os.path.abspath(error.filename) if is_file else error.filename
        frames.append((file, error.lineno or 0, ""))
        message = str(error.msg)
    try:
        lacking = _lacking(error, message) if is_last else None
    except Exception:
        lacking = None
    try:
        classes = _classes(message) if is_last else {}
    except Exception:
        classes = {}
    try:
        used = _used_modules(error) if is_last else None
    except Exception:
        used = None
    message = message[:_LONGEST_MESSAGE]
    described = {"type": name, "message": message, "frames": frames[-MOST_FRAMES:]}
    return {**described, "lacking": lacking, "classes": classes, "used": used}


def _used_modules(error: BaseException) -> "List[str]":
    """The installed modules whose names or objects the innermost functions use."""
    frames, step = [], error.__traceback__
    while step is not None:
        frames.append(step.tb_frame)
        step = step.tb_next
    standard = (os.path.dirname(os.__file__), "<frozen")
    files = [(frame, frame.f_code.co_filename) for frame in frames]
    frames = [
        frame for frame, file in files if "-packages" in file or not file.startswith(standard)
    ]
    values = []
    for frame in frames[-2:]:
        values += [frame.f_globals.get(name) for name in frame.f_code.co_names]
        values += [] if frame.f_code.co_name == "<module>" else list(frame.f_locals.values())
    modules = {str(_module_of(value)).partition(".")[0] for value in values}
    return sorted(filter(_is_installed, modules))


def _own_files() -> "List[str]":
    """The files of the modules that are neither installed nor standard."""
    modules = [each for each in list(sys.modules.values()) if type(each) is type(sys)]
    files = (each.__dict__.get("__file__") for each in modules)
    standard = os.path.dirname(os.__file__)
    own = (f for f in files if type(f) is str and "-packages" not in f)
    return [file for file in own if not file.startswith(standard)]


def _module_of(value: "Any") -> "Any":
    """It asks the object for nothing, since a lazy one would then import or connect."""
    kind = type(value)
    if issubclass(kind, type(sys)):
        return object.__getattribute__(value, "__dict__").get("__name__")
    return value.__module__ if kind is type(start) or kind is type else kind.__module__


def _classes(message: str) -> "Dict[str, str]":
    """The installed module of each class that the message names, and of which an object exists."""
    text = "".join(each if each.isalnum() or each == "_" else " " for each in message[:1000])
    # A word with one capital is more often the start of a sentence.
    words = {each for each in text.split() if each[0].isupper() and not each[1:].islower()}
    words = {each for each in words if not each.isupper()}
    # A metaclass can change how its classes are hashed.
    kinds = {id(type(each)): type(each) for each in _all_of(object)} if words else {}
    found: Dict[str, Set[str]] = {}
    for kind in kinds.values():
        if kind.__name__ in words:
            found.setdefault(kind.__name__, set()).add(kind.__module__.partition(".")[0])
    owners = {name: modules.pop() for name, modules in found.items() if len(modules) == 1}
    return {name: module for name, module in owners.items() if _is_installed(module)}


def _is_installed(module: str) -> bool:
    return "-packages" in (getattr(sys.modules.get(module), "__file__", None) or "")


def _lacking(error: BaseException, message: str) -> "Optional[Tuple[str, str, List[str]]]":
    """For a name that is not there: its owner's top-level module, the name, and the owner's names.

    An instance's own names are never read, since those of a table are its columns.
    """
    line = message.partition("\n")[0]
    quoted = line.split("'")[1::2]
    if isinstance(error, TypeError) and "() got an unexpected keyword argument '" in line:
        name = quoted[0]
        owners = _functions_without(line.partition("(")[0], name)
    elif isinstance(error, TypeError) and ("() missing " in line or "() takes " in line):
        name, owners = "", _functions_without(line.partition("(")[0], None)
        owners = {module: [] for module in owners}
    elif isinstance(error, ImportError) and line.startswith("cannot import name '"):
        name, owners = quoted[0], _owners([sys.modules[error.name or ""]])
    elif isinstance(error, AttributeError) and " has no attribute '" in line:
        name = quoted[1]
        if line.startswith("module '"):
            owners = _owners([sys.modules[quoted[0]]])
        elif getattr(error, "name", None) == name:
            asked = error.obj
            owners = _owners([asked if isinstance(asked, type) else type(asked)])
        else:
            owners = _owners([each for each in _all_of(type) if each.__name__ == quoted[0]])
    else:
        return None
    if len(owners) != 1:
        return None
    module, names = owners.popitem()
    own = [each for each in names if type(each) is str]
    return module, name, own if _is_installed(module) else []


def _owners(holders: "List[Any]") -> "Dict[str, List[str]]":
    return {
        (each.__module__ if isinstance(each, type) else each.__name__).partition(".")[0]: dir(each)
        for each in holders
    }


def _functions_without(function: str, keyword: "Optional[str]") -> "Dict[str, List[str]]":
    """The error names the function, but leaves no frame of it."""
    owners: Dict[str, List[str]] = {}
    for each in _all_of(type(start)):
        code = each.__code__
        if function == (each.__qualname__ if sys.version_info >= (3, 10) else code.co_name):
            names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            if keyword is None or (keyword not in names and not code.co_flags & _TAKES_ANY_KEYWORD):
                owners.setdefault((each.__module__ or "").partition(".")[0], []).extend(names)
    return owners


def _all_of(kind: type) -> "List[Any]":
    # `isinstance` would run the code of lazy objects, which may import or connect.
    return [each for each in __import__("gc").get_objects() if issubclass(type(each), kind)]


def _was_uncaught(error: BaseException) -> bool:
    """Whether it was uncaught. pytest, and C code that prints errors, set `sys.last_value` too."""
    if error.__traceback__ is None:
        return isinstance(error, SyntaxError)
    frame = error.__traceback__.tb_frame
    return frame.f_back is None and frame.f_code.co_name in ("<module>", "_run_module_as_main")


def _moved_high(descriptor: int) -> int:
    """Move the file to a high descriptor, so that the program's own files keep their numbers."""
    for first in _HIGH_DESCRIPTORS:
        for number in (first, first + 1):
            if not os.path.exists("/dev/fd/{}".format(number)):
                try:
                    os.dup2(descriptor, number, inheritable=False)
                except OSError:
                    break
                os.close(descriptor)
                return number
    return descriptor
