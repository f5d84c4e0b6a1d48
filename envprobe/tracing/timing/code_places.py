"""Say whose code a process is running: a library's by its address, a package's by its stack."""

import bisect
import re
import time
from typing import NamedTuple

from envprobe.parsers.system.maps import ANONYMOUS
from envprobe.report.sections.timing import ShareKind
from envprobe.tracing.crash.memory import Memory
from envprobe.tracing.process import proc
from envprobe.tracing.timing.python_stacks import INTERPRETER, Frame, PythonStacks, find_stacks

_CODE = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) ..x. \S+ \S+ \d+ *(.*)$", re.MULTILINE)
_PACKAGE = re.compile(r".*/(?:site|dist)-packages/((?:google/)?[^/.]+)")
_STANDARD = re.compile(r"<frozen |.*/lib(?:64)?/python\d\.\d+/")
_THREAD_SUPPORT = re.compile(r"(libc|libpthread|libstdc\+\+|libc\+\+|libgcc_s|ld)[-.].*")
_OUTER_FRAMES = 128
_LEAST_SECONDS_BETWEEN_MAPS = 0.02


class Place(NamedTuple):
    kind: ShareKind
    name: str = ""
    path: str | None = None


IMPORTS, SCRIPT, GENERATED = Place("imports"), Place("script"), Place("generated")


class ProcessCode:
    """The code of one process, from one exec to the next."""

    def __init__(self, pid: int, is_python: bool) -> None:
        self.memory = Memory(pid)
        self._is_python = is_python
        self._starts: list[int] = []
        self._regions: list[tuple[int, Place]] = []
        self._read_at = 0.0
        self._stacks: PythonStacks | None = None
        self._tries = 0

    def close(self) -> None:
        self.memory.__exit__()

    @property
    def stacks(self) -> PythonStacks | None:
        # The first tries may come before the loader has mapped libpython.
        if self._stacks is None and self._is_python and self._tries < 5:
            self._tries += 1
            self._read_maps()
            pairs = zip(self._starts, self._regions, strict=True)
            code = {place.path: start for start, (_, place) in pairs if place.path}
            own_pid = proc.status(self.memory.pid).get("NStgid", str(self.memory.pid)).split()[-1]
            self.close()
            self.memory = Memory(self.memory.pid)
            self._stacks = find_stacks(self.memory, code, int(own_pid))
        return self._stacks

    def at(self, address: int, sampled_by: float = 0.0) -> Place | None:
        """Read the maps again if the address is unknown and they are older than `sampled_by`,
        because a library may have been loaded in between."""
        index = bisect.bisect_right(self._starts, address) - 1
        if index >= 0 and address < self._regions[index][0]:
            return self._regions[index][1]
        if self._read_at < sampled_by:
            self._read_maps()
            return self.at(address)
        return None

    def outer_words(self, stack_top: int) -> tuple[int, ...]:
        return self.memory.words(stack_top - 8 * _OUTER_FRAMES, _OUTER_FRAMES)

    def starter_of(self, outer_words: tuple[int, ...]) -> Place | None:
        """The library whose function a thread was started with, by its outermost return address."""
        if time.monotonic() - self._read_at > _LEAST_SECONDS_BETWEEN_MAPS:
            self._read_maps()
        for word in reversed(outer_words):
            # On Arm, the top bits of a return address may be a signature.
            place = self.at(word & (1 << 48) - 1)
            if place and place.path and not _THREAD_SUPPORT.fullmatch(place.name):
                return place
        return None

    def vector_bits(self, address: int) -> int:
        """The vector length in an x86 instruction's EVEX or VEX prefix, or else 128."""
        code = self.memory.read(address, 4).ljust(4, b"\0")
        if code[0] == 0x62:
            return min(512, 128 << (code[3] >> 5 & 3))
        if code[0] in (0xC4, 0xC5):
            return 256 if code[2 if code[0] == 0xC4 else 1] & 4 else 128
        return 128

    def _read_maps(self) -> None:
        # A process that has ended has no maps, but its last samples may still be waiting.
        if found := _CODE.findall(proc.text(self.memory.pid, "maps")):
            self._starts = [int(start, 16) for start, _, _ in found]
            self._regions = [(int(end, 16), library(path)) for _, end, path in found]
        self._read_at = time.monotonic()


def library(path: str) -> Place:
    if path == "[vdso]":
        return Place("kernel")
    if not path.startswith("/") or path.startswith(ANONYMOUS):
        return GENERATED
    path = path.removesuffix(proc.DELETED)
    return Place("library", path.rpartition("/")[2], path)


def is_interpreter(place: Place) -> bool:
    return place.kind == "library" and bool(INTERPRETER.fullmatch(place.name))


def place_of_stack(stack: list[Frame]) -> Place:
    """The standard library's time counts for the code that called it."""
    if any(frame.file.startswith("<frozen importlib") for frame in stack):
        return IMPORTS
    for frame in stack:
        if package := _PACKAGE.match(frame.file):
            return Place("package", package[1].replace("/", "."), frame.file)
        if not _STANDARD.match(frame.file) and frame.file != "<envprobe>":
            return SCRIPT
    return SCRIPT


def is_compiling(stack: list[Frame]) -> bool:
    return any(frame.function == "source_to_code" for frame in stack[:2])
