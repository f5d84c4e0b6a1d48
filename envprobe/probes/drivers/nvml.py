"""NVIDIA's management library, which is what `nvidia-smi` asks. Layouts are from `nvml.h`.

Unlike CUDA, it lists the GPUs that CUDA_VISIBLE_DEVICES hides.
"""

from ctypes import Structure, byref, c_char, c_int, c_uint, c_uint64, c_void_p, create_string_buffer
from typing import Any, Dict, Optional

from envprobe.probes.channel import emit
from envprobe.probes.drivers.loading import MOST_DEVICES, Library, ask, text

ERRORS = {
    3: "NVML_ERROR_NOT_SUPPORTED",
    4: "NVML_ERROR_NO_PERMISSION",
    9: "NVML_ERROR_DRIVER_NOT_LOADED",
    12: "NVML_ERROR_LIBRARY_NOT_FOUND",
    15: "NVML_ERROR_GPU_IS_LOST",
    17: "NVML_ERROR_OPERATING_SYSTEM",
    18: "NVML_ERROR_LIB_RM_VERSION_MISMATCH",
    999: "NVML_ERROR_UNKNOWN",
}
NOT_FOUND = 6
MIG_ENABLED = 1


class PciInfo(Structure):
    _fields_ = [
        ("legacy_bus_id", c_char * 16),
        ("domain", c_uint),
        ("bus", c_uint),
        ("device", c_uint),
        ("device_id", c_uint),
        ("subsystem_id", c_uint),
        ("bus_id", c_char * 32),
    ]


def main(arguments: Any) -> None:
    ask("nvml", ERRORS, list_devices)


def list_devices(nvml: Library) -> None:
    nvml.check("nvmlInit_v2")
    version = create_string_buffer(96)
    nvml.answers("nvmlSystemGetDriverVersion", version, len(version))
    emit(version=text(version.value))
    count = c_uint()
    nvml.check("nvmlDeviceGetCount_v2", byref(count))
    for index in range(min(count.value, MOST_DEVICES)):
        device = c_void_p()
        # The count includes GPUs that this process may not open.
        if nvml.answers("nvmlDeviceGetHandleByIndex_v2", index, byref(device)):
            emit(device=describe(nvml, device))


def describe(nvml: Library, device: c_void_p) -> Dict[str, Any]:
    name = create_string_buffer(96)
    pci = PciInfo()
    total_free_used = (c_uint64 * 3)()
    major = c_int()
    minor = c_int()
    nvml.answers("nvmlDeviceGetName", device, name, len(name))
    nvml.answers("nvmlDeviceGetPciInfo_v3", device, byref(pci))
    nvml.answers("nvmlDeviceGetMemoryInfo", device, total_free_used)
    nvml.answers("nvmlDeviceGetCudaComputeCapability", device, byref(major), byref(minor))
    return {
        "name": text(name.value),
        "slot": text(pci.bus_id),
        "device_id": pci.device_id >> 16 or None,
        "memory": total_free_used[0] or None,
        "capability": "{}.{}".format(major.value, minor.value),
        "mig_instances": mig_instances(nvml, device),
    }


def mig_instances(nvml: Library, device: c_void_p) -> Optional[int]:
    """None unless MIG mode is on and every place for an instance could be asked."""
    mode, pending, places = c_uint(), c_uint(), c_uint()
    nvml.answers("nvmlDeviceGetMigMode", device, byref(mode), byref(pending))
    if mode.value != MIG_ENABLED:
        return None
    if not nvml.answers("nvmlDeviceGetMaxMigDeviceCount", device, byref(places)):
        return None
    statuses = [
        nvml.call("nvmlDeviceGetMigDeviceHandleByIndex", device, index, byref(c_void_p()))
        for index in range(min(places.value, MOST_DEVICES))
    ]
    return statuses.count(0) if set(statuses) <= {0, NOT_FOUND} else None
