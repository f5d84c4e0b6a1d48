"""What to inspect on this machine: the Python, and the files that were named."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from envprobe.binaries.objects import other_kind_of_file
from envprobe.collectors.target import TargetError

# Installers put these into every environment.
_SEEDS = frozenset({"pip", "setuptools", "wheel", "uv"})
_RUNTIME_EXTRA = re.compile(r"""extra == ['"](openvino|tflite)['"]""")


class Choice(NamedTuple):
    python: str | None
    because: str


def named_python(name: str) -> Choice:
    """`name` is a program, a wrapper script, a name on PATH or an environment's folder."""
    path = os.path.expanduser(name)
    found = _python_in(path) if os.path.isdir(path) else shutil.which(path)
    if found is not None:
        # Not resolved: a virtual environment's python is a link to its base.
        return Choice(os.path.abspath(found), "named by --python")
    if os.path.isdir(path):
        raise TargetError(f"--python {name}: this folder holds no bin/python")
    if os.path.exists(path):
        raise TargetError(f"--python {name}: this file is not executable")
    if os.path.islink(path):
        raise TargetError(f"--python {name}: it links to {os.readlink(path)}, which is gone")
    raise TargetError(f"--python {name}: no such program")


def named_file(option: str, name: str) -> str:
    path = os.path.expanduser(name)
    # A link that leads nowhere is a fact for the report, not a typing error.
    if not os.path.lexists(path):
        raise TargetError(f"{option} {name}: no such file")
    return os.path.abspath(path)


def named_binary(name: str) -> str:
    """A path, or the name of a program on PATH."""
    path = named_file("--binary", name if os.path.lexists(name) else shutil.which(name) or name)
    if not os.path.isfile(path):
        raise TargetError(f"--binary {name}: not a program or a library")
    with suppress(OSError), open(path, "rb") as file:
        if what := other_kind_of_file(path, file.read(256)):
            advice = "; name the program that it starts" if what == "is a script" else ""
            raise TargetError(f"--binary {name}: it {what}, not a program or a library{advice}")
    return path


def default_python(environ: Mapping[str, str]) -> Choice:
    isolated = sys.prefix != sys.base_prefix or os.path.isdir(f"{sys.prefix}/conda-meta")
    if isolated and _holds_more_than_envprobe():
        return Choice(sys.executable, "envprobe is installed in it")

    def is_own(folder: str) -> bool:
        return isolated and os.path.realpath(folder) == os.path.realpath(sys.prefix)

    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        prefix = environ.get(variable)
        if prefix and not is_own(prefix) and (python := _python_in(prefix)):
            return Choice(python, f"the active environment ({variable})")
    for folder in filter(os.path.isabs, environ.get("PATH", "").split(os.pathsep)):
        if is_own(os.path.dirname(folder.rstrip(os.sep))):
            continue
        for name in ("python3", "python"):
            if python := shutil.which(name, path=folder):
                return Choice(python, "the first on PATH")
    return Choice(sys.executable, "envprobe's own; there is no other on PATH")


def _python_in(prefix: str) -> str | None:
    for name in ("bin/python", "bin/python3", "python", "python3"):
        if found := shutil.which(os.path.join(prefix, name)):
            return found
    return None


def _holds_more_than_envprobe() -> bool:
    from importlib import metadata

    from packaging.utils import canonicalize_name

    sites = [path for path in sys.path if path.startswith(sys.prefix + os.sep)]
    installed: dict[str, metadata.Distribution] = {}
    for site in sites:
        if os.path.isdir(site):
            for name in os.listdir(site):
                if name.endswith((".dist-info", ".egg-info")):
                    project = canonicalize_name(name.rpartition(".")[0].partition("-")[0])
                    installed[project] = metadata.Distribution.at(os.path.join(site, name))
    others = set(installed) - _SEEDS
    waiting = ["envprobe-ml"]
    while waiting:
        name = waiting.pop()
        if name not in others:
            continue
        others.remove(name)
        for line in installed[name].requires or ():
            # Our own test and lint tools are no sign of a user's work. Other extras are.
            optional = _RUNTIME_EXTRA.search(line) if name == "envprobe-ml" else "extra ==" in line
            if not optional:
                waiting.append(canonicalize_name(re.split(r"[^\w.-]", line, maxsplit=1)[0]))
    return bool(others)
