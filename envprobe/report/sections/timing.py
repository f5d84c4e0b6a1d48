"""Where a command's time went. Everything here varies from run to run."""

from typing import Literal

from envprobe.report.base import Model, Verbatim

ShareKind = Literal["library", "package", "script", "imports", "generated", "kernel"]


class TimeShare(Model):
    """The processor time that was sampled in one place."""

    kind: ShareKind
    """`library` is a compiled library or program, `package` is the Python code of an installed
    package, and `script` is all other Python code. `imports` is all that ran while Python started
    or imported, and `generated` is machine code that was made during the run."""
    name: str = ""
    """A library's file name, or a package's top-level module."""
    path: str | None = None
    """The library, or the file in which the package spent most time."""
    seconds: float
    vector_bits: int | None = None
    """On x86, the widest vectors that it was often seen to use. 128 also stands for none."""


class Timing(Model):
    """Processor times are sums over all the command's threads and processes."""

    user_seconds: float | None = None
    system_seconds: float | None = None
    startup_seconds: float | None = None
    """The part of `duration` in which Python started or imported. The rest is steady work."""
    compile_seconds: float | None = None
    """The part of the start-up in which Python compiled modules that had no cached bytecode."""
    threads: int | None = None
    """The most that existed at once."""
    ready_threads: float | None = None
    """How many were running or waiting for a CPU, on average, during the steady work."""
    thread_pool: str | None = None
    """The file name of the library whose own threads did the most work."""
    usable_cpus: int | None = None
    """How many CPUs the threads that did the work were allowed to run on."""
    cpu_wait_seconds: float | None = None
    """The time for which threads were ready to run, but had no CPU."""
    other_work_seconds: float | None = None
    """The processor time of all other programs on those CPUs."""
    stolen_seconds: float | None = None
    """The time for which the hypervisor gave those CPUs to other virtual machines."""
    throttled_share: float | None = None
    """The share of its control group's periods in which the CPU quota ran out."""
    major_faults: int | None = None
    """Page faults that had to read from disk or swap."""
    swapped_bytes: int | None = None
    """The most memory that its processes had in swap."""
    disk_wait_seconds: float | None = None
    """The part of `duration` in which it was mostly idle, and a main thread waited for a device."""
    megahertz: int | None = None
    """The average clock of the CPU that ran its busiest thread."""
    top_megahertz: int | None = None
    """The highest clock of which that CPU is capable."""
    thermal_events: int | None = None
    """How often the CPU was slowed down because it was too hot."""
    sampler: Verbatim | None = None
    """`perf` sees which library runs. With `proc`, compiled code counts for the Python code that
    called it, or for the library that started its thread."""
    shares: list[TimeShare] = []
    """The largest first. Small ones are left out."""
    gaps: list[str] = []
    """What could not be measured, and why."""

    @property
    def processor_seconds(self) -> float | None:
        if self.user_seconds is None:
            return None
        return self.user_seconds + (self.system_seconds or 0.0)
