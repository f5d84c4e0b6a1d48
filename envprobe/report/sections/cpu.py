"""The processor, as the inspected process finds it."""

from envprobe.report.base import Listing, Model, Section, Verbatim


class CoreType(Model):
    name: Verbatim
    """`Cortex-A76`, `Zen 4`."""
    count: int | None = None
    """Physical cores of this type that are online."""
    threads: int | None = None
    """The logical CPUs that those cores provide."""
    id: Verbatim | None = None
    """Arm's implementer, part and revision, or x86's family, model and stepping."""


class Cpu(Section):
    arch: Verbatim | None = None
    """The kernel's, as in a wheel's name: `x86_64`, `aarch64`, `armv7l`, `i686`."""
    process_arch: Verbatim | None = None
    process_bits: int | None = None
    emulation: Verbatim | None = None
    """`QEMU`, `Rosetta`, `an emulator`, or `none`. Under one, the rest is the emulated CPU."""
    name: Verbatim | None = None
    vendor: Verbatim | None = None
    cores: Listing[CoreType] = Listing[CoreType]()
    """Big cores first. Incomplete where cores may be offline or the kernel names one."""
    online: int | None = None
    """Logical CPUs that the kernel runs, whether or not this process may use them."""
    offline: int | None = None
    features: Listing[Verbatim] = Listing[Verbatim]()
    """Instruction sets that every core has, in Linux's spelling (64-bit Arm's for all Arm)."""
    level: Verbatim | None = None
    """`x86-64-v3`."""
    clock_limit_percent: int | None = None
    """The share of the first CPU's highest clock that its governor and limit allow."""
    soc: Verbatim | None = None
    board: Verbatim | None = None


def arch_family(arch: str) -> str:
    """The same for architectures that differ only in width, version or byte order."""
    if arch in ("x86_64", "i686"):
        return "x86"
    if arch.startswith(("aarch64", "arm")):
        return "arm"
    families = ("ppc", "s390", "mips", "riscv", "loongarch")
    return next((family for family in families if arch.startswith(family)), arch)
