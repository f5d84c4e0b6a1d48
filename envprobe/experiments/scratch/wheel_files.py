"""The files of fetched wheels. A file that is the same in several releases is kept once.

Two releases of a package share most of their files and folders, and there may be thousands. A
shared file has one source, so an `Overlay` leaves it in place when one release replaces the other.
"""

import itertools
import os
import shutil
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from envprobe.experiments.scratch.file_list import Files
from envprobe.experiments.scratch.uv import NoSolution, Unavailable, Uv
from envprobe.experiments.scratch.validate_values import Pin

_AT_ONCE = 1 << 16


class WheelFiles:
    def __init__(self, folder: Path, uv: Uv, python: str) -> None:
        """No trial sees `folder`, so it may share its files with uv's cache."""
        self._folder, self._uv, self._python = folder, uv, python
        self._kept = folder / "files"
        self._kept.mkdir(parents=True)
        self._numbers = itertools.count()
        self._versions: dict[tuple[str, str], list[tuple[str, int, int]]] = {}
        """By package and path, the different files that its releases have, with size and mode."""
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def fetch(self, pin: Pin) -> Files:
        """Raises `Unavailable`. Several threads may call it."""
        # Each release is installed into the folders that the last one left empty, since making
        # and removing a folder costs far more than linking a file.
        prefix = self._folder / "unpacked" / pin.name
        with self._locks[pin.name]:
            self._unpack(pin, prefix)
            files: Files = {
                path: self._keep(pin.name, path, f"{prefix}/{path}")
                for path in list(_paths_under(str(prefix)))
                if path != ".lock"
            }
            # uv would take even an empty one for an installed package.
            for info in prefix.glob("lib*/*/site-packages/*.*-info"):
                shutil.rmtree(info)
        return files

    def _unpack(self, pin: Pin, prefix: Path) -> None:
        is_reused = prefix.exists()
        try:
            self._uv.install([pin], self._python, prefix, "--link-mode", "hardlink")
        except NoSolution:
            raise
        except Unavailable:
            shutil.rmtree(prefix, ignore_errors=True)
            if not is_reused or prefix.exists():
                raise
            # This release may have a file where an earlier one had a folder.
            self._unpack(pin, prefix)

    def _keep(self, name: str, path: str, file: str) -> str:
        """Move a file out of its folder. Its bytes are compared, since RECORD may be wrong."""
        known = self._versions.setdefault((name, path), [])
        status = os.stat(file)
        for other, size, mode in reversed(known):
            if (size, mode) == (status.st_size, status.st_mode) and _same_bytes(other, file):
                os.unlink(file)
                return other
        kept = f"{self._kept}/{next(self._numbers)}"
        os.rename(file, kept)
        known.append((kept, status.st_size, status.st_mode))
        return kept


def _same_bytes(one: str, other: str) -> bool:
    with open(one, "rb", 0) as first, open(other, "rb", 0) as second:
        while (data := first.read(_AT_ONCE)) == second.read(_AT_ONCE):
            if not data:
                return True
    return False


def _paths_under(folder: str, place: str = "") -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _paths_under(entry.path, f"{place}{entry.name}/")
            elif not entry.is_symlink():
                yield sys.intern(place + entry.name)
