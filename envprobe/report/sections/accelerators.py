"""GPUs and other accelerators, their drivers, and the GPU code that packages carry."""

from typing import Literal

from envprobe.report.base import Failure, Listing, Model, Section, Verbatim

Api = Literal["cuda", "nvml", "hsa", "level-zero", "vulkan", "opencl", "gles"]

DeviceKind = Literal["gpu", "npu", "display", "software"]
"""`display` shows pictures and computes nothing, as a server's or a virtual machine's adapter does.
`software` is a driver that runs on the CPU, such as llvmpipe or PoCL."""

LibcudaKind = Literal["driver", "stub", "compat", "wsl", "tegra"]


class Chip(Model):
    """What a device is, from the general to the particular, and the driver that runs it."""

    kind: DeviceKind = "gpu"
    name: Verbatim | None = None
    """As its driver spells it."""
    vendor: Verbatim | None = None
    architecture: Verbatim | None = None
    """`Valhall`, `Ampere`, `RDNA 2`."""
    series: Verbatim | None = None
    """`Mali-G7xx`, `GeForce RTX 30`."""
    model: Verbatim | None = None
    """`Mali-G710`, `GeForce RTX 3080`."""
    target: Verbatim | None = None
    """What its code is compiled for: `sm_86`, `gfx1030`."""
    integrated: bool | None = None
    memory: int | None = None
    pci_id: Verbatim | None = None
    """Vendor and product: `10de:2684`."""
    slot: Verbatim | None = None
    """Its place on the PCI bus: `0000:01:00.0`."""
    driver: Verbatim | None = None
    """The user-space driver: `NVIDIA`, `Mesa`, `Mali`. Compare versions only within one driver."""
    driver_version: Verbatim | None = None
    driver_branch: Verbatim | None = None


class DeviceNode(Model):
    path: str
    access: Literal["ok", "denied", "withheld", "missing"] | None = None
    """`withheld`: its mode lets everyone in, so a job's or container's device list forbids it."""
    group: int | None = None
    """The number of the group that owns it, if this user is denied."""


class Device(Chip):
    """One piece of hardware: what the kernel and every driver say of it, put together."""

    bound: bool | None = None
    """Whether a kernel driver has taken it."""
    kernel_driver: Verbatim | None = None
    kernel_driver_version: Verbatim | None = None
    nodes: list[DeviceNode] | None = None
    """The files that a process opens in order to compute on it."""
    library: Verbatim | None = None
    """The vendor's library through which it is reached, if no standard interface lists it."""
    library_found: bool | None = None
    metal: Verbatim | None = None
    """On a Mac, the release or family of Metal that it supports, or `none`."""
    apis: list[Api] = []
    """The interfaces that list the device. `Accelerators.drivers` says which were tried."""


class ApiDevice(Chip):
    """A device as one programming interface offers it."""

    platform: Verbatim | None = None
    """The OpenCL platform, or the Vulkan driver."""
    platform_version: Verbatim | None = None
    api_version: Verbatim | None = None
    version_text: Verbatim | None = None
    """This and the next are whole strings, as the driver gives them."""
    driver_text: Verbatim | None = None
    features: list[Verbatim] | None = None
    """Which of `fp16` and `fp64` the device supports."""
    mig_instances: int | None = None
    """How many MIG devices this process can see on it. Given only by NVML, and only in MIG mode."""


class Driver(Model):
    """The result of asking one programming interface for its devices."""

    api: Api
    outcome: Literal["ok", "absent", "error", "died", "not probed"] = "not probed"
    """`absent`: its library is not installed. `error`: it does not load, or refuses to start."""
    library: str | None = None
    version: Verbatim | None = None
    error: str | None = None
    """The vendor's name for the error, such as `CUDA_ERROR_NO_DEVICE`, or the loader's message."""
    failure: Failure | None = None
    manifests: list[str] | None = None
    """Names of the files that register vendors' drivers (ICDs) with its loader. For Level Zero,
    which has no such files, the drivers' libraries that its loader would find."""
    devices: Listing[ApiDevice] = Listing[ApiDevice]()


class Nvidia(Model):
    """NVIDIA's kernel module and its user-space libraries, whose versions must agree."""

    kernel_version: Verbatim | None = None
    open_kernel_module: bool | None = None
    nvml_version: Verbatim | None = None
    libcuda: str | None = None
    """The file that `libcuda.so.1` resolves to."""
    libcuda_kind: LibcudaKind | None = None
    libcuda_version: Verbatim | None = None
    wsl_libcuda: bool | None = None
    """True if Windows' driver has put its own `libcuda.so.1` in /usr/lib/wsl/lib."""
    cuda_version: Verbatim | None = None
    """The newest CUDA that this libcuda knows, which says nothing of any toolkit."""
    l4t: Verbatim | None = None
    """A Jetson's Linux for Tegra release."""


class GpuCode(Model):
    """The kernels in one library, and the parts of CUDA that it links."""

    distribution: str | None = None
    file: str
    """Its name, without the folder."""
    size: int | None = None
    """Bytes of GPU code."""
    complete: bool = False
    """Whether all of the code could be read, so that a target not listed is not there."""
    cubins: list[Verbatim] = []
    """`sm_80`, `sm_90a`."""
    ptx: dict[Verbatim, Verbatim] = {}
    """For each target with PTX (`sm_90`), the version of the PTX language that it is written in."""
    gfx: list[Verbatim] = []
    cuda_major: int | None = None
    cudnn_major: int | None = None
    cudnn_bundled: bool | None = None
    """Whether the cuDNN that it links is a renamed copy in its wheel."""


class Cudnn(Model):
    """One copy of cuDNN."""

    major: int
    version: Verbatim | None = None
    folder: str
    distribution: str | None = None
    on_path: bool | None = None
    """Whether the loader finds this copy by name."""


class VendorLibrary(Model):
    """A driver of a GPU, DSP or NPU on an Android device."""

    name: Verbatim
    public: bool | None = None
    """Whether an app may load it."""


class Accelerators(Section):
    devices: Listing[Device] = Listing[Device]()
    drivers: list[Driver] = []
    """An interface that is not listed is unknown."""
    nvidia: Nvidia | None = None
    rocm_version: Verbatim | None = None
    """Of the system's installation. Wheels bring their own."""
    code: Listing[GpuCode] = Listing[GpuCode]()
    cudnn_majors: Listing[int] = Listing[int]()
    """Of the copies of cuDNN that are installed. Looked for only if some library uses CUDA."""
    cudnn: Listing[Cudnn] = Listing[Cudnn]()
    """The copies themselves."""
    nnapi: Listing[Verbatim] | None = None
    """On Android, the names of NNAPI's devices, apart from its own CPU code."""
    vendor_libraries: Listing[VendorLibrary] | None = None

    def driver(self, api: Api) -> Driver:
        return next((driver for driver in self.drivers if driver.api == api), Driver(api=api))
