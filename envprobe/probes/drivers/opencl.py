"""OpenCL platforms and their devices. Constants are those of Khronos's `CL/cl.h`."""

import ctypes
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any, Dict, Optional

from envprobe.probes.channel import emit
from envprobe.probes.drivers.loading import MOST_DEVICES, Library, Refused, ask, text

ERRORS = {-5: "CL_OUT_OF_RESOURCES", -6: "CL_OUT_OF_HOST_MEMORY", -32: "CL_INVALID_PLATFORM"}

PLATFORM_NOT_FOUND = -1001
PLATFORM_VERSION = 0x0901
PLATFORM_NAME = 0x0902
ALL_TYPES = 0xFFFFFFFF
TYPES = ((2, "CPU"), (4, "GPU"), (8, "ACCELERATOR"))
DEVICE_TYPE = 0x1000
GLOBAL_MEM_SIZE = 0x101F
EXTENSIONS = 0x1030
STRINGS = {"name": 0x102B, "vendor": 0x102C, "driver_version": 0x102D, "version": 0x102F}
BOARD_NAME_AMD = 0x4038
COMPUTE_CAPABILITY_NV = (0x4000, 0x4001)


def main(arguments: Any) -> None:
    ask("opencl", ERRORS, list_devices)


def list_devices(cl: Library) -> None:
    platforms = (c_void_p * MOST_DEVICES)()
    count = c_uint()
    status = cl.call("clGetPlatformIDs", MOST_DEVICES, platforms, byref(count))
    if status == PLATFORM_NOT_FOUND:
        return
    if status:
        raise Refused(ERRORS.get(status, "clGetPlatformIDs returned {}".format(status)))
    for platform in map(c_void_p, platforms[: count.value]):
        name = string(cl, "clGetPlatformInfo", platform, PLATFORM_NAME)
        version = string(cl, "clGetPlatformInfo", platform, PLATFORM_VERSION)
        devices = (c_void_p * MOST_DEVICES)()
        found = c_uint()
        wanted = c_uint64(ALL_TYPES)
        if cl.answers("clGetDeviceIDs", platform, wanted, MOST_DEVICES, devices, byref(found)):
            for device in map(c_void_p, devices[: found.value]):
                emit(device=dict(describe(cl, device), platform=name, platform_version=version))


def describe(cl: Library, device: c_void_p) -> Dict[str, Any]:
    facts: Dict[str, Any] = {
        key: string(cl, "clGetDeviceInfo", device, code) for key, code in STRINGS.items()
    }
    bits = number(cl, device, DEVICE_TYPE, c_uint64()) or 0
    extensions = string(cl, "clGetDeviceInfo", device, EXTENSIONS) or ""
    facts["type"] = next((name for bit, name in TYPES if bits & bit), None)
    facts["memory"] = number(cl, device, GLOBAL_MEM_SIZE, c_uint64())
    facts["extensions"] = extensions
    if "cl_amd_device_attribute_query" in extensions:
        facts["board"] = string(cl, "clGetDeviceInfo", device, BOARD_NAME_AMD)
    if "cl_nv_device_attribute_query" in extensions:
        parts = [number(cl, device, code, c_uint()) for code in COMPUTE_CAPABILITY_NV]
        facts["capability"] = "{}.{}".format(*parts)
    return facts


def string(cl: Library, function: str, handle: c_void_p, code: int) -> Optional[str]:
    buffer = ctypes.create_string_buffer(65536)
    cl.answers(function, handle, code, c_size_t(len(buffer)), buffer, None)
    return text(buffer.value)


def number(cl: Library, device: c_void_p, code: int, value: Any) -> Optional[int]:
    size = c_size_t(ctypes.sizeof(value))
    known = cl.answers("clGetDeviceInfo", device, code, size, byref(value), None)
    return int(value.value) if known else None
