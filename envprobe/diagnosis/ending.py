"""What the way in which a command ended says about where to look."""

import re
from functools import cached_property

from envprobe.diagnosis.places import Places, file_name
from envprobe.report.document import Report
from envprobe.report.run import NativeFrame, PythonFrame, Raised

# Code that crashes on behalf of its caller: handed a bad pointer, or asked to abort.
_RELAYS = re.compile(
    r"(?:libc|libm|libpthread|libdl|ld|ld-linux[\w-]*|ld-musl[\w-]*|libgcc_s|libstdc\+\+|libffi"
    r"|libc\+\+(?:abi|_shared)?|libunwind|libsystem_\w+|libsigchain|linux-vdso)[.-]|\[vdso\]"
)
_INTERPRETER = re.compile(r"(?:lib)?python[\d.]*|_ctypes\.")
# Errors that follow from something printed just before them, rather than speak for themselves.
_ECHOES = ("ImportError", "SystemError", "KeyboardInterrupt")
_DUMP = r"Fatal Python error: (?:Segm|Abort|Bus|Illegal|Float)|Windows fatal exception: "
# How much of the output is about the end. Earlier lines are mostly warnings that it survived.
_LAST_LINES = {"exit": 6, "signal": 15, "pasted": 60}
# A line that calls itself less than an error: in words, or as glog and ONNX Runtime mark it.
_ASIDE = re.compile(
    r"(?i:\b(?:warn|warning|info|debug|note)\b ?[:\]])|\b(?:WARN|WARNING|INFO|DEBUG)\b|\wWarning: "
    r"|^[WI]\d{4} |(?:^|: )[WI] \S+:\d+\]|\[[WI][: ]"
)
# What a program raises by a slip of its own, and never in order to pass another error on.
_SLIP = re.compile(
    r"(?:Name|UnboundLocal|Type|Attribute|Key|Index|ZeroDivision|Recursion|FileNotFound|FileExists"
    r"|IsADirectory|NotADirectory|Unicode\w+|[\w.]*JSONDecode)Error|StopIteration"
)
# Libraries that log why they failed and then raise a bare status, or return None: what the
# exception says, and how the lines of the log are marked.
_LOGGED = (
    (r"(?i)rknn", r"E RKNN"),
    (r"(?i)hailo", r"\[HailoRT\] \[error\]"),
    (r"NCCL", r"NCCL WARN"),
    (r"'NoneType' object|(?i:engine|tensorrt)", r"\[TensorRT\] ERROR|\[TRT\] \[E\]"),
)
_MOST_LOGGED = 6


def same_job(works: Report, fails: Report) -> bool:
    """Whether the very same script, given the same words, ran to its end on the working machine."""
    ours, theirs = fails.run, works.run
    same = ours.script_sha256 is not None and ours.script_sha256 == theirs.script_sha256
    return same and not other_job(works, fails) and theirs.outcome == "ok"


def other_job(works: Report, fails: Report) -> bool:
    """Whether the working machine is known to have run another script, or other arguments."""
    ours, theirs = fails.run, works.run
    if ours.script_sha256 and theirs.script_sha256 and ours.script_sha256 != theirs.script_sha256:
        return True
    if not ours.command or not theirs.command:
        return False
    # A wrapper, such as one that sets a limit, comes before the words that the two share.
    short, long = sorted((list(map(file_name, r.command or ())) for r in (ours, theirs)), key=len)
    if len(short) == len(long):
        return short[1:] != long[1:]
    quoted = any(word.endswith(f" {' '.join(short)}") for word in long)
    return short != long[-len(short) :] and not quoted


class Ending:
    def __init__(self, report: Report) -> None:
        self.run = report.run
        self.places = Places(report)

    @cached_property
    def signal(self) -> str | None:
        crash = self.run.crash
        return (crash.signal if crash else None) or self.run.signal

    @property
    def from_outside(self) -> bool:
        """Whether another process ended it, so that the place at which it stood says nothing."""
        crash = self.run.crash
        return bool(crash and crash.sender == "another") or self.signal == "SIGKILL"

    @property
    def windows_status(self) -> str | None:
        code = self.run.crash.code if self.run.crash else None
        return code if code and code.startswith("0x") else None

    @cached_property
    def exceptions(self) -> list[Raised]:
        """The last one and those that it passes on, but none that the user's code had dealt with
        before it went wrong by itself."""
        chain, last = self.run.exceptions, self.run.exception
        if last is None or not chain[1:] or not _SLIP.fullmatch(last.type):
            return chain
        files = [frame.file for frame in last.frames if not self.places.is_standard(frame.file)]
        if not files or not self.places.is_users(files[-1]):
            return chain
        # A pool raises its worker's exception again.
        return [each for each in chain if (each.type, each.message) == (last.type, last.message)]

    @cached_property
    def text(self) -> str:
        """What the failure says of itself, in which problems look for their signs."""
        last = self.run.exception
        parts = [self.signal if self._signal_speaks() else None, self.windows_status]
        parts += (f"{raised.type}: {raised.message}" for raised in self.exceptions)
        if last is None or last.type in _ECHOES or self.signal:
            parts.append(self.last_output)
        if last is not None:
            parts += self._logged(f"{last.type}: {last.message}")
        if self.signal and not self.from_outside and (site := self.native_site):
            parts.append(f"crashed in {file_name(site.library or '')} {site.function or ''}")
        if self.while_importing:
            parts += (frame.file for frame in self.python_frames)
        return "\n".join(filter(None, parts))

    def _logged(self, raised: str) -> list[str]:
        marks = [mark for words, mark in _LOGGED if re.search(words, raised)]
        lines = (self.run.output or "").splitlines()
        return [line for line in lines if any(re.search(m, line) for m in marks)][-_MOST_LOGGED:]

    @cached_property
    def last_output(self) -> str:
        if self.run.outcome == "timeout":
            return ""
        kind = "pasted" if self.run.source == "pasted" else "signal" if self.signal else "exit"
        output = self.run.output or ""
        # What follows this is faulthandler's dump, unless it is why Python did not start.
        output = re.split(_DUMP, output)[0]
        lines = [line for line in output.splitlines() if line.strip()]
        lines = lines[-_LAST_LINES[kind] :]
        if kind != "pasted":
            lines = [line for line in lines if not _ASIDE.search(line[:200])]
        return "\n".join(lines)

    def _signal_speaks(self) -> bool:
        """Whether the signal may mean what it usually does. Its details can rule that out."""
        crash = self.run.crash
        if crash is not None and crash.sender == "another":
            return False
        if self.signal == "SIGKILL":
            return self.run.oom_kills != 0
        if self.signal == "SIGBUS" and crash and crash.mapping:
            return crash.mapping.kind == "shared-memory"
        if self.signal == "SIGILL" and crash:
            return not (crash.instruction and crash.instruction.trap)
        return True

    @cached_property
    def python_frames(self) -> list[PythonFrame]:
        """Innermost last."""
        frames = [frame for raised in reversed(self.exceptions) for frame in raised.frames]
        return frames or (self.run.crash and self.run.crash.python_frames) or []

    @cached_property
    def while_importing(self) -> bool:
        last = self.run.exception
        return (last is not None and last.type in ("ImportError", "ModuleNotFoundError")) or any(
            frame.function == "<module>" and self.places.module(frame.file)
            for frame in self.python_frames
        )

    @cached_property
    def python_site(self) -> PythonFrame | None:
        """The innermost frame outside the standard library."""
        inward = reversed(self.python_frames)
        return next((frame for frame in inward if not self.places.is_standard(frame.file)), None)

    @cached_property
    def native_site(self) -> NativeFrame | None:
        """The innermost frame outside the C library and its like."""
        frames = self.run.crash.frames.items if self.run.crash else []
        known = [frame for frame in frames if frame.library]
        own = (frame for frame in known if not _RELAYS.match(file_name(frame.library or "")))
        return next(own, known[0] if known else None)

    @property
    def in_own_code(self) -> bool:
        """Whether it failed in the user's code, or in the standard library called from there."""
        site, native = self.python_site, self.native_site
        if site is None or not self.places.is_users(site.file):
            return False
        if self.run.exception is None:
            return native is not None and self.is_foundation(native.library or "")
        return not self._raised_by

    @staticmethod
    def is_foundation(library: str) -> bool:
        """The C library, Python and their like, in which the faults of other code surface."""
        name = file_name(library)
        return bool(_RELAYS.match(name) or _INTERPRETER.match(name))

    @cached_property
    def _raised_by(self) -> list[str]:
        """Compiled code leaves no frame, but its exception's type may be named after it."""
        tops = (raised.type.partition(".") for raised in self.exceptions)
        return [name for top, dot, _ in tops if dot for name in self.places.providers(top)]

    @cached_property
    def path(self) -> list[str]:
        """The distributions in which it failed, innermost first."""
        native = self.run.crash.frames.items if self.run.crash else []
        files = [frame.library for frame in native if frame.library]
        files += (frame.file for frame in reversed(self.python_frames))
        names = [name for file in dict.fromkeys(files) for name in self.places.packages(file)]
        return list(dict.fromkeys([*self._raised_by, *names]))

    @cached_property
    def named(self) -> list[str]:
        """The distributions whose modules the error speaks of."""
        said = " ".join(raised.message[:2000] for raised in self.exceptions)
        words = re.findall(r"(?:module|from|named) '(\w+)|-packages[/\\](\w+)", said)
        modules = dict.fromkeys(first or second for first, second in words)
        return [name for module in modules for name in self.places.providers(module)]

    @cached_property
    def missing_module(self) -> str | None:
        """The top-level module for lack of which it failed."""
        if not self.run.failed:
            return None
        # `python -m` says it without an exception.
        last = self.run.exception
        said = [raised.message for raised in self.exceptions] or [self.last_output]
        if last is not None and "Import" not in last.type and "Module" not in last.type:
            said = said[-1:] if self.in_own_code and last.type != "SystemExit" else said
        found = (re.search(r"(?:^|: )No module named '?(\w+)(?:'|$)", text) for text in said[::-1])
        return next((match[1] for match in found if match), None)

    @property
    def located(self) -> bool:
        return bool(self.python_frames or self.native_site)

    @cached_property
    def touched(self) -> set[str] | None:
        """The distributions that it imported or loaded. None if that is not known."""
        run = self.run
        if not run.modules.complete or run.outcome in (None, "interrupted"):
            return None
        names = {name for module in run.modules.items for name in self.places.providers(module)}
        names.update(name for path in run.libraries.items for name in self.places.packages(path))
        return names | {*run.modules.items, *self.path}
