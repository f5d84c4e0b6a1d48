"""List what a command asked for, from each source that can tell."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from envprobe.report.sections.run import Source
from envprobe.tracing.output.hook_log import LoggedRequest
from envprobe.tracing.ptrace.file_calls import FileCall

_LIBRARY = re.compile(r"lib[\w+.-]+\.so[.\d]*")
_QUOTED = re.compile(r"""(?<!\w)(['"`])([^'"`\n\0]{1,1000})\1""")
_WORD = re.compile(r"""[^\s'"`()\[\]<>,;=\0]+""")
_PATH = re.compile(r"[\w~./-][^:]*(/[^:/]+/?|\w\.[A-Za-z]\w{0,11})")
# From dash, bash, env and make.
_NO_COMMAND = re.compile(
    r"(?:^|: )['\u2018]?([\w.+-]+)['\u2019]?: command not found$|sh: \d+: ([\w.+-]+): not found$"
    r"|^(?:/usr/bin/env|env|make(?:\[\d+\])?): ['\u2018]?([\w.+-]+)['\u2019]?: No such file",
    re.MULTILINE,
)
_NOT_WRITTEN = re.compile(r"Permission denied|Read-only file system")
_NO_FILE = re.compile(r"no such file|not found|n.t exist|not exist|open", re.IGNORECASE)
# It is quoted as a whole, and is not one path.
_SHELL_COMMAND = re.compile(r"Command '([^'\n]{0,500} [^'\n]{0,500})' returned")
_OF_BASH = ("source", "pushd")
_MOST_QUOTED = 50


class Request(NamedTuple):
    action: str
    """`read`, `write`, `create`, `look`, `execute`, `load` or `locale`."""
    name: str
    """An absolute path, or a name that is searched for."""
    source: Source
    callers: Sequence[tuple[str, str]] = ()
    """Files with their functions, innermost first."""
    error: int | None = None
    """0 if it succeeded, and None if its result was not seen."""


def from_hook(logged: Iterable[LoggedRequest], source: Source) -> list[Request]:
    return [
        Request(action, os.path.normpath(name), source, callers)
        for action, name, callers in logged
        if name and "\0" not in name
    ]


def from_tracer(calls: Iterable[FileCall]) -> Iterator[Request]:
    """A search along a path makes one call for each folder. They all get the name alone."""
    for process, action, path, error, library in calls:
        folder, name = os.path.split(path)
        searched = process.program.environ.get("PATH", "") if process.program else ""
        callers = [(library, "")] if library else []
        if action in ("look", "execute") and folder in searched.split(os.pathsep):
            yield Request("execute", name, "tracer", callers, error)
        elif action == "read" and _LIBRARY.fullmatch(name):
            yield Request("load", name, "tracer", callers, error)
        else:
            yield Request(action, path, "tracer", callers, error)


def from_error(text: str, output: str, folder: str) -> Iterator[Request]:
    """The paths that the final error names, and the programs that a shell did not find."""
    for match in _NO_COMMAND.finditer(f"{output}\n{text}"):
        if (name := "".join(match.groups(""))) not in _OF_BASH:
            yield Request("execute", name, "error")
    text = _SHELL_COMMAND.sub(r"\1", text)
    quoted = [match[2] for match in _QUOTED.finditer(text)]
    words = [word.rstrip(".:!") for word in _WORD.findall(_QUOTED.sub(" ", text))]
    names = [name for name in dict.fromkeys((*quoted, *words)) if _PATH.fullmatch(name[:1000])]
    for name in names[-_MOST_QUOTED:]:
        path = os.path.normpath(os.path.join(folder, name))
        # A bare word with a dot is more often an attribute than a file.
        if name in quoted or "/" in name or os.path.lexists(path) or _NO_FILE.search(text):
            yield Request("read", path, "error")
        # The error does not say what was tried. If reading is forbidden too, that is kept.
        if _NOT_WRITTEN.search(text) and (name in quoted or name.startswith("/")):
            yield Request("write" if os.path.exists(path) else "create", path, "error")
