"""Build an `ApiDevice` from what an interface tells our probe or the vendor's tool."""

import re

from envprobe.parsers.gpu.chips import identified, pci_id, pci_slot, sm_target, vendor_numbered
from envprobe.parsers.gpu.releases import with_release
from envprobe.report.sections.accelerators import ApiDevice, DeviceKind

_NVIDIA, _AMD = 0x10DE, 0x1002
_KINDS: dict[str | None, DeviceKind] = {"CPU": "software", "ACCELERATOR": "npu", "VPU": "npu"}


def opencl_device(
    *,
    name: str | None = None,
    platform: str | None = None,
    platform_version: str | None = None,
    vendor: str | None = None,
    type: str | None = None,
    version: str | None = None,
    driver_version: str | None = None,
    memory: int | None = None,
    extensions: str | None = None,
    board: str | None = None,
    capability: str | None = None,
) -> ApiDevice:
    # AMD names a device by its target, and gives the product as the board's name.
    target = re.match(r"gfx[0-9a-f]+", name or "")
    api_version = re.match(r"OpenCL (\d\.\d)", version or "")
    emulated = "FPGA Emulation" in (name or "")
    features = [size for size in ("fp16", "fp64") if f"cl_khr_{size}" in (extensions or "")]
    device = ApiDevice(
        kind="software" if emulated else _KINDS.get(type, "gpu"),
        name=board if target and board and not board.startswith("Device ") else name,
        vendor=vendor,
        target=target[0] if target else sm_target(capability),
        memory=memory,
        platform=platform,
        platform_version=platform_version,
        api_version=api_version[1] if api_version else None,
        version_text=version,
        driver_text=driver_version,
        features=None if extensions is None else features,
    )
    family = {"rusticl": "Mesa", "Portable Computing Language": "PoCL"}.get(platform or "")
    named = f"{family} {driver_version}" if family else None
    return with_release(identified(device), named, version, driver_version)


def vulkan_device(
    *,
    name: str | None = None,
    type: str | None = None,
    vendor_id: int | None = None,
    device_id: int | None = None,
    version: str | None = None,
    driver_number: int | None = None,
    driver_name: str | None = None,
    driver_info: str | None = None,
) -> ApiDevice:
    vendor = vendor_numbered(vendor_id or 0)
    on_pci = vendor in ("AMD", "Intel", "NVIDIA")
    device = ApiDevice(
        kind=_KINDS.get(type, "gpu"),
        name=name,
        vendor=vendor,
        pci_id=pci_id(vendor_id, device_id) if on_pci else None,
        integrated={"INTEGRATED_GPU": True, "DISCRETE_GPU": False}.get(type or ""),
        platform=driver_name,
        api_version=version,
        driver_text=driver_info or (None if driver_number is None else f"{driver_number:#x}"),
    )
    return with_release(identified(device), driver_info)


def gles_device(
    *, renderer: str | None = None, vendor: str | None = None, version: str | None = None
) -> ApiDevice:
    api_version = re.search(r"OpenGL ES (\d\.\d)", version or "")
    device = ApiDevice(
        name=renderer,
        vendor=vendor,
        api_version=api_version[1] if api_version else None,
        version_text=version,
    )
    return with_release(identified(device), version)


def nvidia_device(
    *,
    name: str | None = None,
    slot: str | None = None,
    device_id: int | None = None,
    memory: int | None = None,
    capability: str | None = None,
    architecture: str | None = None,
    integrated: int | None = None,
    driver_version: str | None = None,
    mig_instances: int | None = None,
) -> ApiDevice:
    device = ApiDevice(
        name=name,
        vendor="NVIDIA",
        architecture=architecture,
        target=sm_target(capability),
        integrated=None if integrated is None else bool(integrated),
        memory=memory,
        pci_id=pci_id(_NVIDIA, device_id),
        slot=None if integrated else pci_slot(slot),
        mig_instances=mig_instances,
    )
    return with_release(identified(device), driver_version)


def rocm_device(
    *,
    name: str | None = None,
    target: str | None = None,
    slot: str | None = None,
    device_id: int | None = None,
    memory: int | None = None,
) -> ApiDevice:
    device = ApiDevice(
        # With no list of products, ROCm gives the PCI number for a name.
        name=target if not name or name.startswith("Device ") else name,
        vendor="AMD",
        target=target,
        memory=memory,
        pci_id=pci_id(_AMD, device_id),
        slot=pci_slot(slot),
    )
    return identified(device)


def level_zero_device(
    *,
    name: str | None = None,
    type: str | None = None,
    vendor_id: int | None = None,
    device_id: int | None = None,
    integrated: bool | None = None,
    driver_number: int | None = None,
) -> ApiDevice:
    device = ApiDevice(
        kind=_KINDS.get(type, "gpu"),
        name=name,
        pci_id=pci_id(vendor_id, device_id),
        integrated=integrated,
        # The specification promises only that the number rises.
        driver="Level Zero" if driver_number else None,
        driver_version=str(driver_number) if driver_number else None,
    )
    return identified(device)
