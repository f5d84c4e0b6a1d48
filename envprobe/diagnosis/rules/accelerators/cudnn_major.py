import re

from envprobe.diagnosis.confidence import Basis
from envprobe.diagnosis.context import Context
from envprobe.diagnosis.remedies.steps import Manual
from envprobe.diagnosis.rule import Cause, Evidence, Expect, Results, rule
from envprobe.diagnosis.rules.accelerators.shared.devices import packages_for
from envprobe.diagnosis.rules.accelerators.shared.nvidia_driver import NvidiaDriver
from envprobe.diagnosis.rules.accelerators.shared.results import fault
from envprobe.diagnosis.versions import release
from envprobe.diagnosis.wording import listed

_KINDS = ("library-not-found", "undefined-symbol", "crash-site")
_ERRORS = [Expect(kind, library=re.compile(r"libcudnn\w*\.so")) for kind in _KINDS]


@rule("cudnn-major")
def cudnn_major(here: Context, works: Context | None) -> Results:
    """A package needs one major version of cuDNN, and another is installed.

    cuDNN 8 and 9 are different libraries with different names, and one environment holds only one
    nvidia-cudnn wheel for each CUDA. So two frameworks can each be right and not fit together.
    ONNX Runtime and TensorFlow then carry on, on the CPU.

    It is likely if the package is meant to run on the GPU, and is not reported with no usable one.

    Choose releases that agree, or install the missing major version beside the other.
    """
    present = here.report.accelerators.cudnn_majors
    if not NvidiaDriver(here).offers_gpu or not present.complete or not present.items:
        return
    for package in packages_for(here, "NVIDIA"):
        linked = {code.cudnn_major for code in package.code if code.cudnn_major}
        # TensorFlow opens it by name. Others that state a version may have it built in.
        if package.runtime and package.runtime.name == "tensorflow":
            linked |= set(release(package.runtime.cudnn_version)[:1])
        if not linked or linked & set(present.items) or package.ran_on("gpu"):
            continue
        soname, others = f"libcudnn.so.{max(linked)}", listed(map(str, present.items))
        other = f"Install a release of {package.name} that was built for cuDNN {present.items[-1]}"
        both = f"Put cuDNN {max(linked)} on the library path as well"
        yield fault(
            [package],
            subject=package.name,
            basis=Basis.PREDICTED if package.relies_on_device else Basis.SUSPECTED,
            title=f"{package} needs cuDNN {max(linked)}, but cuDNN {others} is installed",
            explanation=f"Its GPU code loads {soname}, which no other major version can "
            "replace. It fails when it first needs the GPU, or carries on with the CPU.",
            remedies=[Manual(other), Manual(both)],
            evidence=[
                Evidence(f"{package} needs {soname}", package.where),
                Evidence(f"cuDNN installed: {others}", "accelerators.cudnn_majors"),
            ],
            contrast=["accelerators.cudnn_majors", f"packages.{package.name}"],
            causes=[Cause("library", soname)],
            expects=[*_ERRORS, Expect("cudnn-not-loaded"), Expect("cuda-libraries-not-loaded")],
            effect="silent",
        )
