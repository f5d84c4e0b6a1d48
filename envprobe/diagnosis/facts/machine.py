"""Facts about the processor, the operating system, limits and variables."""

import re

from envprobe.diagnosis.facts.fact import Complete, Fact, FactStream
from envprobe.report.document import Report
from envprobe.report.sections.cpu import Cpu
from envprobe.report.sections.limits import Limit, Limits
from envprobe.report.sections.system import System

RLIMITS = {
    "as": "address space",
    "cpu": "CPU seconds",
    "data": "data segment",
    "fsize": "file size",
    "memlock": "locked memory",
    "nofile": "open files",
    "nproc": "processes per user",
    "stack": "stack size",
}
_COUNTED = ("cpu", "nofile", "nproc")
# Where these are faulty, Linux leaves them out of /proc/cpuinfo, while CPUID may still show them.
# A report can come from either source, so two reports of one machine can disagree.
HIDDEN_IF_FAULTY = frozenset({"rdrand", "rdseed", "rtm"})
# By part number, brand, or the code name that Android gives as the platform.
_SOC_FAMILIES = {
    "Google Tensor": r"(?i)GS[12]01|(?:Google )?Tensor|zuma",
    "Snapdragon": r"(?i)(?:MSM|APQ|SD[MA]|SM|QC[SM])\d|Snapdragon|msmnile|kona|lahaina|taro|kalama",
    "MediaTek": r"(?i)MT\d|Dimensity|Helio",
    "Exynos": r"(?i)Exynos|s5e\d",
    "Kirin": r"Kirin",
    "Rockchip": r"RK\d",
    "Broadcom": r"BCM\d",
    "Tegra": r"Tegra",
    "Allwinner": r"Allwinner",
    "Apple": r"Apple ",
}


def facts(report: Report) -> FactStream:
    yield from _cpu(report.cpu)
    yield from _system(report.os)
    yield from _limits(report.limits)
    for name, value in report.variables.values.items():
        yield Fact(f"variables.{name}", name, value or '""', where=f"variables.values[{name}]")
    if report.variables.complete:
        yield Complete("variables.")


def describe_cores(cpu: Cpu) -> str | None:
    """`4 Cortex-A76 + 4 Cortex-A55`."""
    parts = [f"{core.count} {core.name}" if core.count else core.name for core in cpu.cores.items]
    return " + ".join(parts) or None


def describe_cpu(cpu: Cpu) -> str | None:
    """`RK3588: 4 Cortex-A76 + 4 Cortex-A55, aarch64`."""
    cores = describe_cores(cpu)
    named = None if _is_named_by_cores(cpu) else cpu.name
    arch = cpu.process_arch or cpu.arch
    if arch == "x86_64":
        arch = cpu.level or arch
    if cpu.emulation not in (None, "none"):
        arch = f"{arch or 'running'} under {cpu.emulation}" + (
            f" on {cpu.arch}" if cpu.arch else ""
        )
    elif cpu.arch and cpu.process_arch and cpu.arch != cpu.process_arch:
        arch = f"{arch} process on {cpu.arch}"
    chip = ": ".join(filter(None, (cpu.soc or named, cores)))
    return ", ".join(filter(None, (chip, arch))) or None


def describe_system(system: System) -> str | None:
    """`Debian GNU/Linux 12 (bookworm), Linux 6.1.0, glibc 2.36, in docker, on KVM`."""
    name = system.name or " ".join(filter(None, (system.id, system.version)))
    kernel = f"{system.system or 'kernel'} {system.kernel}" if system.kernel else None
    parts = [
        name,
        kernel or (None if name else system.system),
        system.libc and " ".join(filter(None, (system.libc, system.libc_version))),
        f"build {system.build}" if system.system == "Windows" and system.build else None,
        system.vc_runtime and f"Visual C++ runtime {system.vc_runtime}",
        _inside("in", system.container, "a container"),
        _inside("on", system.virtualization, "a virtual machine"),
    ]
    return ", ".join(filter(None, parts)) or None


def soc_family(soc: str | None) -> str | None:
    return next((name for name, form in _SOC_FAMILIES.items() if soc and re.match(form, soc)), None)


def _is_named_by_cores(cpu: Cpu) -> bool:
    """An Arm processor has no name of its own."""
    return cpu.name == " + ".join(core.name for core in cpu.cores.items)


def _inside(preposition: str, name: str | None, generic: str) -> str | None:
    if name is None or name == "none":
        return None
    return f"{preposition} {generic if name == 'unidentified' else name}"


def _cpu(cpu: Cpu) -> FactStream:
    # A partial list would show false differences from a complete one.
    counted = cpu.cores.complete or all(core.count for core in cpu.cores.items)
    features = tuple(cpu.features.items) if cpu.features.complete else None
    yield Fact("cpu.arch", "kernel architecture", cpu.arch)
    yield Fact("cpu.process_arch", "process architecture", cpu.process_arch, detail_of="cpu.arch")
    yield Fact("cpu.emulation", "emulation", cpu.emulation)
    repeats = "cpu.cores" if _is_named_by_cores(cpu) else ""
    yield Fact("cpu.name", "processor", cpu.name, detail_of=repeats)
    yield Fact("cpu.vendor", "processor vendor", cpu.vendor, detail_of="cpu.name")
    yield Fact("cpu.soc", "SoC", cpu.soc)
    yield Fact("cpu.soc_family", "SoC family", soc_family(cpu.soc), detail_of="cpu.soc")
    yield Fact("cpu.board", "board", cpu.board)
    yield Fact("cpu.cores", "cores", describe_cores(cpu) if counted else None)
    yield Fact("cpu.online", "logical CPUs", cpu.online, "number", detail_of="cpu.cores")
    yield Fact("cpu.offline", "offline CPUs", cpu.offline, "number")
    yield Fact("cpu.level", "x86-64 level", cpu.level)
    yield Fact(
        "cpu.features",
        "CPU features",
        features,
        "set",
        detail_of="cpu.process_arch",
        not_compared=HIDDEN_IF_FAULTY,
    )


def _system(system: System) -> FactStream:
    yield Fact("os.system", "operating system", system.system)
    yield Fact("os.name", "distribution", system.name)
    yield Fact("os.id", "distribution family", system.id, detail_of="os.name")
    yield Fact("os.version", "distribution version", system.version, "version", detail_of="os.name")
    yield Fact("os.build", "system build", system.build, detail_of="os.version")
    yield Fact("os.api_level", "API level", system.api_level, "number", detail_of="os.version")
    yield Fact("os.kernel", "kernel", system.kernel, "version")
    yield Fact("os.libc", "C library", system.libc)
    label = f"{system.libc or 'C library'} version"
    yield Fact("os.libc_version", label, system.libc_version, "version", detail_of="os.libc")
    yield Fact("os.vc_runtime", "Visual C++ runtime", system.vc_runtime, "version")
    yield Fact("os.page_size", "page size", system.page_size, "bytes")
    yield Fact("os.memory", "memory", _rounded(system.memory), "bytes")
    yield Fact("os.swap", "swap", _rounded(system.swap), "bytes")
    yield Fact("os.container", "container", system.container)
    yield Fact("os.virtualization", "virtual machine", system.virtualization)
    yield Fact("os.seccomp", "seccomp", system.seccomp)
    yield Fact("os.cpu_sysfs", "CPUs listed in /sys", system.cpu_sysfs, "flag")
    yield Fact("os.executable_memory", "executable memory", system.executable_memory, "flag")
    yield Fact("os.locale", "locale", system.locale)
    point = system.decimal_point
    yield Fact("os.decimal_point", "decimal point", point and f"'{point}'")
    yield Fact("os.encoding", "default encoding", system.encoding)


def _limits(limits: Limits) -> FactStream:
    yield Fact("limits.cgroup", "cgroup version", limits.cgroup)
    yield Fact("limits.memory", "memory limit", limits.memory, "bytes")
    yield Fact("limits.pids", "limit on threads", limits.pids, "number")
    quota = limits.cpu_quota
    whole = int(quota) if isinstance(quota, float) and quota.is_integer() else quota
    yield Fact("limits.cpu_quota", "CPU quota", whole, "number")
    yield Fact("limits.usable_cpus", "usable CPUs", limits.usable_cpus, "number")
    yield Fact("limits.cpuset", "CPU set", limits.cpuset, detail_of="limits.usable_cpus")
    yield Fact("limits.affinity", "CPU affinity", limits.affinity, detail_of="limits.usable_cpus")
    yield Fact("limits.shm_size", "size of /dev/shm", _rounded(limits.shm_size), "bytes")
    yield Fact("limits.temp_executable", "executable temp folder", limits.temp_executable, "flag")
    for name, limit in limits.rlimits.items():
        yield Fact(
            f"limits.rlimits.{name}",
            f"ulimit: {RLIMITS.get(name, name)}",
            limit,
            "number" if name in _COUNTED else "bytes",
        )


def _rounded(size: Limit | None) -> Limit | None:
    """Round the size, because firmware reserves slightly different amounts on equal machines."""
    if not isinstance(size, int) or not 2**20 <= size < 2**70:
        return size
    unit = 2 ** ((size.bit_length() - 1) // 10 * 10)
    return int(round(size / unit, 1) * unit)
