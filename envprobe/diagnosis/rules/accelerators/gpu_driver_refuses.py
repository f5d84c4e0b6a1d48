from envprobe.diagnosis.context import Context
from envprobe.diagnosis.data_files import read_data
from envprobe.diagnosis.facts.accelerators import API_NAMES, title_of
from envprobe.diagnosis.remedies.steps import Manual, Note
from envprobe.diagnosis.rule import Results, rule
from envprobe.diagnosis.rules.accelerators.shared.nvidia_driver import answer_of
from envprobe.diagnosis.rules.accelerators.shared.unusable_devices import DRIVERS, unusable

_UPGRADE = "Install a release of the driver that supports both this device and this kernel"


@rule("gpu-driver-refuses")
def gpu_driver_refuses(here: Context, works: Context | None) -> Results:
    """A driver is installed and its device can be opened, yet it offers no device.

    It returns an error on starting, or passes over the device: it is older than the device or than
    the kernel, it lacks a library, or a service that it needs is not running.

    It is likely if a package that is built for this device is installed, and otherwise possible.
    In a diff it is always mentioned if the working machine can use such a device.

    The error in the evidence, and `dmesg`, say which. Most often a newer driver cures it.
    """
    for each in unusable(here, "gpu-driver-refuses"):
        driver, device = each.reason.driver, title_of(each.reason.device)
        assert driver is not None
        answer = answer_of(driver)
        remedy = Manual(read_data(DRIVERS)["error-remedies"].get(driver.error, _UPGRADE))
        other = read_data(DRIVERS)["other-remedies"].get(f"{each.group.noun} {driver.api}")
        log = Note("The kernel's log (dmesg) may say what went wrong")
        yield each.result(
            works,
            title=f"The {API_NAMES[driver.api]} driver does not offer the {device}",
            why=f"The driver is installed and the device can be opened, yet {answer.text}.",
            remedies=[remedy, (Manual(other), log)] if other else [(remedy, log)],
            evidence=answer,
        )
