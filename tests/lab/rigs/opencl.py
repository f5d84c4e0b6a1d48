"""PoCL, a real OpenCL driver that needs no GPU, with `clinfo` as its oracle."""

from .cache import cached
from .debian import LIBRARIES, unpacked


def pocl_root():
    # The system's loader works only with the system's own C library.
    return unpacked("pocl-opencl-icd", "ocl-icd-libopencl1", "clinfo", without=("libc6",))


def clinfo():
    return pocl_root() / "usr/bin/clinfo"


def pocl_variables():
    """The variables under which any program finds libOpenCL, and PoCL as its only platform."""
    libraries = pocl_root() / LIBRARIES

    def build(folder):
        (folder / "pocl.icd").write_text(f"{libraries / 'libpocl.so.2'}\n")

    return {"LD_LIBRARY_PATH": libraries, "OCL_ICD_VENDORS": cached("vendors", libraries, build)}
