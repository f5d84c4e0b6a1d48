"""A folder kept as a given set of files from elsewhere, which are only ever read."""

import csv
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

Files = dict[str, str]
"""Sources, by their relative paths in the folder. A source may be a folder, which is linked."""

# Code is copied, since it may look for its neighbours by its real path. Bulk is linked.
_LARGEST_COPY = 512 * 1024
_LINKED = re.compile(r"\.(?:pyc|h|hpp|cuh|dylib|so(?:\.[\d.]+)?)$")
_CACHED = re.compile(r"__pycache__/([^/.]+)\.[^/]*\.pyc$")
_PYTHON_LINE = re.compile(rb"#![^\n]*python[^\n]*\n|#!/bin/sh\n'''exec' [^\n]*\n' '''\n")


class Mirror:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: Files = {}

    def become(self, files: Files) -> None:
        """Only what differs from the last call is touched."""
        files = _opened(files)
        for path, source in self._files.items():
            if files.get(path) != source:
                (self.folder / path).unlink(missing_ok=True)
                self._prune(path)
        for path, source in files.items():
            if self._files.get(path) != source:
                self._place(path, source)
        self._files = files

    def _prune(self, path: str) -> None:
        """Python would import an empty folder as a package."""
        with suppress(OSError):
            while (path := os.path.dirname(path)) and not path.endswith("site-packages"):
                os.rmdir(self.folder / path)

    def _place(self, path: str, source: str) -> None:
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        target.unlink(missing_ok=True)
        small = os.path.isfile(source) and os.path.getsize(source) <= _LARGEST_COPY
        if not small or _LINKED.search(path) or not os.access(source, os.R_OK):
            target.symlink_to(source)
        elif not path.startswith("bin/"):
            shutil.copy2(source, target)
        elif line := _PYTHON_LINE.match(script := Path(source).read_bytes()):
            target.write_bytes(b"#!%s/bin/python\n" % bytes(self.folder) + script[line.end() :])
            target.chmod(0o755)
        else:
            target.symlink_to(source)


def _opened(files: Files) -> Files:
    """A linked folder that is to hold another file becomes a real one: a write would go through."""
    files = dict(files)
    for folder in sorted({parent for path in files for parent in parents(path)}, key=len):
        source = files.pop(folder, None)
        if source and os.path.isdir(source):
            for name in os.listdir(source):
                files.setdefault(f"{folder}/{name}", f"{source}/{name}")
    return files


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def files_under(folder: str, place: str) -> Files:
    files = {}
    for parent, folders, names in os.walk(folder):
        links = [name for name in folders if os.path.islink(f"{parent}/{name}")]
        for name in (*names, *links):
            source = f"{parent}/{name}"
            files[(place + source[len(folder) :]).lstrip("/")] = source
    return files


def owned_files(site: str, place: str) -> dict[str, set[str]]:
    """For each distribution in a folder, where its files and their folders are in the mirror."""
    owned: dict[str, set[str]] = {}
    for info in (*Path(site).glob("*.dist-info"), *Path(site).glob("*.egg-info")):
        paths = [info.name, *files_under(str(info), info.name)]
        with suppress(OSError, csv.Error):
            rows = csv.reader((info / "RECORD").read_text(errors="surrogateescape").splitlines())
            paths += [row[0] for row in rows if row]
        mirrored = {os.path.normpath(f"{place}/{path}") for path in paths}
        name = canonicalize_name(info.stem.partition("-")[0])
        owned.setdefault(name, set()).update(mirrored, *map(parents, mirrored))
    return owned


def source_of(path: str) -> str:
    """Compiled bytecode goes with its module, whether or not RECORD lists it."""
    return _CACHED.sub(r"\1.py", path) if path.endswith(".pyc") else path
