"""Libraries that the dynamic loader cannot find, or refuses."""

from ..cases import Finding, Symptom, case
from ..noise import LAPTOP, SERVER
from ..rigs.compiled import extension_wheel
from ..rigs.debian import LIBRARIES, unpacked
from ..rigs.models import onnx_model
from ..rigs.pythons import conda
from ..rigs.systems import (
    debian_13_root,
    glibc_2_17_root,
    moved_to,
    portable_python,
    system_libraries,
)
from ..sides import script

DESKTOP_PACKAGES = (
    *("libgl1", "libglvnd0", "libglx0", "libglib2.0-0", "libpcre2-8-0"),
    *("libx11-6", "libxcb1", "libxau6", "libxdmcp6", "libbsd0", "libmd0"),
)


def debian_library(package, soname):
    return unpacked(package, dependencies=False) / LIBRARIES / soname


@case(
    Symptom("libGL.so.1: cannot open shared object file"),
    Finding("library-missing", says=(r"libGL\.so\.1", "opencv|cv2"), remedy=("libgl1|headless",)),
    slow=True,
)
def no_libgl():
    requirements = ("opencv-python==4.10.0.84", "numpy==1.26.4")
    desktop = unpacked(*DESKTOP_PACKAGES, dependencies=False)
    with_gl = system_libraries(adding=desktop)
    without = system_libraries(adding=desktop, hiding=("libGL.so", "libGL.so.1", "libGL.so.1.7.0"))
    return (
        LAPTOP.side(*requirements, wrapper=with_gl, arguments=("-c", "import cv2")),
        SERVER.side(*requirements, wrapper=without, arguments=("-c", "import cv2")),
    )


@case(
    Symptom("version `GLIBCXX_3.4.29' not found"),
    Finding("symbol-version", says=(r"GLIBCXX_3\.4\.29", r"libstdc\+\+"), remedy=("conda",)),
    slow=True,
)
def conda_libstdcxx():
    """Python's own RPATH puts conda's libstdc++ before the system's."""
    wheel = extension_wheel("schemakit", debian_library("libflatbuffers2", "libflatbuffers.so.2"))

    def side(machine, libstdcxx):
        specs = ("python=3.8.12", f"libstdcxx-ng={libstdcxx}")
        prefix = conda(*specs, steps=[[wheel, *machine.packages]])
        activated = {"CONDA_PREFIX": prefix}
        return machine.around(
            prefix / "bin/python", activated, arguments=("-c", "import schemakit")
        )

    return side(LAPTOP, "12.2.0"), side(SERVER, "9.5.0")


@case(
    Symptom("version `GLIBC_2.27' not found"),
    Finding("symbol-version", says=("numpy", r"GLIBC.2\.27", r"2\.17")),
    slow=True,
)
def old_glibc():
    job = {"arguments": script("use_everything")}
    copied = SERVER.side("numpy==2.4.6", python=portable_python(), **job)
    return LAPTOP.side("numpy==2.4.6", **job), moved_to(glibc_2_17_root(), copied)


@case(
    Symptom("cannot enable executable stack"),
    Finding("executable-stack", says=("onnxruntime", r"2\.41")),
    slow=True,
)
def execstack():
    requirements = ("onnxruntime==1.15.1", "numpy==1.26.4")
    job = {"arguments": script("run_onnx"), "model": onnx_model("dense")}
    upgraded = LAPTOP.side(*requirements, python=portable_python(), **job)
    return SERVER.side(*requirements, **job), moved_to(debian_13_root(), upgraded)


@case(
    Symptom("cannot allocate memory in static TLS block"),
    Finding("static-tls", says=("jemalloc",), remedy=("LD_PRELOAD",)),
)
def static_tls():
    jemalloc = debian_library("libjemalloc2", "libjemalloc.so.2")
    wheel = extension_wheel("fastcache", jemalloc)
    job = {"arguments": ("-c", "import fastcache")}
    return LAPTOP.side(wheel, variables={"LD_PRELOAD": jemalloc}, **job), SERVER.side(wheel, **job)
