"""The machine that envprobe runs on."""

import contextlib
import errno
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from envprobe.hosts.base import Answers, Command, Outcome
from envprobe.hosts.cramped import is_cramped
from envprobe.hosts.files import FileHost, answer
from envprobe.hosts.second_core import FEWEST_FILES, SecondCore
from envprobe.hosts.tidiness import uninterrupted
from envprobe.probes.mapped import slashed

if sys.platform == "win32":
    from envprobe.hosts.windows import Children
else:
    from envprobe.hosts.children import Children

T = TypeVar("T")

# What Python puts into LC_CTYPE when it starts in the C locale (PEP 538).
_COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")


class LocalHost(FileHost):
    is_windows = sys.platform == "win32"

    def __init__(self) -> None:
        self._children = Children()
        self._second: SecondCore | None = None
        self._sharing = False
        self._owner = threading.get_ident()
        self._closed = False
        self._changing = threading.RLock()

    def locate(self, path: str, follow: bool = True) -> str:
        if sys.platform == "win32" and path.startswith("/") and not path.startswith("//"):
            # One of Linux's own, such as /etc/hostname, which Windows would look for on some drive.
            raise FileNotFoundError(errno.ENOENT, "no such file", path)
        return path

    def environ(self) -> Mapping[str, str]:
        variables = dict(os.environ)
        if variables.get("LC_CTYPE") in _COERCED_LOCALES:
            at_start = self.read(["/proc/self/environ"]).get("/proc/self/environ")
            if at_start is not None and b"\0LC_CTYPE=" not in b"\0" + at_start:
                del variables["LC_CTYPE"]
        return variables

    def cwd(self) -> str | None:
        try:
            return slashed(os.getcwd())
        except OSError:
            return None

    def realpath(self, paths: Iterable[str]) -> Answers[str]:
        return answer(paths, lambda path: _real(self.locate(path)))

    def space(self, folders: Iterable[str]) -> Answers[tuple[int, int]]:
        def ask(folder: str) -> tuple[int, int]:
            usage = shutil.disk_usage(self.locate(folder))
            return usage.total, usage.free

        return answer(folders, ask)

    def scan_ahead(self, paths: Iterable[str], reader: Callable[..., Any]) -> None:
        """Start on a scan that will soon be asked for, and share each long one after it too."""
        with self._changing:
            self._sharing = True
            self._start_second(list(paths), reader)

    def scan(self, paths: Iterable[str], reader: Callable[..., T], *args: Any) -> Answers[T]:
        paths = list(dict.fromkeys(paths))
        if not self._sharing or self._owner != threading.get_ident() or len(paths) < FEWEST_FILES:
            return super().scan(paths, reader, *args)
        if self._second is None or self._second.job != (reader, args):
            self._start_second(paths, reader, *args)
        second = self._second
        if second is None:
            return super().scan(paths, reader, *args)
        rank = {path: -index for index, path in enumerate(second.paths)}
        order = sorted(paths, key=lambda path: rank.get(path, -len(rank)))
        own: Answers[T] = Answers()
        try:
            for path in order:
                if path not in second.answers():
                    one = super().scan([path], reader, *args)
                    own.update(one)
                    own.unknown.update(one.unknown)
            found = {**second.answers(), **own}
        finally:
            self._end_second()
        answers: Answers[T] = Answers()
        answers.update((path, found[path]) for path in paths if path in found)
        answers.unknown = own.unknown
        return answers

    def _start_second(self, paths: list[str], reader: Callable[..., Any], *args: Any) -> None:
        self._end_second()
        if len(paths) >= FEWEST_FILES and not self._closed:
            with contextlib.suppress(OSError), uninterrupted():
                self._second = SecondCore(paths, reader, *args)

    def _end_second(self) -> None:
        with uninterrupted():
            if self._second is not None:
                self._second.close()
            self._second = None

    def run(self, commands: Sequence[Command], parallel: int = 4) -> list[Outcome]:
        return self._children.run(commands, 1 if is_cramped() else parallel, self.environ())

    def close(self) -> None:
        with self._changing:
            self._closed = True
            self._end_second()
        self._children.close()


def _real(path: str) -> str:
    try:
        return slashed(os.path.realpath(path, strict=True))
    except OSError:
        if sys.platform != "win32":
            raise
        # RAM disks, some network drives and the Store's aliases cannot give a final path.
        os.stat(path)
        return slashed(os.path.abspath(path))
