"""The size of the last data files that a command read, and what is plainly wrong with them."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable
from typing import BinaryIO

from envprobe.report.sections.run import DataFile, FileState

MOST_FILES = 8

_WEB_PAGE = re.compile(rb"\s*(<!doctype html|<html|<\?xml[^>]*>\s*<Error>)", re.IGNORECASE)
_MAY_BE_A_PAGE = re.compile(r"\.(x?html?|xml|j2|jinja2?|te?mpl|tpl|md)$", re.IGNORECASE)
# How a format begins, and what it has near its end. A zip's comment can be 65,535 bytes long.
_ENDINGS = {b"PK\x03\x04": b"PK\x05\x06", b"PAR1": b"PAR1", b"\x89PNG": b"IEND"}
_TAIL = 2**16 + 22


def last_files(paths: Iterable[str], written: Collection[str]) -> list[DataFile]:
    """`paths` has the most recent last, and so has the result."""
    found: list[DataFile] = []
    for path in dict.fromkeys(reversed(list(paths))):
        if "-packages/" in path or not os.path.isfile(path):
            continue
        with contextlib.suppress(OSError), open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            state = _state(path, file, size)
            found.append(
                DataFile(path=path, size=size, state=state, written=path in written or None)
            )
        if len(found) == MOST_FILES:
            break
    return found[::-1]


def _state(path: str, file: BinaryIO, size: int) -> FileState | None:
    start = file.read(256)
    if not start:
        return "empty"
    if _WEB_PAGE.match(start) and not _MAY_BE_A_PAGE.search(path):
        return "web-page"
    if ending := _ENDINGS.get(start[:4]):
        file.seek(max(4, size - _TAIL))
        return None if ending in file.read(_TAIL) else "cut-short"
    return None
