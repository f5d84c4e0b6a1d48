"""Rules about GPUs, NPUs and their drivers."""

from envprobe.diagnosis.rules.accelerators.cuda_driver_too_old import cuda_driver_too_old
from envprobe.diagnosis.rules.accelerators.cudnn_major import cudnn_major
from envprobe.diagnosis.rules.accelerators.cudnn_missing import cudnn_missing
from envprobe.diagnosis.rules.accelerators.cudnn_version import cudnn_version
from envprobe.diagnosis.rules.accelerators.gfx_override import gfx_override
from envprobe.diagnosis.rules.accelerators.gpu_differs import gpu_differs
from envprobe.diagnosis.rules.accelerators.gpu_driver_crash import gpu_driver_crash
from envprobe.diagnosis.rules.accelerators.gpu_driver_differs import gpu_driver_differs
from envprobe.diagnosis.rules.accelerators.gpu_driver_refuses import gpu_driver_refuses
from envprobe.diagnosis.rules.accelerators.gpu_hidden import gpu_hidden
from envprobe.diagnosis.rules.accelerators.gpu_missing import gpu_missing
from envprobe.diagnosis.rules.accelerators.gpu_no_kernel_driver import gpu_no_kernel_driver
from envprobe.diagnosis.rules.accelerators.gpu_no_user_driver import gpu_no_user_driver
from envprobe.diagnosis.rules.accelerators.gpu_node_missing import gpu_node_missing
from envprobe.diagnosis.rules.accelerators.gpu_permission import gpu_permission
from envprobe.diagnosis.rules.accelerators.gpu_provider_fails import gpu_provider_fails
from envprobe.diagnosis.rules.accelerators.libcuda_compat import libcuda_compat
from envprobe.diagnosis.rules.accelerators.libcuda_stub import libcuda_stub
from envprobe.diagnosis.rules.accelerators.libcuda_wsl import libcuda_wsl
from envprobe.diagnosis.rules.accelerators.mig_no_instance import mig_no_instance
from envprobe.diagnosis.rules.accelerators.no_gpu_code import no_gpu_code
from envprobe.diagnosis.rules.accelerators.nvidia_driver_mismatch import nvidia_driver_mismatch
from envprobe.diagnosis.rules.accelerators.nvidia_open_module import nvidia_open_module
from envprobe.diagnosis.rules.accelerators.ptx_too_new import ptx_too_new
from envprobe.diagnosis.rules.accelerators.software_renderer import software_renderer

RULES = [
    libcuda_stub,
    libcuda_compat,
    libcuda_wsl,
    nvidia_driver_mismatch,
    gpu_no_kernel_driver,
    nvidia_open_module,
    gpu_permission,
    gpu_node_missing,
    gpu_driver_crash,
    gpu_no_user_driver,
    software_renderer,
    cuda_driver_too_old,
    gpu_hidden,
    mig_no_instance,
    gfx_override,
    gpu_driver_refuses,
    cudnn_major,
    cudnn_missing,
    cudnn_version,
    no_gpu_code,
    ptx_too_new,
    gpu_provider_fails,
    gpu_missing,
    gpu_differs,
    gpu_driver_differs,
]
