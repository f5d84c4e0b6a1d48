"""Read the Python stacks of a running process from its memory, without stopping it.

python_layouts.json has the offsets of the fields in 64-bit CPython, from each version's headers.
From 3.13 on, the process publishes them in `_Py_DebugOffsets`, and the file says where. A stack can
change while it is read, so every value is checked, and a bad one ends the stack.
"""

import functools
import json
import re
import struct
from pathlib import Path
from typing import Any, NamedTuple

from envprobe.binaries.elf import ElfError
from envprobe.binaries.symbols import dynamic_symbols
from envprobe.tracing.crash.memory import Memory, open_elf

INTERPRETER = re.compile(r"(?:lib|platform-)?python(\d\.\d+)?([a-z]*)(?:\.so[.\d]*)?")

_MOST_THREADS = 1024
_MOST_FRAMES = 200
_MOST_NAMES = 20_000
_LONGEST_TEXT = 4096
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}


class Frame(NamedTuple):
    file: str
    function: str


class PythonStacks:
    def __init__(self, memory: Memory, runtime: int, layout: dict[str, int], own_pid: int) -> None:
        self._memory, self._runtime, self._layout, self._own_pid = memory, runtime, layout, own_pid
        self._frames: dict[bytes, Frame | None] = {}
        self._id_in_pthread: int | None = None

    def threads(self) -> dict[int, int]:
        """The address of each thread's state, by the thread's id."""
        layout, word = self._layout, self._word
        states: list[int] = []
        state = word(word(self._runtime + layout["interpreter"]) + layout["threads"])
        while state and len(states) < _MOST_THREADS:
            states.append(state)
            state = word(state + layout["next"])
        found = {self._thread_id(each, states[-1]): each for each in states[:-1]}
        # The main thread is last. Its recorded id is wrong after a fork or in a PID namespace.
        return {**found, self._memory.pid: states[-1]} if states else {}

    def stack(self, state: int) -> list[Frame]:
        """Innermost first."""
        layout, read = self._layout, self._memory.read
        frame = self._word(state + layout["frame"])
        if "in_cframe" in layout:
            frame = self._word(frame + layout["in_cframe"])
        size = max(layout["code"], layout["caller"]) + 8
        found = []
        for _ in range(_MOST_FRAMES):
            if not frame or len(raw := read(frame, size)) < size:
                break
            # From 3.14 on, the low bits of the reference are flags.
            code = struct.unpack_from("=Q", raw, layout["code"])[0] & ~3
            if known := self._frame(code):
                found.append(known)
            frame = struct.unpack_from("=Q", raw, layout["caller"])[0]
        return found

    def _frame(self, code: int) -> Frame | None:
        # `co_name` follows `co_filename` in every version.
        names = self._memory.read(code + self._layout["file"], 16)
        if names not in self._frames and len(names) == 16:
            if len(self._frames) > _MOST_NAMES:
                self._frames.clear()
            file, function = map(self._text, struct.unpack("=QQ", names))
            self._frames[names] = Frame(file, function) if file and function else None
        return self._frames.get(names)

    def _text(self, address: int) -> str | None:
        header = self._memory.read(address + 16, 17)
        if len(header) < 17:
            return None
        length, state = struct.unpack("=q8xB", header)
        width, is_compact, is_ascii = state >> 2 & 7, state & 32, state & 64
        if not is_compact or width not in _ENCODINGS or not 0 < length < _LONGEST_TEXT:
            return None
        start = self._layout["text"]
        if not is_ascii:
            start += 24 if start == 48 else 16
        text = self._memory.read(address + start, length * width)
        decoded = text.decode(_ENCODINGS[width], "replace")
        return decoded if decoded.isprintable() else None

    def _thread_id(self, state: int, main: int) -> int:
        if "native_id" in self._layout:
            return self._word(state + self._layout["native_id"])
        # The C library keeps the id in its `struct pthread`. The main thread's shows where.
        field = self._layout["pthread"]
        if self._id_in_pthread is None:
            own = self._memory.read(self._word(main + field), 1024)
            self._id_in_pthread = own.find(struct.pack("=I", self._own_pid))
        return self._word(self._word(state + field) + self._id_in_pthread) & 0xFFFFFFFF

    def _word(self, address: int) -> int:
        raw = self._memory.read(address, 8)
        return int.from_bytes(raw, "little") if len(raw) == 8 else 0


def find_stacks(memory: Memory, code: dict[str, int], own_pid: int) -> PythonStacks | None:
    """`code` has an address in each mapped file. None if no known CPython is among them."""
    for path, address in code.items():
        name = INTERPRETER.fullmatch(path.rpartition("/")[2])
        # A debug or free-threaded build has other layouts.
        if not name or name[1] not in _layouts() or name[2] not in ("", "m"):
            continue
        symbol = _runtime_symbol(path)
        if symbol and (image := memory.image_at(address)):
            runtime, layout = image.bias + symbol, _layouts()[name[1]]
            if published := layout.get("debug_offsets"):
                if memory.read(runtime, 8) != b"xdebugpy":
                    return None
                layout = {key: sum(memory.words(runtime + at, 1)) for key, at in published.items()}
            return PythonStacks(memory, runtime, layout, own_pid)
    return None


@functools.cache
def _layouts() -> Any:
    return json.loads(Path(__file__).with_name("python_layouts.json").read_text("ascii"))


@functools.cache
def _runtime_symbol(path: str) -> int | None:
    with open_elf(path) as elf:
        try:
            return dynamic_symbols(elf).address("_PyRuntime") if elf and elf.bits == 64 else None
        except ElfError:
            return None
