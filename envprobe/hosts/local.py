"""The machine that envprobe runs on."""

import errno
import os
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence

from envprobe.hosts.base import Answers, Command, Outcome
from envprobe.hosts.cramped import is_cramped
from envprobe.hosts.files import FileHost, answer
from envprobe.probes.mapped import slashed

if sys.platform == "win32":
    from envprobe.hosts.windows import Children
else:
    from envprobe.hosts.children import Children

# What Python puts into LC_CTYPE when it starts in the C locale (PEP 538).
_COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")


class LocalHost(FileHost):
    is_windows = sys.platform == "win32"

    def __init__(self) -> None:
        self._children = Children()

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

    def run(self, commands: Sequence[Command], parallel: int = 4) -> list[Outcome]:
        return self._children.run(commands, 1 if is_cramped() else parallel, self.environ())

    def close(self) -> None:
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
