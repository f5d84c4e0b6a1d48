"""Intel's GPUs and NPUs through Level Zero. Constants and layouts are from `ze_api.h`."""

from ctypes import Structure, byref, c_char, c_int32, c_uint32, c_uint64, c_void_p
from typing import Any

from envprobe.probes.channel import emit
from envprobe.probes.drivers.loading import MOST_DEVICES, Library, Refused, ask, text

ERRORS = {
    0x70000001: "ZE_RESULT_ERROR_DEVICE_LOST",
    0x70010000: "ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS",
    0x70020000: "ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE",
}
# The loader's answer when no driver finds a device.
UNINITIALIZED = 0x78000001
TYPES = {1: "GPU", 2: "CPU", 5: "VPU"}
FLAG_INTEGRATED = 1


class DriverProperties(Structure):
    _fields_ = [
        ("type", c_int32),
        ("next", c_void_p),
        ("unread", c_char * 16),
        ("version", c_uint32),
    ]


class DeviceProperties(Structure):
    _fields_ = [
        ("structure_type", c_int32),
        ("next", c_void_p),
        ("type", c_int32),
        ("vendor_id", c_uint32),
        ("device_id", c_uint32),
        ("flags", c_uint32),
        ("subdevice_and_clock", c_uint32 * 2),
        ("largest_allocation", c_uint64),
        ("topology", c_uint32 * 7),
        ("timer_resolution", c_uint64),
        ("timestamp_bits", c_uint32 * 2),
        ("unread", c_char * 16),
        ("name", c_char * 256),
    ]


def main(arguments: Any) -> None:
    ask("level_zero", ERRORS, list_devices)


def list_devices(ze: Library) -> None:
    status = ze.call("zeInit", 0)
    if status == UNINITIALIZED:
        return
    if status:
        raise Refused(ERRORS.get(status, "zeInit returned {:#x}".format(status)))
    for driver in handles(ze, "zeDriverGet"):
        release = DriverProperties(type=1)
        ze.answers("zeDriverGetProperties", driver, byref(release))
        for device in handles(ze, "zeDeviceGet", driver):
            properties = DeviceProperties(structure_type=3)
            ze.check("zeDeviceGetProperties", device, byref(properties))
            facts = {
                "name": text(properties.name),
                "type": TYPES.get(properties.type),
                "vendor_id": properties.vendor_id,
                "device_id": properties.device_id,
                "integrated": bool(properties.flags & FLAG_INTEGRATED),
                "driver_number": release.version,
            }
            emit(device=facts)


def handles(ze: Library, function: str, *parent: c_void_p) -> Any:
    count = c_uint32()
    ze.check(function, *parent, byref(count), None)
    count.value = min(count.value, MOST_DEVICES)
    found = (c_void_p * MOST_DEVICES)()
    ze.check(function, *parent, byref(count), found)
    return [c_void_p(handle) for handle in found[: count.value]]
