"""GPUs, NPUs and their drivers."""

from tests.field.entries import First, reported
from tests.support import model_files as build
from tests.support.gpus import compiled
from tests.support.gpus.disk import A100, H100, P100, R535, R550, R580, RTX_4090
from tests.support.machine import broke

IRIS = {"name": "Intel(R) Iris(R) Xe Graphics", "type": "GPU", "driver_version": "23.43.27642.40"}
NO_CONTEXT = "RuntimeError: [GPU] Context was not initialized for 0 device"
USUAL = ("sm_75", "sm_80", "sm_86", "sm_90")


def built(side, name, version, *targets, **options):
    """A package with GPU code, which the command imports."""
    side.imported.append(f"{name}_kernels")
    side.wheel(name, version, *targets, **options)
    record = side.site / f"{name}-{version}.dist-info/RECORD"
    (side.site / name).mkdir()
    (side.site / name / "__init__.py").touch()
    record.write_text(f"{name}/__init__.py,,\n{record.read_text()}")
    side.imported.append(name)
    return side


def sees(side, *gpus):
    return side.offers("torch", "devices", "cpu", *gpus)


@reported("openvinotoolkit/docker_ci/issues/67", First("gpu-permission", "confirmed", "group-add"))
def the_render_group_has_another_number(works, fails):
    works.intel_gpu().answers("opencl", IRIS, icd="intel.icd")
    fails.intel_gpu("denied").answers("opencl", icd="intel.icd").raises(NO_CONTEXT, "openvino")
    for side, devices in ((works, ("CPU", "GPU")), (fails, ("CPU",))):
        side.inside("docker").has("openvino==2021.2").offers("openvino", "devices", *devices)


@reported(
    "intel/compute-runtime/issues/710", First("gpu-driver-refuses", "likely", "NEOReadDebugKeys")
)
def a_driver_older_than_its_kernel(works, fails):
    works.intel_gpu().answers("opencl", IRIS, icd="intel.icd")
    fails.intel_gpu().answers("opencl", icd="intel.icd").under(kernel="6.8.0-31-generic")
    for side, devices in ((works, ("CPU", "GPU")), (fails, ("CPU",))):
        side.inside("docker").has("openvino==2024.0.0").offers("openvino", "devices", *devices)
    fails.raises(NO_CONTEXT, "openvino")


@reported(
    "tensorflow/tensorflow/issues/60720",
    First("known-issue", "likely", "manifest", otherwise="load-error"),
)
def an_app_does_not_declare_opencl(works, fails):
    works.on("Cortex-A76").android("11")
    fails.on("Cortex-A76").android("12").exits(
        "java.lang.IllegalArgumentException: Internal error: Failed to apply delegate: Can not "
        'open OpenCL library on this device - dlopen failed: library "libOpenCL.so" not found\n'
        "Falling back to OpenGL\nTfLiteGpuDelegate Init: No shader implementation for transpose"
    )


@reported("openvinotoolkit/openvino/issues/30663", First("known-issue", "likely", "NPU driver"))
def a_newer_npu_driver_refuses_a_model(works, fails):
    for side, number in ((works, 3717), (fails, 4023)):
        npu = {"type": "VPU", "vendor_id": 0x8086, "device_id": 0x7D1D, "driver_number": number}
        side.pci("8086:7d1d", "0000:00:0b.0", "intel_vpu", "/dev/accel/accel0")
        side.answers("level_zero", npu).has("openvino==2025.1.0")
    error = "RuntimeError: L0 pfnCreate2 result: ZE_RESULT_ERROR_UNKNOWN. Compilation failed"
    fails.raises(error, "openvino")


@reported(
    "RisorseArtificiali/anti-vocale/issues/26",
    First("known-issue", "likely", "NNAPI", "driver-crash"),
)
def one_chips_nnapi_driver_aborts(works, fails):
    works.on("Cortex-A76", soc="MT6989").android()
    fails.on("Cortex-A76", soc="MT6878").android()
    fails.dies("SIGABRT", "/vendor/lib64/libneuron_adapter_mgvi.so")


@reported("google-coral/edgetpu/issues/259", First("known-issue", "likely", "libedgetpu"))
def a_delegate_from_another_build(works, fails):
    for side, version in ((works, "2.5.0"), (fails, "2.1.0")):
        side.pci("1ac1:089a", "0000:04:00.0", "apex", "/dev/apex_0", pci_class="880ff")
        side.put_first("coral", "libedgetpu.so.1", "libedgetpu.so.1.0", compiled.library())
        side.has(f"tflite-runtime=={version}")
    fails.raises(
        "RuntimeError: Internal: Unsupported data type in custom op handler: 0Node number 1 "
        "(EdgeTpuDelegateForCustomOp) failed to prepare.",
        "tflite_runtime",
    )


@reported("NVIDIA/cuda-python/issues/17", First("known-issue", "likely", "/usr/lib/wsl/lib"))
def wsl_has_no_unversioned_libcuda(works, fails):
    works.nvidia(RTX_4090)
    fails.virtualization = "WSL2"
    fails.under(kernel="5.10.102.1-microsoft-standard-WSL2")
    fails.pci("1414:008e", "5582:00:00.0", "dxgkrnl", pci_class="30200")
    fails.offer(RTX_4090, kernel="560.94").libcuda("1.1", "wsl").nvml("1.1")
    for side in (works, fails):
        side.has("cuda-python==11.6.1")
    fails.raises("RuntimeError: Failed to dlopen libcuda.so", "cuda")


@reported("numba/numba/issues/8985", First("libcuda-stub", "likely", "stubs"))
def the_stub_is_on_the_path(works, fails):
    for side in (works, fails):
        side.nvidia(RTX_4090).has("numba==0.57.0")
    fails.libcuda(folder="cuda/lib64/stubs").set(STANDIN_CUDA_FAULT="34").raises(
        "numba.cuda.cudadrv.error.CudaSupportError: Error at driver init: Call to cuInit results "
        "in CUDA_ERROR_STUB_LIBRARY (34)",
        "numba",
    )


@reported("vllm-project/vllm/pull/33116", First("libcuda-compat", "confirmed", "compat"))
def an_images_compat_driver_under_a_newer_host(works, fails):
    for side, host in ((works, R535), (fails, R580)):
        side.nvidia(H100, version=host).libcuda(R550, "cuda/compat").inside("docker")
        built(side, "torch", "2.9.1", *USUAL)
    sees(works, "cuda:0")
    sees(fails).raises(
        "RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 803: system has "
        "unsupported display driver / cuda driver combination",
        "torch",
    )


@reported("vllm-project/vllm/pull/33992", First("cuda-driver-too-old", "confirmed", "CUDA 13"))
def a_driver_a_major_behind(works, fails):
    for side, version in ((works, R580), (fails, R550)):
        built(side.nvidia(A100, version=version), "torch", "2.9.1+cu130", *USUAL, cuda=13)
    sees(works, "cuda:0")
    error = "RuntimeError: The NVIDIA driver on your system is too old (found version 12040)."
    sees(fails).raises(error, "torch")


@reported("vllm-project/vllm/issues/47397", First("ptx-too-new", "confirmed", "vllm"))
def ptx_newer_than_the_driver(works, fails):
    for side, version in ((works, R580), (fails, R550)):
        sees(built(side.nvidia(H100, version=version), "torch", "2.9.1", *USUAL), "cuda:0")
        built(side, "vllm", "0.11.0", "sm_80", "compute_80:8.8")
    fails.raises(
        "torch.AcceleratorError: CUDA error: the provided PTX was compiled with an unsupported "
        "toolchain.",
        "vllm",
    )


@reported(
    "illinois-scicomp/machine-shop-maintenance/issues/70",
    First("nvidia-driver-mismatch", "likely", "535"),
)
def user_space_upgraded_without_the_module(works, fails):
    works.nvidia(RTX_4090)
    fails.nvidia_kernel(RTX_4090, version=R535).libcuda(R550).nvml(R550)
    fails.exits("Failed to initialize NVML: Driver/library version mismatch", 18)


@reported("Kaggle/kaggle-cli/issues/1151", First("no-gpu-code", "confirmed", "P100"))
def a_build_without_pascal(works, fails):
    for side, gpu in ((works, A100), (fails, P100)):
        built(side.nvidia(gpu), "torch", "2.10.0+cu128", *USUAL)
    error = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
    sees(works, "cuda:0")
    dead = {
        "name": "cuda:0",
        "kind": "gpu",
        "starts": False,
        "failure": broke(error=error)["failure"],
    }
    fails.probe("torch", devices={"complete": True, "items": [dead]}).raises(error)


@reported("pytorch/pytorch/issues/132570", First("no-gpu-code", "confirmed", "gfx1010"))
def a_build_without_this_radeon(works, fails):
    code = compiled.bundle("gfx90a", "gfx1030", "gfx1100")
    for side, target in ((works, 100300), (fails, 100100)):
        built(side.amd_gpu(target), "torch", "2.4.0+rocm6.1", amd=code)
    fails.raises("RuntimeError: HIP error: invalid device function")


@reported("m-bain/whisperX/issues/1158", First("cudnn-major", "confirmed", "cuDNN 8"))
def two_frameworks_want_two_cudnns(works, fails):
    bundled = "libcudnn-463fd6d5.so.8.9.7"
    for side, major in ((works, 8), (fails, 9)):
        side.nvidia(RTX_4090).cudnn(major, on_path=True)
        built(side, "ctranslate2", "4.4.0", *USUAL, links=(bundled,))
        side.install(
            "ctranslate2-libs", "1", {f"c.libs/{bundled}": compiled.library(soname=bundled)}
        )
        side.has("faster-whisper==1.1.0", requires=["ctranslate2"])
    said = (
        "Could not load library libcudnn_ops_infer.so.8. Error: libcudnn_ops_infer.so.8: cannot "
        "open shared object file: No such file or directory"
    )
    fails.dies("SIGABRT", f"c.libs/{bundled}", output=said)
    fails.ending["crash"]["frames"]["items"].append(
        {"library": f"{fails.site}/ctranslate2/_ext.so"}
    )


@reported("NVIDIA/TensorRT/issues/564", First("compiled-model", "confirmed", "sm_"))
def an_engine_from_another_gpu(works, fails):
    for side, gpu in ((works, RTX_4090), (fails, A100)):
        side.nvidia(gpu).has("tensorrt==10.3.0").model("m.engine", build.tensorrt())
    fails.raises(
        "AttributeError: 'NoneType' object has no attribute 'create_execution_context'",
        output="[TensorRT] ERROR: INVALID_CONFIG: The engine plan file is generated on an "
        "incompatible device, expecting compute 8.0 got compute 8.9, please rebuild.",
    )


@reported("ultralytics/ultralytics/issues/18928", First("compiled-model", "likely", "librknnrt"))
def a_system_runtime_older_than_the_model(works, fails):
    for side, version in ((works, "2.3.0"), (fails, "1.4.0")):
        side.on("Cortex-A76", soc="Rockchip RK3588S").has("rknn-toolkit-lite2==2.3.0")
        side.platform("fdab0000.npu", "rockchip,rk3588-rknpu", "RKNPU", "/dev/dri/renderD129")
        runtime = compiled.library() + f"librknnrt version: {version} (c949ad889d@2024)".encode()
        side.put_first("rknn", "librknnrt.so", "runtime", runtime).model("m.rknn", build.rknn())
    said = "E RKNN: Invalid RKNN model version 6\nE RKNN: rknn_init, load model failed!"
    fails.raises("Exception: RKNN init failed. error code: RKNN_ERR_FAIL", "rknnlite", output=said)
