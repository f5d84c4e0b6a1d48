"""How a command ended: recorded by `envprobe run`, seen in a notebook, or read from a paste."""

import re
from typing import Literal

from envprobe.report.base import Listing, Model, Section, Verbatim
from envprobe.report.sections.timing import Timing

# What is recorded and how it is judged must agree on these.
IN_A_CACHE = re.compile(r"(?i)[/._]cache[/_]|/\w+_data/|/\.keras/|/(?:models|datasets)--\w")
ABOUT_A_DOWNLOAD = re.compile(r"(?i)cache|download|offline|local (?:disk|files)")
READ_UNSEEN = re.compile(r"(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|OPENSSL_CONF")
"""urllib finds these variables in a listing, and OpenSSL reads its own in native code."""


class PythonFrame(Model):
    file: str
    line: int | None = None
    function: str | None = None


class Lacking(Model):
    """The module, class or function that lacks a name or a keyword argument that was asked for."""

    module: str
    """The top-level module that defines it."""
    near: str | None = None
    """A name of a similar spelling that it has. Only an installed package's names are taken."""


class Raised(Model):
    """An exception that nothing caught."""

    type: str
    """As Python prints it: `ImportError`, `torch.OutOfMemoryError`."""
    message: str = ""
    frames: list[PythonFrame] = []
    """Innermost last, as Python prints them."""
    lacking: Lacking | None = None
    class_modules: list[str] | None = None
    """Installed classes that the message names, each with its top-level module: `fsspec.File`."""
    compiles_in: Verbatim | None = None
    """For a SyntaxError, the version of envprobe's own Python, if that accepts the file."""
    used_modules: list[str] | None = None
    """The installed top-level modules whose names or objects its innermost functions use."""

    @property
    def is_about_a_child(self) -> bool:
        """Whether it says only that another process failed, whose own error was printed."""
        return self.type.endswith(("EOFError", "CalledProcessError", "BrokenProcessPool"))


class NativeFrame(Model):
    library: str | None = None
    """The path of the program or library. Unknown in generated code."""
    offset: int | None = None
    """From the library's load address, as `addr2line` takes it."""
    build_id: Verbatim | None = None
    function: Verbatim | None = None
    """Demangled. Unknown unless a symbol covers the address."""


class Mapping(Model):
    """The piece of the address space in which a fault lies."""

    kind: Literal["file", "shared-memory", "device", "anonymous", "stack-guard", "unmapped"]
    """`shared-memory` is a file on a tmpfs, such as `/dev/shm`, or a memfd. `stack-guard` is just
    beyond the end of the faulting thread's stack."""
    path: str | None = None
    permissions: Verbatim | None = None
    deleted: bool | None = None
    file_offset: int | None = None
    """Where in the file the fault address lies."""
    file_size: int | None = None
    """At the moment of the fault."""
    space_size: int | None = None
    space_available: int | None = None
    """Of the file system that holds the file, at the moment of the fault."""
    open_for_writing: bool | None = None
    """Whether the process itself then had the file open for writing."""


class Instruction(Model):
    code: Verbatim | None = None
    """Its bytes in hexadecimal, in the order of memory."""
    text: Verbatim | None = None
    extension: Verbatim | None = None
    """The CPU feature that it needs, named as in `cpu.features`: `avx2`, `asimddp`."""
    trap: bool | None = None
    """True for one that is invalid on purpose, as `ud2` and `udf` are."""


class Crash(Model):
    """A fatal signal, or where a command was when its time ran out."""

    signal: Verbatim | None = None
    """Absent for a hang."""
    code: Verbatim | None = None
    """`si_code` by name: `SEGV_MAPERR`, `BUS_ADRERR`, `SI_TKILL`. On Windows, the status:
    `0xC0000005 (STATUS_ACCESS_VIOLATION)`, and `signal` is the one that it is like, if any."""
    sender: Literal["kernel", "itself", "another"] | None = None
    program: str | None = None
    """The executable of the process, which may be a child of the command."""
    thread: str | None = None
    address: Verbatim | None = None
    """Of the fault, in hexadecimal."""
    mapping: Mapping | None = None
    instruction: Instruction | None = None
    frames: Listing[NativeFrame] = Listing[NativeFrame]()
    """Innermost first."""
    python_frames: list[PythonFrame] | None = None
    """Innermost last."""
    other_threads: list[list[PythonFrame]] = []
    """In a hang, the different stacks of the Python threads other than the main one."""


class FileChange(Model):
    """A model's file that was not the same after the run as before it, or a library that was
    written over while a process that crashed had it loaded."""

    path: str
    size_before: int | None = None
    size_after: int | None = None
    """Absent if the file is gone."""
    sha256_before: Verbatim | None = None


class StaleModule(Model):
    """A module in memory that is no longer the one on disk."""

    name: str
    distribution: str | None = None
    version_in_memory: Verbatim | None = None
    version_on_disk: Verbatim | None = None
    file_is_gone: bool = False


Source = Literal["tracer", "python", "frames", "error"]
"""A traced system call, Python's audit event, a failing frame's value, or the final error."""


class Refusal(Model):
    """Something that the command asked for and did not get, and why."""

    kind: Literal["file", "program", "library", "module", "locale", "display"]
    name: str
    """A file's path, or the name that was searched for."""
    action: Literal["read", "write", "execute"] | None = None
    """For a file."""
    error: Verbatim | None = None
    """`ENOENT`, `EACCES`. Unless the source is the tracer, it is from a test after the run."""
    source: Source = "error"
    asked_by: str | None = None
    """The Python file or the library whose code asked."""
    in_failing_call: bool = False
    """Whether it was asked for inside a function that raised the final error."""
    reason: (
        Literal[
            "absent",
            "elsewhere",
            "other-case",
            "unfinished",
            "broken-link",
            "permissions",
            "read-only",
            "unset",
            "no-interpreter",
            "other-python",
        ]
        | None
    ) = None
    place: str | None = None
    """What the reason is about: where it is instead, the partial download, the link, or the file
    or folder that forbids it."""
    mode: Verbatim | None = None
    """Of `place`, in octal."""
    is_own: bool | None = None
    """Whether `place` belongs to the user who ran the command."""
    variable: str | None = None
    """The variable that named it, or its folder."""
    better_value: str | None = None
    """The value with which that variable would lead to `place`."""
    package: str | None = None
    """For a module, the distribution that holds it in the Python to which `pip` belongs."""


Launcher = Literal["torchrun", "mpirun", "srun", "other"]


class Rank(Model):
    """One process of a parallel job. Its host is not named."""

    launcher: Launcher
    number: int
    size: int
    """How many processes the job has."""
    node: int | None = None
    """The launcher's number for its node."""
    job: Verbatim | None = None
    """Four digits of a hash of the job's id."""
    attempt: int = 0
    """How often the launcher had restarted the job."""
    delay: float | None = None
    """The seconds for which envprobe read the machine before it started the command."""
    ended_at: float | None = None
    """In seconds since 1970, by its own node's clock."""


class UsedVariable(Model):
    """A variable that the command read, or that its error points at. Its value is not kept."""

    name: str
    is_set: bool
    read_by: str | None = None
    """The Python file that read it, or a loaded library that holds its name."""
    in_failing_call: bool | None = None
    """Whether a function in the traceback read it."""
    is_named: bool | None = None
    """Whether the final error holds its name."""
    value_in: Literal["refusal", "error", "path", "frames"] | None = None
    """Its value is the name that was refused, stands whole in the final error, begins a path that
    is in either, or is held by a failing function."""
    refused: str | None = None
    """The name of the refusal to which its value led."""
    points_nowhere: bool | None = None
    """Whether its value is an absolute path that does not exist."""


FileState = Literal["empty", "cut-short", "web-page"]


class DataFile(Model):
    """A file that the command read, as it was after the run."""

    path: str
    size: int
    state: FileState | None = None
    """`cut-short` is a zip, Parquet or PNG file without its end."""
    written: bool | None = None
    """Whether the command also opened it for writing."""


class RefusedLimit(Model):
    """The command's last attempt to set a resource limit above the hard limit."""

    name: Verbatim
    """As in `limits.rlimits`."""
    asked: int | None = None
    """Absent if it asked for no limit."""
    hard: int


class OwnModule(Model):
    path: str
    digest: Verbatim
    """The start of its SHA-256."""


class Run(Section):
    source: Literal["command", "notebook", "pasted", "container", "device"] | None = None
    """`container` comes from the container engine, and `device` from a phone's crash log."""
    command: list[str] | None = None
    folder: str | None = None
    """The working folder."""
    rank: Rank | None = None
    script_sha256: Verbatim | None = None
    """Of the Python script, or the `-c` text, that it ran."""
    own_modules: list[OwnModule] = []
    """The project's own modules that it imported, if they are few."""
    programs: list[str] = []
    """The names of the programs that it started."""
    outcome: Literal["ok", "failed", "timeout", "interrupted"] | None = None
    """`interrupted` means that the user stopped it, which is neither a success nor a failure."""
    exit_code: int | None = None
    signal: Verbatim | None = None
    """The signal that killed the command, or that killed a child and so made the command fail."""
    duration: float | None = None
    """Seconds. It varies from run to run."""
    timing: Timing | None = None
    final_silence: float | None = None
    """Seconds from its last error output until it exited with a failure. It varies by run."""
    plain_exit: bool | None = None
    """Whether its Python exited normally, and not by `sys.exit` with a message or in a handler."""
    peak_memory: int | None = None
    """The resident bytes of the largest process. It varies from run to run."""
    oom_kills: int | None = None
    """By how much the cgroup's count of out-of-memory kills rose during the run."""
    refused_forks: int | None = None
    """By how much its count of threads and processes refused by `pids.max` rose."""
    output: str | None = None
    """The end of its error output."""
    exceptions: list[Raised] = []
    """The one that ended it comes last, after those that led to it."""
    crash: Crash | None = None
    modules: Listing[str] = Listing[str]()
    """Top-level names of the modules that it imported or tried to, in order."""
    libraries: Listing[str] = Listing[str]()
    """Paths of the libraries that it loaded, in order."""
    opened: Listing[str] = Listing[str]()
    """The last data files that it opened for reading, most recent last. Code is left out."""
    refusals: Listing[Refusal] = Listing[Refusal]()
    """The last requests that failed, and that no later one satisfied. Most are harmless."""
    refused_limit: RefusedLimit | None = None
    last_files: list[DataFile] = []
    """The last few of `opened` that are outside packages, and those that the error names."""
    variables: Listing[UsedVariable] = Listing[UsedVariable]()
    """If complete, it has every variable that was set and that Python code read by its name."""
    files_traced: bool | None = None
    """Whether `--trace-files` was in effect. Absent where it could not have been."""
    deadlocked_in: list[str] = []
    """The libraries in which a forked child's only thread waited for another thread."""
    models: list[str] = []
    """Paths of the models that it named or mapped."""
    changed_files: list[FileChange] = []
    stale_modules: list[StaleModule] = []

    @property
    def failed(self) -> bool:
        return self.outcome in ("failed", "timeout")

    @property
    def exception(self) -> Raised | None:
        return self.exceptions[-1] if self.exceptions else None
