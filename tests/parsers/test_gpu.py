"""GPU tools' outputs. Answers that expected.tsv lacks are model-labelled, from the dumps' text."""

import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import envprobe
from envprobe.parsers.gpu.api_devices import gles_device, nvidia_device
from tests.support.gpus.outputs import parse_gpu_outputs
from tests.support.shared_dumps import shared_files

DUMPS = shared_files("dumps/gpu/*/*")
# For each GPU: its target or else its model, and its driver's version.
LABELS = {
    "amd-rocm.txt": [("gfx908", "3241.0")],
    "apple-m4-pro.txt": [("Apple M4 Pro", None)],
    "mali-g610-orangepi5.txt": [("Mali-G610", "g6p0")],
    "mesa-clover-rusticl.txt": [("gfx1012", "23.1.3")],
    "no-platforms.txt": [],
    "not-clinfo-adreno830-ggml-log.txt": [("Adreno 830", "E031.47.14.01")],
    "nvidia-gtx1650.txt": [("sm_75", "525.60.11")],
    "windows-amd-nvidia-intel.txt": [("gfx90c", "3516.0"), ("sm_86", "527.56")],
    "error-gpu-access-blocked.txt": [],
    "linux-440.100.table.txt": [("sm_75", "440.100")],
    "linux-470.63.01.table.txt": [(None, "470.63.01")],
    "linux-525.147.05.table.txt": [("sm_86", "525.147.05")],
    "linux-550.120.table.txt": [("sm_89", "550.120")],
    "mi100_rocm571.json": [("gfx908", None)] * 6,
    "mi100_rocm602.json": [("gfx908", None)] * 4,
    "rx6700xt_rocm430.json": [(None, None)],
    "rx6700xt_rocm571.json": [("gfx1031", None)],
    "rx6700xt_rocm602.json": [("gfx1031", None)],
    "rx6700xt_rocm612.json": [("gfx1031", None)],
    "table-mi100.txt": [(None, None)] * 7,
    "table-old.txt": [(None, None)],
    "vega-10-XT.json": [(None, None)],
    "vega-20-WKS-GL-XE.json": [("gfx906", None)],
    "multi-gpu.txt": [("gfx906", None)] * 8,
    "techsupport.txt": [("gfx908", None)],
    "full-amd-rx6600.txt": [("gfx1032", "23.3.1")],
    "full-rpi-cm4-llvmpipe.txt": [],
    "summary-radv-llvmpipe.txt": [("gfx1101", "26.0.8")],
}

SMI = """\
| NVIDIA-SMI 550.54.15              Driver Version: 550.54.15      CUDA Version: 12.4     |
|=========================================+========================+======================|
|   0  NVIDIA L4                      Off |   00000000:31:00.0 Off |                    0 |
| N/A   35C    P8             12W /   72W |       0MiB /  23034MiB |      0%      Default |
"""
CLINFO = """\
Number of platforms                               1
  Platform Name                                   NVIDIA CUDA
Number of devices                                 1
  Device Name                                     NVIDIA L4
  Device Vendor                                   NVIDIA Corporation
  Driver Version                                  550.54.15
  Device Type                                     GPU
"""


def text_of(path):
    return path.read_text(errors="replace")


def agrees(found, row, kind):
    nvidia = found.nvidia
    if kind != "list":
        assert nvidia.kernel_version == (row["driver_version"] or None)
    if "slug" not in row["basis"]:
        assert nvidia.cuda_version == (row["cuda_version"] or None)
        assert [device.name for device in found.devices.items] == [row["name"]]
    elif kind != "version":
        [device] = found.devices.items
        slug = re.sub(r"^NVIDIA |\W*\.\.\.$| 80GB.*", "", device.name).lower().replace(" ", "-")
        assert len(slug) > 3 and row["name"].startswith(slug)


@pytest.mark.parametrize("path", DUMPS)
@pytest.mark.parametrize("pasted", [False, True], ids=["parsed", "pasted"])
def test_every_dump_gives_its_answer(path, pasted):
    found = envprobe.load(path).accelerators if pasted else parse_gpu_outputs(text_of(path))
    with (path.parents[1] / "expected.tsv").open() as file:
        rows = {row["file"]: row for row in csv.DictReader(file, delimiter="\t")}
    if row := rows.get(f"{path.parent.name}/{path.name}"):
        agrees(found, row, path.stem.rpartition(".")[2])
    elif path.parent.name == "proc-driver-nvidia-version":
        version, is_open, _ = path.stem.partition("-open")
        assert found.nvidia.kernel_version == version
        assert found.nvidia.open_kernel_module == bool(is_open)
    elif path.parent.name == "nv_tegra_release":
        assert found.nvidia.l4t.startswith(path.stem[1:].partition("-")[0])
    else:
        gpus = [(d.target or d.model, d.driver_version) for d in found.devices.items]
        assert gpus == LABELS[path.name]


@pytest.mark.parametrize("path", DUMPS)
def test_a_dump_reads_the_same_from_windows_and_among_other_text(path):
    text = text_of(path)
    pasted = f"Here is mine:\n```\n{text}\n```\nThanks!\n".replace("\n", "\r\n")
    assert parse_gpu_outputs(pasted) == parse_gpu_outputs(text)


@pytest.mark.parametrize("path", shared_files("threads/*.txt"))
def test_other_text_names_no_nvidia_driver(path):
    found = parse_gpu_outputs(text_of(path))
    assert found is None or found.nvidia is None


def test_two_tools_describe_one_gpu():
    [gpu] = parse_gpu_outputs(SMI + CLINFO).devices.items
    assert (gpu.model, gpu.target, gpu.slot) == ("L4", "sm_89", "0000:31:00.0")
    assert (gpu.apis, gpu.memory) == (["nvml", "opencl"], 23034 << 20)


def test_only_a_whole_list_is_complete():
    assert parse_gpu_outputs(CLINFO).driver("opencl").devices.complete
    assert not parse_gpu_outputs(CLINFO[:170]).driver("opencl").devices.complete
    assert not parse_gpu_outputs(SMI).devices.complete


@given(st.lists(st.sampled_from((SMI + CLINFO).splitlines()) | st.text(max_size=30)))
def test_shuffled_lines_raise_nothing_and_invent_no_gpu(lines):
    found = parse_gpu_outputs("\n".join(lines))
    assert found is None or len(found.devices.items) <= len(lines)


@pytest.mark.parametrize(
    ("renderer", "version", "expected"),
    [
        ("Mali-G710", "OpenGL ES 3.2 v1.r36p0-01eac0", ("Arm", "Mali-G7xx", "r36p0")),
        ("Mali-G57 MC2", "OpenGL ES 3.2 v1.r32p1-01eac0", ("Arm", "Mali-G5x", "r32p1")),
        ("Adreno (TM) 740", "OpenGL ES 3.2 V@0676.32", ("Qualcomm", "Adreno 7xx", "676.32")),
        ("V3D 4.2", "OpenGL ES 3.1 Mesa 23.2.1", ("Broadcom", "VideoCore", "23.2.1")),
        ("llvmpipe (LLVM 15.0.6)", "OpenGL ES 3.2 Mesa 22.3.6", (None, None, "22.3.6")),
    ],
)
def test_a_renderer_s_strings(renderer, version, expected):
    device = gles_device(renderer=renderer, version=version)
    assert (device.vendor, device.series, device.driver_version) == expected


@pytest.mark.parametrize("after", ["Thanks, Ann", ",", ""])
@pytest.mark.parametrize("comma", [", ", ","])
def test_only_rows_of_nvidias_csv_are_gpus(comma, after, tmp_path):
    text = f"driver_version{comma}name\n550.54.15{comma}NVIDIA L4\n{after}\n"
    (tmp_path / "paste").write_text(text)
    devices = envprobe.load(tmp_path / "paste").accelerators.devices.items
    assert [device.name for device in devices] == ["NVIDIA L4"]


def test_rubin_lies_between_two_ranges_of_blackwell():
    found = [nvidia_device(capability=each).architecture for each in ("10.3", "10.7", "11.0")]
    assert found == ["Blackwell", "Rubin", "Blackwell"]
