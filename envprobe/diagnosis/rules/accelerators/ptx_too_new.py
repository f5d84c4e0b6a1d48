from envprobe.diagnosis.context import Context
from envprobe.diagnosis.facts.accelerators import title_of
from envprobe.diagnosis.remedies.steps import Manual
from envprobe.diagnosis.rule import Cause, Evidence, Expect, Priority, Results, rule
from envprobe.diagnosis.rules.accelerators.shared import gpu_code
from envprobe.diagnosis.rules.accelerators.shared.devices import packages_for
from envprobe.diagnosis.rules.accelerators.shared.nvidia_driver import FIRST_DRIVER, NvidiaDriver
from envprobe.diagnosis.rules.accelerators.shared.results import fault
from envprobe.diagnosis.versions import dotted


@rule("ptx-too-new")
def ptx_too_new(here: Context, works: Context | None) -> Results:
    """A library has only PTX for this GPU, and the driver is too old to compile it.

    With no cubin that fits, the driver compiles the PTX when a kernel is first used. It cannot read
    PTX from a later toolkit than its own, even within one major version of CUDA. The error is "the
    provided PTX was compiled with an unsupported toolchain".

    It is likely if all of the package's kernels are affected. It is possible if only some of its
    libraries are: then some models run and others fail.

    Upgrade the driver, or install a build that has a cubin for this GPU or an older toolkit.
    """
    driver, gpus = NvidiaDriver(here), gpu_code.offered_gpus(here, "NVIDIA")
    newest = driver.newest_cuda
    for package in packages_for(here, "NVIDIA") if newest else ():
        code = gpu_code.libraries_of(package, "NVIDIA")
        # With a whole major version missing the runtime does not start, which another rule says.
        code = [each for each in code if (each.cuda_major or 0) <= newest[0]]
        fitting = [(each, gpu) for gpu in gpus for each in code if gpu_code.runs(each, gpu)]
        stuck = [(each, gpu) for each, gpu in fitting if gpu_code.ptx_needs(each, gpu) > newest]
        if not stuck:
            continue
        library, gpu = stuck[0]
        needs, targets = gpu_code.ptx_needs(library, gpu), " ".join(gpu_code.targets_of([library]))
        whole = len(stuck) == len(fitting) and not gpu_code.kernels_ran(here, package)
        branch = FIRST_DRIVER.get((needs[0], needs[1]))
        yield fault(
            [package],
            subject=package.name,
            basis=gpu_code.basis(package, whole),
            title=f"{package} has only PTX from CUDA {dotted(needs)} for the {title_of(gpu)}, "
            f"and {driver.name} compiles only that of {dotted(newest)}",
            explanation=f"{library.file} has no machine code for {gpu.target}, so the driver "
            "must compile its PTX, and it cannot read PTX from a later toolkit than its own. "
            + ("No kernel of it can start." if whole else "Whatever uses that library fails."),
            remedies=[
                Manual(f"Upgrade the driver{f' to {branch} or later' if branch else ''}"),
                Manual(f"Install a build of {package.name} that includes {gpu.target}"),
            ],
            evidence=[
                Evidence(f"{library.file}: {targets}", "accelerators.code"),
                Evidence(f"the driver supports CUDA {dotted(newest)}", "accelerators.nvidia"),
            ],
            contrast=["accelerators.nvidia.cuda_version", "accelerators.gpu.target"],
            causes=[Cause("kernels", package.name), Cause("gpu", "NVIDIA")],
            expects=[Expect("ptx-too-new")],
            priority=Priority.HIGH,
        )
