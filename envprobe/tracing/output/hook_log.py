"""Install `probes.startup_hook` in a Python as it starts, and read the log that it writes.

The hook is loaded by a `sitecustomize` at the front of PYTHONPATH. That module removes itself
first, so the program sees its own variables, `sys.path` and `sitecustomize`.
"""

import ast
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from envprobe.probes import request_hook, startup_hook, variable_hook
from envprobe.tracing.process import proc
from envprobe.tracing.process.programs import Program

# This code must also run on Python 2.
_SITECUSTOMIZE = """\
def _load(folder, name):
    names = {"__name__": "envprobe_" + name}
    with open(folder + "/" + name + ".py", "rb") as file:
        exec(compile(file.read(), "<envprobe>", "exec"), names)
    return names["start"]

def _start(itself):
    import os, sys
    folder = os.path.dirname(os.path.abspath(itself.__file__))
    first, _, rest = os.environ.get("PYTHONPATH", "").partition(os.pathsep)
    if first == folder + "/" or (first == folder and rest):
        os.environ["PYTHONPATH"] = rest
    elif first == folder:
        del os.environ["PYTHONPATH"]
    sys.path[:] = [entry for entry in sys.path if entry.rstrip("/") != folder]
    for entry in (folder, folder + "/"):
        sys.path_importer_cache.pop(entry, None)
    del sys.modules["sitecustomize"]
    if sys.version_info >= (3, 6):
        try:
            hook = _load(folder, "startup_hook")(folder)
            _load(folder, "request_hook")(hook)
            _load(folder, "variable_hook")(hook)
        except Exception:
            pass
    # If there is no other, `site` takes the ImportError to mean just that.
    __import__("sitecustomize")

_start(__import__("sys").modules["sitecustomize"])
"""

_LISTS = (
    "modules",
    "own_modules",
    "requests",
    "variables_read",
    "variables_changed",
    "variables_held",
)
_VALUES = ("executable", "exceptions", "exit_had_reason", "audited", "held", "refused_limit")

LoggedRequest = tuple[str, str, Sequence[tuple[str, str]]]
"""The action, the path or name, and the files and functions of the callers."""


@dataclass
class HookLog:
    executable: str | None = None
    modules: list[str] = field(default_factory=list)
    own_modules: list[str] = field(default_factory=list)
    exceptions: list[dict[str, Any]] = field(default_factory=list)
    maps: str = ""
    exited: float | None = None
    """When Python began to shut down, by `time.monotonic`."""
    exit_had_reason: bool = False
    audited: bool = False
    requests: list[LoggedRequest] = field(default_factory=list)
    held: list[LoggedRequest] = field(default_factory=list)
    """What the failing frames may have asked for."""
    variables_read: list[tuple[str, Sequence[tuple[str, str]]]] = field(default_factory=list)
    """Names, each with the files and functions of its callers."""
    variables_changed: list[str] = field(default_factory=list)
    variables_held: list[str] = field(default_factory=list)
    """Those whose values the failing frames hold."""
    refused_limit: dict[str, Any] | None = None
    stacks: str = ""
    """What faulthandler wrote."""

    @property
    def plain_exit(self) -> bool:
        return self.exited is not None and not self.exceptions and not self.exit_had_reason


def install(folder: str, prelude: str = "") -> bool:
    try:
        shutil.copyfile(startup_hook.__file__, f"{folder}/startup_hook.py")
        shutil.copyfile(request_hook.__file__, f"{folder}/request_hook.py")
        shutil.copyfile(variable_hook.__file__, f"{folder}/variable_hook.py")
        if prelude:
            with open(f"{folder}/startup_hook.py", "a", encoding="utf-8") as file:
                file.write(f"\nexec({prelude!a}, {{}})\n")
        with open(f"{folder}/sitecustomize.py", "w", encoding="ascii") as file:
            file.write(_SITECUSTOMIZE)
    except OSError:
        return False
    return os.pathsep not in folder


def search_path(folder: str, program: Program) -> str | None:
    """Return the PYTHONPATH that loads the hook, or None if this program would ignore it."""
    if not program.is_python or set(program.python_flags) & set("IES"):
        return None
    own = program.environ.get("PYTHONPATH")
    if own is None:
        return folder
    # An empty entry would mean the working folder, so a slash stands for "set, but empty".
    return f"{folder}{os.pathsep}{own}" if own else f"{folder}/"


def without_hook(environ: Mapping[str, str], folder: str | None) -> dict[str, str]:
    variables = dict(environ)
    first, _, rest = variables.get("PYTHONPATH", "").partition(os.pathsep)
    if folder and first in (folder, f"{folder}/"):
        variables["PYTHONPATH"] = rest
        if first == folder and not rest:
            del variables["PYTHONPATH"]
    return variables


def read_hook_log(folder: str, pid: int) -> HookLog:
    log = HookLog(stacks=proc.read(f"{folder}/{pid}.stacks").decode("utf-8", "replace"))
    for line in proc.read(f"{folder}/{pid}.log").splitlines():
        try:
            kind, value = ast.literal_eval(line.decode("ascii"))
        except (ValueError, SyntaxError):
            continue
        if kind in _LISTS:
            getattr(log, kind).extend(value)
        elif kind == "maps":
            log.maps = os.fsdecode(value)
        elif kind == "exited":
            log.exited = time.monotonic() - (time.time() - value)
        elif kind in _VALUES:
            setattr(log, kind, value)
    return log
