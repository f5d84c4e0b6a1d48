"""Other operating systems and CPUs than this machine's, for a side to run in."""

import os
import shlex
import stat
from dataclasses import replace
from pathlib import Path

from ..sides import wrapper
from .cache import REPOSITORY, cache_folder, cached
from .debian import DEBIAN_13, LIBRARIES, unpacked
from .pythons import conda, foreign_envprobe, foreign_venv

SMALL_SYSTEM = ("base-files", "coreutils", "dash", "libc-bin", "libstdc++6", "zlib1g")

# qemu warns on every start about the features of a model that it cannot emulate.
NEHALEM = "Nehalem"
HASWELL = "Haswell-noTSX,-pcid,-x2apic,-tsc-deadline,-invpcid"


def inside(root):
    return wrapper("enter-root", root, cache_folder(), REPOSITORY, "--")


def portable_python():
    """A Python 3.11 that needs no more of a system than glibc 2.17."""
    return conda("python=3.11", "libstdcxx") / "bin/python"


def moved_to(root, side):
    """The side, made from `portable_python`, with envprobe beside it in another x86-64 root."""
    envprobe = foreign_envprobe(portable_python(), "3.11", "x86_64-manylinux_2_17")
    return replace(side, wrapper=inside(root), envprobe_python=envprobe)


def glibc_2_17_root():
    return conda("sysroot_linux-64=2.17") / "x86_64-conda-linux-gnu/sysroot"


def debian_13_root():
    return unpacked(*SMALL_SYSTEM, suite=DEBIAN_13)


def system_libraries(*, adding, hiding=()):
    """A wrapper under which the system has the libraries of root `adding`, and lacks others."""

    def build(folder):
        for name in hiding:
            # To overlayfs, character device 0:0 means "deleted". Any user may make one.
            os.mknod(folder / name, stat.S_IFCHR, os.makedev(0, 0))

    system = f"/{LIBRARIES}"
    layers = f"{cached('whiteouts', hiding, build)}:{system}:{adding / LIBRARIES}"
    return wrapper("mount", "overlay", f"lowerdir={layers}", system)


def qemu(architecture):
    """Debian 13's emulator is static, and shows an Arm guest its own /proc/cpuinfo."""
    root = unpacked("qemu-user", suite=DEBIAN_13, dependencies=False)
    return root / f"usr/bin/qemu-{architecture}"


def on_x86(cpu, side):
    """The side with a wrapper script as its Python. That Python's children run natively."""
    command = shlex.join([str(qemu("x86_64")), "-cpu", cpu, str(side.python)])

    def build(folder):
        (folder / "python").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / "python").chmod(0o755)

    return replace(side, python=cached("script", command, build) / "python")


def on_aarch64(cpu, machine, *requirements, **fields):
    """A side on Debian 12 for arm64, where envprobe and every child process are emulated too."""
    root = unpacked(*SMALL_SYSTEM, "python3", architecture="arm64")
    system = (Path("/usr/bin/python3.11"), "3.11", "aarch64-manylinux_2_36")
    return machine.around(
        foreign_venv(*system, *requirements, *machine.packages),
        variables={"QEMU_CPU": cpu},
        wrapper=(*wrapper("emulate-aarch64", qemu("aarch64")), *inside(root)),
        envprobe_python=foreign_envprobe(*system),
        **fields,
    )
