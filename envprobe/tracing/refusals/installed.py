"""Look for a program, library, module, locale or display, which are found by name."""

import errno
import glob
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping

from envprobe.report.sections.run import Refusal
from envprobe.tracing.process import proc
from envprobe.tracing.process.programs import Program
from envprobe.tracing.ptrace import calls
from envprobe.tracing.refusals.files import explained, missing_interpreter
from envprobe.tracing.refusals.requests import Request

_PREFIXES = ("/usr/local", "/usr", "/usr/local/cuda", "/opt/*", "/snap")
_LOADER_FOLDERS = ("/lib", "/lib64", "/usr/lib", "/usr/lib64")
_LC_ALL_MASK = 0x1FBF


def missing_program(name: str, program: Program) -> Refusal | None:
    folders = program.environ.get("PATH", os.defpath)
    if path := shutil.which(name, path=folders):
        request = Request("execute", path, "error")
        return explained(request, errno.ENOENT) if missing_interpreter(path) else None
    if path := shutil.which(name, os.F_OK, folders):
        return explained(Request("execute", path, "error"), errno.EACCES)
    pattern = glob.escape(name)
    found = _under_prefixes(program, f"bin/{pattern}", f"sbin/{pattern}")
    return _missing("program", name, next(filter(shutil.which, found), None))


def missing_library(name: str, program: Program) -> Refusal | None:
    """A name without a version, as `ctypes.util.find_library` takes it, stands for any version."""
    if sys.platform != "linux" or os.fsencode(f"/{name}") in proc.read("/etc/ld.so.cache"):
        return None
    pattern = f"{glob.escape(name)}*"
    searched = [*program.environ.get("LD_LIBRARY_PATH", "").split(":"), *_LOADER_FOLDERS]
    if any(glob.glob(f"{glob.escape(folder)}/{pattern}") for folder in searched if folder):
        return None
    found = _under_prefixes(program, f"lib/{pattern}", f"lib64/{pattern}")
    return _missing("library", name, next(found, None))


def module_of_other_pip(module: str, program: Program) -> Refusal | None:
    """Only if the `pip` on PATH belongs to another Python, and that one has the module."""
    pip = shutil.which("pip", path=program.environ.get("PATH", os.defpath))
    own, other = _prefix(program.path), _prefix(os.path.realpath(pip or "/"))
    if pip is None or os.path.realpath(own) == other:
        return None
    prefixes = [other]
    if not os.path.exists(f"{other}/pyvenv.cfg"):
        prefixes += [f"{other}/local", f"{program.environ.get('HOME', '')}/.local"]
    return _module_under(module, prefixes)


def module_of_parent(module: str, program: Program, parent: Program) -> Refusal | None:
    """A Python that starts `python` gets the one on PATH, which may not be its own."""
    prefix = _prefix(parent.path)
    found = _module_under(module, [prefix]) if prefix != _prefix(program.path) else None
    return found and found.model_copy(update={"reason": "other-python", "place": prefix})


def _module_under(module: str, prefixes: list[str]) -> Refusal | None:
    owns = re.compile(rb"^%s(/|\.py,|\.[\w.-]*so,)" % re.escape(os.fsencode(module)), re.MULTILINE)
    for prefix in prefixes:
        for record in glob.iglob(f"{glob.escape(prefix)}/lib/python*/*-packages/*-info/RECORD"):
            if owns.search(proc.read(record)):
                site, folder = os.path.split(os.path.dirname(record))
                facts = {"package": folder.partition("-")[0]}
                return _missing("module", module, site).model_copy(update=facts)
    return None


def module_nearby(module: str, program: Program) -> Refusal | None:
    """One of the project's own modules, in a folder that is not on `sys.path`."""
    cwd, (kind, script) = program.cwd or "/", program.python_task
    own = os.path.dirname(os.path.normpath(os.path.join(cwd, script))) if kind == "script" else cwd
    near = [cwd, os.path.dirname(own), os.path.dirname(os.path.dirname(own))]
    # A folder that many people write to, such as /tmp, is no part of the project.
    near = [
        each for each in filter(os.path.isdir, near) if not os.stat(each).st_mode & stat.S_IWOTH
    ]
    for folder in (os.path.join(each, below) for each in near for below in ("", "src", "lib")):
        path = os.path.join(folder, module)
        has_code = os.path.isfile(f"{path}.py") or any(glob.iglob(f"{glob.escape(path)}/*.py"))
        if has_code and os.path.normpath(folder) != own:
            return _missing("module", module, os.path.normpath(folder))
    return None


def missing_locale(name: str, environ: Mapping[str, str]) -> Refusal | None:
    import ctypes

    if sys.platform != "linux":
        return None
    libc = calls.libc()
    libc.newlocale.restype = ctypes.c_void_p
    if locale := libc.newlocale(_LC_ALL_MASK, os.fsencode(name), None):
        libc.freelocale(ctypes.c_void_p(locale))
        return None
    variable = next((each for each in locale_variables(environ) if environ[each] == name), None)
    return _missing("locale", name, None).model_copy(update={"variable": variable})


def locale_variables(environ: Mapping[str, str]) -> list[str]:
    if environ.get("LC_ALL"):
        return ["LC_ALL"]
    return [name for name in sorted(environ) if name == "LANG" or name.startswith("LC_")]


def missing_display(environ: Mapping[str, str]) -> Refusal | None:
    """The server is never contacted. A display on another host is unknown."""
    name = environ.get("DISPLAY", "")
    if sys.platform != "linux" or environ.get("WAYLAND_DISPLAY"):
        return None
    if name:
        local = re.fullmatch(r":(\d+)(\.\d+)?", name)
        socket = f"/tmp/.X11-unix/X{local[1]}" if local else ""
        is_abstract = f"@{socket}\n".encode() in proc.read("/proc/net/unix")
        if not local or is_abstract or os.path.exists(socket):
            return None
    return Refusal(kind="display", name=name or "DISPLAY", reason="absent" if name else "unset")


def _missing(kind: str, name: str, place: str | None) -> Refusal:
    facts = {"kind": kind, "name": name, "error": "ENOENT", "place": place}
    return Refusal.model_validate({**facts, "reason": "elsewhere" if place else "absent"})


def _under_prefixes(program: Program, *patterns: str) -> Iterator[str]:
    environ = program.environ
    own = [_prefix(program.path), _prefix(program.real_path), environ.get("CONDA_PREFIX")]
    own.append(f"{environ['HOME']}/.local" if "HOME" in environ else None)
    for prefix in (*map(glob.escape, filter(None, own)), *_PREFIXES):
        for pattern in patterns:
            yield from sorted(glob.glob(f"{prefix}/{pattern}"))


def _prefix(executable: str) -> str:
    return os.path.dirname(os.path.dirname(executable))
