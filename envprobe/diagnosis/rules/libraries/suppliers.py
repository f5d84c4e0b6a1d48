"""Which package supplies a library that is missing."""

import re
from collections.abc import Sequence

from envprobe.diagnosis.rules.libraries.provenance import package_word
from envprobe.diagnosis.rules.packages.provenance import install
from envprobe.diagnosis.wording import listed
from envprobe.report.document import Report

# Debian's policy names a package after its soname: libgomp.so.1 is in libgomp1. These are not.
_DEBIAN = {
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgthread-2.0.so.0": "libglib2.0-0",
    "libgobject-2.0.so.0": "libglib2.0-0",
    "libgio-2.0.so.0": "libglib2.0-0",
    "libGLESv2.so.2": "libgles2",
    "libGLU.so.1": "libglu1-mesa",
    "libOpenCL.so.1": "ocl-icd-libopencl1",
    "libz.so.1": "zlib1g",
    "libbz2.so.1.0": "libbz2-1.0",
    "libgcc_s.so.1": "libgcc-s1",
    "libomp.so": "libomp-dev",
    "libomp.so.5": "libomp5",
    "libmpi.so.40": "libopenmpi-dev",
    "libmpi_cxx.so.40": "libopenmpi-dev",
    "libze_loader.so.1": "libze1",
    "libpulse-mainloop-glib.so.0": "libpulse-mainloop-glib0",
    "libgssapi_krb5.so.2": "libgssapi-krb5-2",
    "libjpeg.so.62": "libjpeg62-turbo",
    "libtk8.6.so": "libtk8.6",
    "libtcl8.6.so": "libtcl8.6",
}
# NVIDIA's wheels for CUDA 11 and 12, each with the soname numbers of those two.
_NVIDIA = {
    "cudart": ("cuda-runtime", "11.0", "12"),
    "nvrtc": ("cuda-nvrtc", "11.2", "12"),
    "cublas": ("cublas", "11", "12"),
    "cublasLt": ("cublas", "11", "12"),
    "cufft": ("cufft", "10", "11"),
    "cusparse": ("cusparse", "11", "12"),
    "nvJitLink": ("nvjitlink", None, "12"),
}
CUDA = re.compile(r"lib(cu(dart|blas|fft|rand|solver|sparse|dnn|pti|file)|nv(rtc|Jit|infer)|nccl)")

TORCH = re.compile(r"lib(torch|c10)(_(cpu|cuda|hip|xpu|python))?\.so")
NVIDIA_DRIVER = re.compile(r"lib(cuda|nvcuvid|nvidia-[\w-]+|nvdla\w*|cudla)\.so")


def supply(report: Report, names: Sequence[str]) -> str:
    """How to get the first of these libraries, and with the same command as many more as can be."""
    name = names[0]
    if NVIDIA_DRIVER.match(name):
        return (
            "It comes with NVIDIA's driver. Install that, or start the container with --gpus all; "
            "without a GPU, install a CPU build of the package."
        )
    if CUDA.match(name):
        wheels = list(dict.fromkeys(filter(None, map(_nvidia_wheel, names))))
        by_wheel = f" ({install(report, *wheels)})" if wheels else ""
        return (
            f"Install the CUDA libraries that it was built for{by_wheel} and put their folder on "
            "LD_LIBRARY_PATH, or install a build for the CUDA that is here, or for the CPU."
        )
    if name.startswith("libpython"):
        return "Use a Python of that version that was built with --enable-shared, or rebuild."
    if TORCH.match(name):
        return "Install it and torch together, from one index, so that their builds match."
    plain = [package_word(each) for each in names if not CUDA.match(each)]
    family = {report.os.id, *(report.os.like or ())}
    if "alpine" in family:
        return f"apk add {' '.join(f'so:{each}' for each in plain)}"
    if family & {"fedora", "rhel", "centos"}:
        width = "" if report.python.bits == 32 else "()(64bit)"
        return "dnf install " + " ".join(f"'{each}{width}'" for each in plain)
    if family & {"debian", "ubuntu"} and (first := _debian_package(plain[0])):
        packages = dict.fromkeys(filter(None, (first, *map(_debian_package, plain[1:6]))))
        return f"apt install {' '.join(packages)}, or the package that apt-file search names."
    return f"Install the package that holds {listed(plain)}, or add its folder to LD_LIBRARY_PATH."


def _debian_package(soname: str) -> str | None:
    match = re.fullmatch(r"(lib[\w+.-]+)\.so\.([\d.]+)", soname)
    if soname in _DEBIAN or match is None:
        return _DEBIAN.get(soname)
    name = match[1].lower().replace("_", "-")
    return name + ("-" if name[-1].isdigit() else "") + match[2]


def _nvidia_wheel(soname: str) -> str | None:
    name, _, number = soname.removeprefix("lib").partition(".so.")
    project, *numbers = _NVIDIA.get(name, ("",))
    return f"nvidia-{project}-cu{11 + numbers.index(number)}" if number in numbers else None
