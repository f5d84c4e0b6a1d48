"""The files that may hold each interface, by `sys.platform`, in the order in which to try them."""

import os

_HSA = "libhsa-runtime64.so.1"
_ROCM = os.environ.get("ROCM_PATH", "/opt/rocm")

NAMES = {
    "cuda": {"linux": ["libcuda.so.1"], "win32": ["nvcuda.dll"]},
    "gles": {"linux": ["libEGL.so.1", "libEGL.so"], "win32": ["libEGL.dll"]},
    "hsa": {"linux": [_HSA, os.path.join(_ROCM, "lib", _HSA)]},
    "level_zero": {"linux": ["libze_loader.so.1"], "win32": ["ze_loader.dll"]},
    "nvml": {"linux": ["libnvidia-ml.so.1"], "win32": ["nvml.dll"]},
    "opencl": {
        # Boards often ship Arm's library with no ICD loader in front of it.
        "linux": ["libOpenCL.so.1", "libOpenCL.so", "libmali.so.1", "libmali.so"],
        "darwin": ["/System/Library/Frameworks/OpenCL.framework/OpenCL"],
        "win32": ["OpenCL.dll"],
    },
    "vulkan": {
        "linux": ["libvulkan.so.1", "libvulkan.so"],
        "darwin": ["libvulkan.1.dylib"],
        "win32": ["vulkan-1.dll"],
    },
}
