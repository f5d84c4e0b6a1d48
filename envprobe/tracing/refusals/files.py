"""Test a path after the run, and find out why it could not be read or written."""

import errno
import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

from envprobe.report.sections.run import Refusal
from envprobe.tracing.refusals.requests import Request

# What browsers, download tools and huggingface_hub add to the name of a file that is not whole.
_UNFINISHED = (".part", ".partial", ".incomplete", ".crdownload", ".download", ".aria2")
_MOST_ENTRIES = 300
_NEAR = 3


def error_now(request: Request) -> int:
    """The error that the request would get now, or 0."""
    path, writes = request.name, request.action in ("write", "create")
    try:
        os.stat(path)
    except FileNotFoundError:
        has_folder = request.action == "create" or os.path.isdir(os.path.dirname(path))
        if not writes or not has_folder:
            return errno.ENOENT
        path = _existing(path)
    except PermissionError:
        return errno.EACCES
    else:
        if request.action == "create":
            return 0
    if request.action == "execute" and os.access(path, os.X_OK) and missing_interpreter(path):
        return errno.ENOENT
    if os.access(path, os.W_OK if writes else os.X_OK if request.action == "execute" else os.R_OK):
        return 0
    return errno.EROFS if writes and os.statvfs(path).f_flag & os.ST_RDONLY else errno.EACCES


def explained(request: Request, error: int, folders: Sequence[str] = ()) -> Refusal:
    """`folders` are the working folder and the script's. Another may have been meant."""
    path, facts = request.name, dict[str, Any]()
    if error == errno.EROFS:
        facts = {"reason": "read-only", "place": _existing(path)}
    elif error != errno.ENOENT:
        facts = _permissions(request)
    elif interpreter := missing_interpreter(path):
        facts = {"reason": "no-interpreter", "place": interpreter}
    elif link := _broken_link(path):
        facts = {"reason": "broken-link", "place": link}
    elif part := next(_unfinished(path), None):
        facts = {"reason": "unfinished", "place": part}
    elif other := _in_other_case(path):
        facts = {"reason": "other-case", "place": other}
    elif other := next(filter(os.path.exists, _nearby(path, folders)), None):
        facts = {"reason": "elsewhere", "place": other}
    elif not os.path.exists(path):
        facts = {"reason": "absent"}
    actions = {"write": "write", "create": "write", "execute": "execute"}
    facts["action"] = actions.get(request.action, "read")
    return Refusal(kind="file", name=path, error=errno.errorcode[error], **facts)


def missing_interpreter(path: str) -> str | None:
    """The program in a script's #! line, if that does not exist."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        match = re.match(rb"#![ \t]*(/[^ \t\n\0]+)", file.read(256))
    return os.fsdecode(match[1]) if match and not os.path.exists(match[1]) else None


def _existing(path: str) -> str:
    """The path, or the deepest folder above it that can be seen."""
    return next(filter(os.path.exists, _upwards(path)), "/")


def _upwards(path: str) -> list[str]:
    return [path, *map(str, PurePath(path).parents)]


def _permissions(request: Request) -> dict[str, Any]:
    if error_now(request) != errno.EACCES:
        # A security module refused it, or the process had another user than envprobe has.
        return {}
    place = _existing(os.path.realpath(request.name))
    found = os.stat(place)
    if request.action == "execute" and os.statvfs(place).f_flag & getattr(os, "ST_NOEXEC", 0):
        return {}
    mode, is_own = f"{stat.S_IMODE(found.st_mode):03o}", found.st_uid == os.geteuid()
    is_itself = place == os.path.realpath(request.name)
    place = request.name if is_itself else place
    return {"reason": "permissions", "place": place, "mode": mode, "is_own": is_own}


def _broken_link(path: str) -> str | None:
    links = filter(os.path.islink, _upwards(path))
    return next((link for link in links if not os.path.exists(link)), None)


def _in_other_case(path: str) -> str | None:
    """The file that macOS and Windows would open, since they ignore case and take `\\` for `/`."""
    found = _existing(path)
    for part in re.split(r"[/\\]+", os.path.relpath(path, found)):
        same = [entry for entry in _entries(found) if entry.lower() == part.lower()]
        if not same and not os.path.exists(os.path.join(found, part)):
            return None
        found = os.path.join(found, same[0] if same and part not in same else part)
    return None if found == path else found


def _unfinished(path: str) -> Iterator[str]:
    folder, name = os.path.split(path)
    yield from (f"{folder}/{e}" for e in _entries(folder) if _is_part_of(e, name))
    # huggingface_hub downloads to blobs/, and only then links the file into snapshots/.
    model, is_cached, _ = path.partition("/snapshots/")
    if is_cached:
        yield from glob.iglob(f"{glob.escape(model)}/blobs/*.incomplete")


def _is_part_of(entry: str, name: str) -> bool:
    return entry.startswith(f"{name}.") and entry.endswith(_UNFINISHED)


def _nearby(path: str, folders: Sequence[str]) -> Iterator[str]:
    """The same path from another folder, with one folder fewer, or with one more."""
    if folders and path.startswith(f"{folders[0]}/"):
        yield from (other + path.removeprefix(folders[0]) for other in folders[1:])
    parts, known = PurePath(path).parts, len(PurePath(_existing(path)).parts)
    for at in range(min(known, len(parts) - 2), max(known - _NEAR, 1), -1):
        shorter = os.path.join(*parts[:at], *parts[at + 1 :])
        yield from [shorter] * (not path.startswith(f"{shorter}/"))
    for at in range(known, max(known - _NEAR, 1), -1):
        above = os.path.join(*parts[:at])
        visible = (entry for entry in _entries(above) if not entry.startswith("."))
        yield from (os.path.join(above, entry, *parts[at:]) for entry in visible if parts[at:])


def _entries(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(e.name for e, _ in zip(entries, range(_MOST_ENTRIES), strict=False))
    except OSError:
        return []
