"""Vulkan's physical devices. Constants and layouts are those of Khronos's `vulkan_core.h`."""

import os
from ctypes import (
    Structure,
    addressof,
    byref,
    c_char,
    c_char_p,
    c_int32,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any, Dict

from envprobe.probes.channel import emit
from envprobe.probes.drivers.loading import MOST_DEVICES, Library, Refused, ask, text

INITIALIZATION_FAILED = -3
EXTENSION_NOT_PRESENT = -7
INCOMPATIBLE_DRIVER = -9
ERRORS = {
    -1: "VK_ERROR_OUT_OF_HOST_MEMORY",
    INITIALIZATION_FAILED: "VK_ERROR_INITIALIZATION_FAILED",
    -6: "VK_ERROR_LAYER_NOT_PRESENT",
}
TYPES = {1: "INTEGRATED_GPU", 2: "DISCRETE_GPU", 3: "VIRTUAL_GPU", 4: "CPU"}
PORTABILITY_EXTENSION = b"VK_KHR_portability_enumeration"
ENUMERATE_PORTABILITY = 1
VERSION_1_0 = 1 << 22
VERSION_1_1 = VERSION_1_0 | 1 << 12


class ApplicationInfo(Structure):
    _fields_ = [
        ("type", c_int32),
        ("next", c_void_p),
        ("name", c_void_p),
        ("version", c_uint32),
        ("engine", c_void_p),
        ("engine_version", c_uint32),
        ("api_version", c_uint32),
    ]


class InstanceCreateInfo(Structure):
    _fields_ = [
        ("type", c_int32),
        ("next", c_void_p),
        ("flags", c_uint32),
        ("application", c_void_p),
        ("layer_count", c_uint32),
        ("layers", c_void_p),
        ("extension_count", c_uint32),
        ("extensions", c_void_p),
    ]


class Properties(Structure):
    _fields_ = [
        ("api_version", c_uint32),
        ("driver_version", c_uint32),
        ("vendor_id", c_uint32),
        ("device_id", c_uint32),
        ("type", c_int32),
        ("name", c_char * 256),
        # Room for the limits, which also give the structure its alignment.
        ("rest", c_uint64 * 128),
    ]


class Properties2(Structure):
    _fields_ = [("type", c_int32), ("next", c_void_p), ("properties", Properties)]


class DriverProperties(Structure):
    _fields_ = [
        ("type", c_int32),
        ("next", c_void_p),
        ("id", c_int32),
        ("name", c_char * 256),
        ("info", c_char * 256),
        ("conformance", c_uint32),
    ]


def main(arguments: Any) -> None:
    # Mesa's layer that orders the devices asks the Wayland compositor, even with no variable set.
    os.environ["NODEVICE_SELECT"] = "1"
    ask("vulkan", ERRORS, list_devices)


def list_devices(vk: Library) -> None:
    version = c_uint32(VERSION_1_0)
    vk.answers("vkEnumerateInstanceVersion", byref(version))
    emit(version=dotted(version.value))
    modern = version.value >= VERSION_1_1
    application = ApplicationInfo(type=0, api_version=version.value if modern else VERSION_1_0)
    instance = c_void_p()
    status = create_instance(vk, application, instance)
    if status == INCOMPATIBLE_DRIVER:
        return
    count = c_uint32(MOST_DEVICES)
    devices = (c_void_p * MOST_DEVICES)()
    if status == 0:
        status = vk.call("vkEnumeratePhysicalDevices", instance, byref(count), devices)
        # The loader's answer when its drivers start and none of them finds its hardware.
        if status == INITIALIZATION_FAILED:
            return
    if status < 0:
        raise Refused(ERRORS.get(status, "Vulkan error {}".format(status)))
    for device in map(c_void_p, devices[: count.value]):
        emit(device=describe(vk, device, modern))


def create_instance(vk: Library, application: ApplicationInfo, instance: c_void_p) -> int:
    """From 1.3.216 on, the loader hides drivers such as MoltenVK unless they are asked for."""
    names = (c_char_p * 1)(PORTABILITY_EXTENSION)
    request = InstanceCreateInfo(type=1, application=addressof(application))
    request.flags = ENUMERATE_PORTABILITY
    request.extension_count, request.extensions = 1, addressof(names)
    status: int = vk.call("vkCreateInstance", byref(request), None, byref(instance))
    if status == EXTENSION_NOT_PRESENT:
        request.flags = request.extension_count = 0
        status = vk.call("vkCreateInstance", byref(request), None, byref(instance))
    return status


def describe(vk: Library, device: c_void_p, modern: bool) -> Dict[str, Any]:
    properties = Properties()
    vk.call("vkGetPhysicalDeviceProperties", device, byref(properties), returns=None)
    driver = DriverProperties(type=1000196000)
    if modern and properties.api_version >= VERSION_1_1:
        chain = Properties2(type=1000059001, next=addressof(driver))
        vk.call("vkGetPhysicalDeviceProperties2", device, byref(chain), returns=None)
    return {
        "name": text(properties.name),
        "type": TYPES.get(properties.type),
        "vendor_id": properties.vendor_id,
        "device_id": properties.device_id,
        "version": dotted(properties.api_version),
        "driver_number": properties.driver_version,
        "driver_name": text(driver.name),
        "driver_info": text(driver.info),
    }


def dotted(version: int) -> str:
    return "{}.{}.{}".format(version >> 22 & 0x7F, version >> 12 & 0x3FF, version & 0xFFF)
