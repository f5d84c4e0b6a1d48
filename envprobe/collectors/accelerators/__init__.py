"""The accelerators section: hardware, drivers, and the GPU code in packages."""

import re

from envprobe.collectors.accelerators.cudnn import collect_cudnn
from envprobe.collectors.accelerators.drivers import collect_drivers
from envprobe.collectors.accelerators.gpu_code import collect_code
from envprobe.collectors.accelerators.hardware import collect_hardware
from envprobe.collectors.accelerators.npus import with_libraries
from envprobe.collectors.accelerators.nvidia import collect_nvidia
from envprobe.collectors.accelerators.windows_macos import collect_desktop
from envprobe.collectors.background import in_background
from envprobe.collectors.packages.inventory import Inventory
from envprobe.collectors.target.target import Target
from envprobe.parsers.gpu.merge import with_drivers
from envprobe.parsers.gpu.releases import with_release
from envprobe.report.base import Listing, status_of
from envprobe.report.sections.accelerators import Accelerators, Cudnn, Device, Nvidia


def collect_accelerators(target: Target, inventory: Inventory) -> Accelerators:
    # A stuck driver blocks both steps. Run them in parallel, so that they share one deadline.
    kernel_side = in_background(lambda: _hardware(target))
    drivers, driver_gaps = collect_drivers(target)
    hardware, hardware_gaps = kernel_side()
    code, code_gaps = collect_code(target, inventory)
    asked = {driver.api: driver for driver in drivers}
    nvidia = collect_nvidia(target, asked["cuda"], asked["nvml"])
    devices = [_with_nvidia(device, nvidia) for device in with_drivers(hardware.items, drivers)]
    devices = with_libraries(devices, target, inventory)
    uses_cuda = any(each.cuda_major or each.cudnn_major for each in code.items)
    cudnn = collect_cudnn(target, inventory) if uses_cuda else Listing[Cudnn]()
    majors = sorted({copy.major for copy in cudnn.items})
    gaps = [*hardware_gaps, *driver_gaps, *code_gaps]
    return Accelerators(
        status=status_of(gaps),
        gaps=gaps,
        devices=Listing[Device](complete=hardware.complete, items=devices),
        drivers=drivers,
        nvidia=nvidia,
        rocm_version=_rocm_version(target),
        code=code,
        cudnn_majors=Listing[int](complete=cudnn.complete, items=majors),
        cudnn=cudnn,
    )


def _hardware(target: Target) -> tuple[Listing[Device], list[str]]:
    devices, gaps = collect_hardware(target.host, target.driver_deadline)
    return (collect_desktop(target) if gaps or target.host.is_windows else None) or (devices, gaps)


def _with_nvidia(device: Device, nvidia: Nvidia | None) -> Device:
    """NVIDIA's module and libraries share a version, so use the module's if no API gave one."""
    version = nvidia.kernel_version if nvidia else None
    served = device.kernel_driver == "nvidia" or "cuda" in device.apis
    if version and served and not device.driver_version:
        return with_release(device, version)
    return device


def _rocm_version(target: Target) -> str | None:
    path = f"{target.environ.get('ROCM_PATH') or '/opt/rocm'}/.info/version"
    match = re.match(r"\d+\.\d+\.\d+", target.host.read_text([path], 100).get(path, ""))
    return match[0] if match else None
