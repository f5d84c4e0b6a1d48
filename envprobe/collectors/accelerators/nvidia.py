"""NVIDIA's kernel module, and the `libcuda` that a process would load."""

import posixpath
import re

from envprobe.collectors.accelerators.find_library import resolve
from envprobe.collectors.target.target import Target
from envprobe.parsers.gpu.kernel import parse_nvidia_version, parse_tegra_release
from envprobe.report.sections.accelerators import Driver, LibcudaKind, Nvidia

_VERSION = "/proc/driver/nvidia/version"
_TEGRA = "/etc/nv_tegra_release"
_LIBCUDA = "libcuda.so.1"
_WSL_LIBCUDA = f"/usr/lib/wsl/lib/{_LIBCUDA}"
# Only the folder tells these apart: a compat libcuda is an ordinary driver's, packaged for images.
_KINDS: tuple[tuple[str, LibcudaKind], ...] = (
    (r"/stubs/[^/]*$", "stub"),
    (r"/(cuda[^/]*/compat|cuda-compat[^/]*)(/lib[^/]*)?/[^/]*$", "compat"),
    (r"^/usr/lib/wsl/", "wsl"),
    (r"-linux-gnu\w*/(tegra|nvidia)/libcuda\.so\.1\.1$", "tegra"),
)


def collect_nvidia(target: Target, cuda: Driver, nvml: Driver) -> Nvidia | None:
    """None if there is no trace of NVIDIA's driver."""
    texts = target.host.read_text([_VERSION, _TEGRA], 4096)
    parts = (
        parse_nvidia_version(texts.get(_VERSION, "")),
        parse_tegra_release(texts.get(_TEGRA, "")),
    )
    facts = {
        name: value
        for part in parts
        if part and part.nvidia
        for name, value in part.nvidia.model_dump(exclude_none=True).items()
    }
    libcuda = cuda.library
    if libcuda is None and cuda.outcome != "absent":
        libcuda = (resolve(target, [_LIBCUDA]) or {}).get(_LIBCUDA)
    kind = None
    if cuda.error == "CUDA_ERROR_STUB_LIBRARY":
        kind = "stub"
    elif libcuda:
        kind = next((kind for pattern, kind in _KINDS if re.search(pattern, libcuda)), "driver")
    found = {
        "kernel_version": nvml.version,
        "nvml_version": _version_in_name(nvml.library),
        "libcuda": libcuda,
        "libcuda_kind": kind,
        "libcuda_version": _version_in_name(libcuda),
        "wsl_libcuda": True if libcuda and target.host.stat([_WSL_LIBCUDA]) else None,
        "cuda_version": cuda.version,
        **facts,
    }
    return Nvidia.model_validate(found) if any(found.values()) else None


def _version_in_name(path: str | None) -> str | None:
    match = re.search(r"\.so\.(\d{3}\.\d+(?:\.\d+)?)$", posixpath.basename(path or ""))
    return match[1] if match else None
