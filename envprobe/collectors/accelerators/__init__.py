"""The accelerators section: hardware, drivers, and the GPU code in packages."""

from envprobe.collectors.accelerators.drivers import collect_drivers
from envprobe.collectors.accelerators.hardware import collect_hardware
from envprobe.collectors.inventory import Inventory
from envprobe.collectors.target import Target
from envprobe.parsers.gpu.merge import with_drivers
from envprobe.report.accelerators import Accelerators, Device
from envprobe.report.base import Listing, status_of


def collect_accelerators(target: Target, inventory: Inventory) -> Accelerators:
    hardware, gaps = collect_hardware(target.host)
    drivers, driver_gaps = collect_drivers(target)
    devices = with_drivers(hardware.items, drivers)
    gaps += driver_gaps
    return Accelerators(
        status=status_of(gaps),
        gaps=gaps,
        devices=Listing[Device](complete=hardware.complete, items=devices),
        drivers=drivers,
    )
