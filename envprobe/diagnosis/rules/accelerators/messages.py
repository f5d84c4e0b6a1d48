"""What runtimes say when a device cannot be used, as the signs of problems."""

# A backend that lacks one of its own libraries never reached the driver, and shows nothing of it.
_UNAVAILABLE = (
    r"(?is)backend unavailable: (?!.*lib(?!cuda\.|OpenCL\.|ze_loader\.)\w+\.so[.\d]*: cannot open)"
    r"\S*"
)

_NO_DEVICE = {
    "gpu:NVIDIA": (
        _UNAVAILABLE + r"(cuda|tensorrt|gpu)",
        r"no CUDA-capable device|CUDA_ERROR_NO_DEVICE|cudaErrorNoDevice|No CUDA GPUs are available",
        r"Found no NVIDIA driver|cudaErrorInsufficientDriver|driver version is insufficient",
        r"libcuda\.so(\.1)?: cannot open|failed call to cuInit|CUDA unknown error",
    ),
    "gpu:AMD": (
        _UNAVAILABLE + r"(rocm|migraphx|cuda|gpu)",
        r"No HIP GPUs are available|hipErrorNoDevice|no ROCm-capable device|/dev/kfd",
        r"HSA_STATUS_ERROR_OUT_OF_RESOURCES",
    ),
    "gpu:Intel": (
        _UNAVAILABLE + r"(xpu|gpu)",
        r'Context was not initialized|Device with "?GPU"? name is not registered',
        r"No XPU devices|XPU device count is zero|no supported devices found",
    ),
    "npu:Intel": (_UNAVAILABLE + "npu", r"No available backend|zeInit"),
    "npu:Google": (r"Failed to load delegate from libedgetpu",),
    "npu:Rockchip": (r"(?i)failed to open rknp?u? (module|device)|download the librknnrt",),
    "npu:Hailo": (r"HAILO_(OUT_OF_PHYSICAL_DEVICES|DRIVER_FAIL|DRIVER_NOT_INSTALLED)",),
}
_NO_PLATFORM = (r"PLATFORM_NOT_FOUND|CL_DEVICE_NOT_FOUND|VK_ERROR_INCOMPATIBLE_DRIVER",)

CUDA_UNAVAILABLE = _NO_DEVICE["gpu:NVIDIA"][:1]
NVML_MISMATCH = (r"Driver/library version mismatch|LibRmVersionMismatch|nvmlInit",)
OLD_DRIVER = (
    r"driver version is insufficient|cudaErrorInsufficientDriver|driver on your system is too old",
)
MISMATCH = (
    *CUDA_UNAVAILABLE,
    *NVML_MISMATCH,
    r"unsupported display driver / cuda driver|Error 80[34]\b",
    r"SYSTEM_DRIVER_MISMATCH|COMPAT_NOT_SUPPORTED|forward compatibility was attempted",
    r"does not match DSO version",
)
STUB = (*CUDA_UNAVAILABLE, r"(?i)stub.library|Error 34\b")
NO_CODE = (
    r"no kernel image is available|NO_BINARY_FOR_GPU|NoKernelImageForDevice|NoBinaryForGpu",
    r"invalid device function|is not compatible with the current PyTorch|Illegal seek for GPU arch",
)
NEW_PTX = (r"PTX was compiled with an unsupported toolchain|(?i:Unsupported_?Ptx_?Version)",)


def no_device(cause: str) -> tuple[str, ...]:
    return _NO_DEVICE.get(cause, ()) + (_NO_PLATFORM if cause.startswith("gpu") else ())
