"""Real drivers and real GPU code, against the vendors' own tools and headers."""

import json
import re
import signal
import struct
import subprocess
import sys
import zlib

import pytest

import envprobe
from envprobe.binaries.gpu_code import read_kernels
from envprobe.binaries.zstd import zstd_head
from envprobe.messages.scan import scan
from tests.support.gpus import compiled
from tests.support.gpus.disk import A100, H100, P100, R470, R535, R580, RTX_4090, machines
from tests.support.gpus.outputs import parse_gpu_outputs

from .product import alarms, collect, diagnose, headlines, transcript
from .rigs import gpu_drivers
from .rigs.cache import LAB
from .rigs.gpu_drivers import cuda_library, kernel_wheels, on_hardware
from .rigs.opencl import clinfo, pocl_variables
from .rigs.pythons import wheels

pytestmark = [pytest.mark.lab, pytest.mark.slow]


@pytest.fixture
def machine(tmp_path):
    return machines(tmp_path, tuple(gpu_drivers.headers()))


def saved(machine, *options, then=()):
    return collect(on_hardware(machine, *then), machine.folder / "report.json", *options)


def section(machine, *options):
    return envprobe.load(saved(machine, *options)).accelerators


def printed(machine, *command):
    outcome = on_hardware(machine).run(*command)
    assert outcome.returncode == 0, transcript(outcome)
    return outcome.stdout


def first_finding(*machines):
    first = diagnose("diff", *map(saved, machines))["findings"][0]
    return first["code"], first["confidence"]


def test_pocl_against_clinfo(machine):
    box = machine().set(**pocl_variables())
    opencl = section(box).driver("opencl")
    assert not list(box.cwd.iterdir()), "the driver left files in the home folder"
    [device] = opencl.devices.items
    raw = printed(box, clinfo(), "--raw")
    for name, value in (
        ("CL_PLATFORM_NAME", device.platform),
        ("CL_PLATFORM_VERSION", device.platform_version),
        ("CL_DEVICE_NAME", device.name),
        ("CL_DEVICE_VERSION", device.version_text),
        ("CL_DRIVER_VERSION", device.driver_text),
    ):
        assert re.search(rf"\b{name} +(\S.*)", raw)[1].strip() == value
    assert (device.kind, device.driver, opencl.manifests) == ("software", "PoCL", ["pocl.icd"])
    assert parse_gpu_outputs(printed(box, clinfo())).driver("opencl").devices == opencl.devices


@pytest.mark.parametrize(("width", "gles"), [("256", "3.2"), ("128", "3.0")])
def test_lavapipe_and_llvmpipe_against_vulkaninfo(machine, width, gles):
    box = machine().set(**gpu_drivers.mesa_variables(), LP_NATIVE_VECTOR_WIDTH=width)
    found = section(box.set(MESA_GLES_VERSION_OVERRIDE=gles))
    assert not list(box.cwd.iterdir()), "the driver left files in the home folder"
    [vulkan], [renderer] = (found.driver(api).devices.items for api in ("vulkan", "gles"))
    vulkaninfo = gpu_drivers.mesa_root() / "usr/bin/vulkaninfo"
    summary = printed(box, vulkaninfo, "--summary")
    assert f"= {vulkan.name}\n" in summary and f"= {vulkan.driver_text}\n" in summary
    for text in (summary, printed(box, vulkaninfo)):
        told = parse_gpu_outputs(text).driver("vulkan")
        assert (told.version, told.devices.items) == (found.driver("vulkan").version, [vulkan])
    assert renderer.name == vulkan.name and f"{width} bits" in renderer.name
    assert (renderer.api_version, renderer.driver_version) == (gles, vulkan.driver_version)
    assert vulkan.kind == renderer.kind == "software" and found.devices.items == []


def test_real_loaders_with_no_driver_behind_them(machine):
    folders = (each["LD_LIBRARY_PATH"] for each in (pocl_variables(), gpu_drivers.mesa_variables()))
    path = ":".join(map(str, (gpu_drivers.vendor_loaders(), *folders)))
    box = machine().set(LD_LIBRARY_PATH=path, OCL_ICD_VENDORS="/none", VK_ICD_FILENAMES="/none")
    found = section(box)
    for api in ("opencl", "vulkan", "level-zero"):
        driver = found.driver(api)
        assert (driver.outcome, driver.devices.complete, driver.devices.items) == ("ok", True, [])
    assert found.driver("hsa").error == "HSA_STATUS_ERROR_OUT_OF_RESOURCES"
    assert not alarms(diagnose("check", box.folder / "report.json"))


def test_probes_agree_with_the_vendors_headers(machine):
    box = machine().nvidia(H100).amd_gpu()
    box.pci("8086:7d1d", "0000:00:0b.0", "intel_vpu", "/dev/accel/accel0", pci_class="120000")
    for source, soname in (("hsa", "libhsa-runtime64.so.1"), ("level_zero", "libze_loader.so.1")):
        contents = compiled.driver(LAB / f"native/{source}.c", *box.headers)
        box.put_first(source, soname, f"{soname}.0", contents)
    found = section(box)
    assert [(d.name, d.target, d.apis, d.driver_version) for d in found.devices.items] == [
        ("AMD Radeon RX 6700 XT", "gfx1031", ["hsa"], None),
        (H100.name, "sm_90", ["cuda", "nvml"], "550.120"),
        ("Intel(R) AI Boost", None, ["level-zero"], "1746727061"),
    ]
    [card] = found.driver("nvml").devices.items
    assert (card.pci_id, card.slot, card.memory) == ("10de:2330", "0000:1a:00.0", 24 << 30)
    [agent] = found.driver("hsa").devices.items
    assert (agent.pci_id, agent.slot) == ("1002:73df", "0000:03:00.0")


def by_cuobjdump(library):
    cuobjdump = gpu_drivers.toolkit() / "bin/cuobjdump"
    listed = subprocess.run([cuobjdump, "-lelf", library], capture_output=True, text=True).stdout
    source = subprocess.run([cuobjdump, "-ptx", library], capture_output=True, text=True).stdout
    ptx = re.findall(r"^\.version (\S+)\n\.target (\w+)", source, re.MULTILINE)
    cubins = set(re.findall(r"\.(sm_\w+)\.cubin", listed))
    return cubins, {target: version for version, target in ptx}


def gencode(*codes):
    return [f"-gencode=arch=compute_{code.partition('_')[2]},code={code}" for code in codes]


@pytest.mark.parametrize(
    "options",
    [
        gencode("sm_60", "sm_86", "compute_86"),
        [*gencode("sm_90a", "compute_90a", "sm_120"), "-Xfatbin=-compress-all"],
        [*gencode("sm_80", "compute_80"), "-Xfatbin=-compress-all", "--compress-mode=size"],
        [*gencode("sm_75"), "-rdc=true", "-cudart=shared"],
    ],
    ids=["plain", "compressed", "smallest", "linked"],
)
def test_nvcc_s_libraries_against_cuobjdump(options):
    library = cuda_library(*options)
    found = read_kernels(library.read_bytes())
    assert found.complete and found.cubins
    assert (set(found.cubins), found.ptx) == by_cuobjdump(library)


def test_a_family_s_target():
    found = read_kernels(cuda_library(*gencode("sm_100f", "compute_100f")).read_bytes())
    assert "sm_100f" in found.cubins and found.ptx == {"sm_100f": "8.8"}


@pytest.mark.parametrize("name", ["ctranslate2-", "bitsandbytes_cuda118", "bitsandbytes_cuda129"])
def test_real_wheels_against_cuobjdump(name):
    [library] = kernel_wheels().glob(f"*/lib{name}*")
    found = read_kernels(library.read_bytes())
    assert found.complete and len(found.cubins) > 5
    assert (set(found.cubins), found.ptx) == by_cuobjdump(library)


def gfx_named_by_code_objects(contents):
    """Each code object names its target in its own metadata, apart from the bundle's index."""
    names = re.findall(rb"amdhsa\.target.{1,2}amdgcn-amd-amdhsa--(gfx[0-9a-f]+)", contents, re.S)
    return {name.decode() for name in names}


def test_rocm_s_plain_bundles():
    contents = gpu_drivers.rocm_library().read_bytes()
    found = read_kernels(contents)
    assert found.complete and set(found.gfx) == gfx_named_by_code_objects(contents) != set()


@pytest.mark.parametrize("rocm", ["62", "64", "71"])
def test_a_wheel_s_compressed_bundles_against_their_whole_contents(rocm):
    contents = (kernel_wheels() / f"bitsandbytes/libbitsandbytes_rocm{rocm}.so").read_bytes()
    start = contents.index(b"CCOB")
    (length,) = struct.unpack_from("<I", contents, start + 8)
    if rocm == "62":
        whole = zlib.decompress(contents[start + 24 : start + length])
    else:
        frame = contents[contents.index(b"\x28\xb5\x2f\xfd", start) : start + length]
        whole = subprocess.run([gpu_drivers.zstd(), "-d"], input=frame, capture_output=True).stdout
        assert zstd_head(frame, 0, 300_000) == whole[:300_000]
    found = read_kernels(contents)
    assert found.complete and set(found.gfx) == gfx_named_by_code_objects(whole) != set()


def with_torch(box, *options):
    """A distribution called torch, whose kernels come from nvcc."""
    library = cuda_library(*(options or gencode("sm_60", "sm_86", "compute_86")))
    return box.install("torch", "2.8.0", {"kernels/libfill.so": library.read_bytes()})


def leading(box, folder):
    paths = (folder, box.variables.get("LD_LIBRARY_PATH"))
    return box.set(LD_LIBRARY_PATH=":".join(map(str, filter(None, paths))))


def test_nvidia_s_stubs(machine):
    bad = leading(with_torch(machine().nvidia(RTX_4090)), gpu_drivers.stubs())
    assert first_finding(with_torch(machine().nvidia(RTX_4090)), bad) == ("libcuda-stub", "likely")
    found = envprobe.load(bad.folder / "report.json").accelerators
    assert found.driver("cuda").error == "CUDA_ERROR_STUB_LIBRARY"
    assert found.driver("nvml").error == "NVML_ERROR_DRIVER_NOT_LOADED"
    assert section(bad, "--no-probe").nvidia.libcuda_kind == "stub"


@pytest.mark.parametrize("kind", ["stub", "compat"])
def test_nvidia_s_real_libraries_on_a_machine_with_no_gpu(machine, kind):
    folder = gpu_drivers.stubs() if kind == "stub" else gpu_drivers.compat_driver()
    report = saved(leading(with_torch(machine()), folder))
    nvidia = envprobe.load(report).accelerators.nvidia
    assert nvidia.libcuda_kind == kind
    if kind == "compat":
        assert (folder / "libcuda.so.1").resolve().name == f"libcuda.so.{nvidia.libcuda_version}"
    assert diagnose("check", report)["findings"] == []


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("cuda-driver-too-old", lambda box: box.nvidia(A100, version=R470)),
        ("nvidia-driver-mismatch", lambda box: box.nvidia_kernel(RTX_4090, version=R535).libcuda()),
        ("libcuda-compat", lambda box: box.nvidia(A100).libcuda(R535, "cuda/compat")),
        ("no-gpu-code", lambda box: box.nvidia(A100, version=R580)),
        ("ptx-too-new", lambda box: box.nvidia(H100)),
    ],
)
def test_diff_names_the_cause(machine, code, spoil):
    good = with_torch(machine().nvidia(P100, version=R580))
    assert first_finding(good, with_torch(spoil(machine()))) == (code, "likely")


def with_real_wheels(box):
    (box.site / "kernels.pth").write_text(f"{kernel_wheels()}\n")
    return box.install("faster-whisper", "1.0.3")


def test_ctranslate2_beside_the_wrong_cudnn(machine):
    good, bad = (
        with_real_wheels(machine().nvidia(A100).cudnn(major, on_path=True)) for major in (8, 9)
    )
    assert first_finding(good, bad) == ("cudnn-major", "likely")


CALL_CUDNN = """
import ctypes, glob, sys
[front_end] = glob.glob(sys.argv[1] + "/ctranslate2.libs/libcudnn-*")
ctypes.CDLL(front_end).cudnnCreateTensorDescriptor(ctypes.byref(ctypes.c_void_p()))
"""


@pytest.mark.parametrize(("version", "major"), [("4.4.0", 8), ("4.5.0", 9)])
def test_ctranslate2_does_not_find_the_cudnn_wheel(machine, version, major):
    folder = wheels("3.11", "--no-deps", f"ctranslate2=={version}")
    box = machine().nvidia(A100).cudnn(major).install("faster-whisper", "1.1.0")
    (box.site / "kernels.pth").write_text(f"{folder}\n")
    command = [sys.executable, "-c", CALL_CUDNN, folder]
    done = subprocess.run(command, capture_output=True, text=True, cwd=box.cwd)
    assert done.returncode == -signal.SIGABRT
    assert "cudnn-not-loaded" in [message.kind for message in scan(done.stdout + done.stderr)]
    found = alarms(diagnose("check", saved(box)))
    assert [each["code"] for each in found] == ["cudnn-missing"], headlines(found)


def test_the_toolkit_of_a_cuda_13_library():
    [library] = wheels("3.11", "--no-deps", "nvidia-nvjpeg==13.3.2.43").rglob("libnvjpeg.so.13")
    assert read_kernels(library.read_bytes()).toolkit == 13


def test_the_real_loader_lists_a_portability_driver(machine, tmp_path):
    variables = gpu_drivers.mesa_variables()
    manifest = json.loads(variables["VK_ICD_FILENAMES"].read_text())
    manifest["file_format_version"], manifest["ICD"]["is_portability_driver"] = "1.0.1", True
    variables["VK_ICD_FILENAMES"] = tmp_path / "portable.json"
    variables["VK_ICD_FILENAMES"].write_text(json.dumps(manifest))
    [device] = section(machine().set(**variables)).driver("vulkan").devices.items
    assert "llvmpipe" in device.name


def test_cuda_wheels_on_a_machine_with_no_gpu(machine):
    report = saved(with_real_wheels(machine()))
    code = json.loads(report.read_text())["accelerators"]["code"]["items"]
    assert {each["distribution"] for each in code} == {"bitsandbytes", "ctranslate2"}
    assert not (found := alarms(diagnose("check", report))), headlines(found)


def test_the_kernel_refuses_an_ordinary_user_the_render_node(machine):
    box = machine().intel_gpu()
    (box.root / "dev/dri/renderD128").chmod(0o060)
    report = saved(box, then=("unshare", "--user", "--map-user=1000", "--map-group=109"))
    [node] = envprobe.load(report).accelerators.devices.items[0].nodes
    assert (node.access, node.group) == ("denied", 109)


def test_a_hang_ends_at_the_deadline_that_was_set(machine):
    box = with_torch(machine().nvidia(P100).set(STANDIN_CUDA_FAULT="hang"))
    report = saved(box, "--driver-timeout", "5")
    [finding] = diagnose("check", report)["findings"]
    assert finding["title"] == "The CUDA driver hangs in cuInit"
    assert envprobe.load(report).accelerators.devices.items[0].apis == ["nvml"]
