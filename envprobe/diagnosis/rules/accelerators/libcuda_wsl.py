from envprobe.diagnosis.context import Context
from envprobe.diagnosis.remedies.steps import Manual, Note, SetVariable
from envprobe.diagnosis.rule import Results, rule
from envprobe.diagnosis.rules.accelerators.shared.expected_messages import (
    DRIVER_MISMATCH,
    no_device,
)
from envprobe.diagnosis.rules.accelerators.shared.nvidia_driver import NvidiaDriver

_FOLDER = "/usr/lib/wsl/lib"


@rule("libcuda-wsl")
def libcuda_wsl(here: Context, works: Context | None) -> Results:
    """A Linux driver package is installed inside WSL, and hides the libraries of Windows' driver.

    Under WSL the GPU belongs to Windows, whose driver puts its own libcuda and NVML in
    /usr/lib/wsl/lib. The libraries of a Linux driver look for a kernel module that is not there.
    Packages such as `cuda` and `nvidia-cuda-toolkit` install them as dependencies.

    It is likely if a package would use the GPU.

    Remove the Linux driver's packages. For a toolkit, install only `cuda-toolkit`.
    """
    driver, path = NvidiaDriver(here), here.system.library_path
    if driver.libcuda_fault == "wsl":
        others = here.report.variables.values.get(path, "").split(":")
        first = ":".join([_FOLDER, *(each for each in others if each not in ("", _FOLDER))])
        remove = Manual("Remove NVIDIA's Linux driver packages from this distribution")
        yield driver.libcuda_result(
            f"The Linux driver's libcuda {driver.facts.libcuda_version} hides the one that Windows "
            "gives WSL",
            f"Under WSL only the libraries in {_FOLDER} reach the GPU. A Linux driver's copies "
            "look for a kernel module that is not there, so CUDA finds no GPU.",
            [*no_device("NVIDIA GPU"), *DRIVER_MISMATCH],
            [(remove, Note("WSL needs only the driver on Windows")), SetVariable(path, first)],
        )
