"""Rules about accelerators."""

from envprobe.diagnosis.problem import PairRule, SingleRule
from envprobe.diagnosis.rules.accelerators import access, differences, kernels, nvidia

RULES: tuple[SingleRule, ...] = (
    nvidia.stub,
    nvidia.compat,
    nvidia.mismatch,
    access.no_kernel_driver,
    access.permission,
    access.node_missing,
    access.driver_crash,
    access.no_user_driver,
    access.software_renderer,
    nvidia.driver_too_old,
    access.hidden,
    access.driver_refuses,
    nvidia.cudnn_major,
    kernels.no_gpu_code,
    kernels.ptx_too_new,
    access.provider_fails,
)
_OBSTACLES = (
    access.no_kernel_driver,
    access.permission,
    access.node_missing,
    access.no_user_driver,
    access.software_renderer,
    access.hidden,
)
PAIR_RULES: tuple[PairRule, ...] = (
    *(differences.obstacle_matters(each.code) for each in _OBSTACLES),
    differences.gpu_missing,
    differences.gpu_differs,
    differences.driver_differs,
)
