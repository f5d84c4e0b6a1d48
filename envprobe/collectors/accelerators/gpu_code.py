"""The GPU code in packages and in the programs that were named."""

import posixpath
import re

from envprobe.binaries.gpu_code import Kernels, read_kernels
from envprobe.collectors.packages.inventory import Inventory
from envprobe.collectors.target.target import Target
from envprobe.report.base import Listing
from envprobe.report.sections.accelerators import GpuCode

# The vendors' own libraries are the largest files there are, cover more GPUs than the packages
# that bundle them, and keep much of their code outside the usual section.
_VENDOR_LIBRARY = re.compile(
    r"lib(cu(blas|dart|dnn|fft|file|pti|rand|solver|sparse|tensor)|nccl|npp|nv[A-Za-z]"
    r"|amd|hip|hsa|magma|MIOpen|rccl|roc(?!ks))"
)
# Libraries whose soname carries CUDA's own major version. cuFFT's and cuSPARSE's do not.
_CUDA_SONAME = re.compile(r"lib(?:cudart|cublas|cublasLt|nvrtc)(?:-[0-9a-f]{8})?\.so\.(\d+)")
_CUDNN_SONAME = re.compile(r"libcudnn(?:-[0-9a-f]{8})?\.so\.(\d+)")
# The PTX ISA's release history: the language's major version, and CUDA's.
_CUDA_OF_PTX = {"7": 11, "8": 12, "9": 13}


def collect_code(target: Target, inventory: Inventory) -> tuple[Listing[GpuCode], list[str]]:
    owners = {
        path: owner.name if owner else None
        for path, owner in inventory.native_files.items()
        if not _VENDOR_LIBRARY.match(posixpath.basename(path))
    }
    owners |= {path: conda.name for path, conda in inventory.conda_files.items() if _is_ml(path)}
    # Skip modules without a distribution, since a finding would have no package to name.
    owners = {path: name for path, name in owners.items() if name}
    owners |= dict.fromkeys(target.binaries)
    scanned = target.host.scan(owners, read_kernels)
    found = (_code(path, owners[path], kernels) for path, kernels in scanned.items() if kernels)
    code = sorted(
        (each for each in found if each.size or each.cuda_major or each.cudnn_major),
        key=lambda each: (each.distribution or "", each.file, each.size or 0),
    )
    complete = inventory.packages.distributions.complete and not scanned.unknown
    return Listing[GpuCode](complete=complete, items=code), scanned.gaps()


def _is_ml(path: str) -> bool:
    """Conda installs a framework's kernels in the shared `lib` folder, outside its package."""
    return bool(re.match(r"lib(torch_(cuda|hip)|tensorflow|onnxruntime)", posixpath.basename(path)))


def _code(path: str, distribution: str | None, kernels: Kernels) -> GpuCode:
    newest_ptx = max(kernels.ptx.values(), default="").partition(".")[0]
    return GpuCode(
        distribution=distribution,
        file=posixpath.basename(path),
        size=kernels.size,
        complete=kernels.complete,
        cubins=kernels.cubins,
        ptx=kernels.ptx,
        gfx=kernels.gfx,
        cuda_major=_major(_CUDA_SONAME, kernels) or kernels.toolkit or _CUDA_OF_PTX.get(newest_ptx),
        cudnn_major=_major(_CUDNN_SONAME, kernels),
        cudnn_bundled=any(name.startswith("libcudnn-") for name in kernels.needed) or None,
    )


def _major(soname: re.Pattern[str], kernels: Kernels) -> int | None:
    return next((int(m[1]) for name in kernels.needed if (m := soname.match(name))), None)
