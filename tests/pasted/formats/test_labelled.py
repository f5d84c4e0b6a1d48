"""The dumps in the table of labels and values."""

import pytest

from envprobe.diagnosis.context import Context
from envprobe.pasted.dumps import read_dumps
from tests.pasted import samples

SGLANG = """\
Python: 3.11.9 (main, Apr  6 2024, 17:59:24) [GCC 11.4.0]
CUDA available: True
GPU 0,1: NVIDIA L40S
GPU 0,1 Compute Capability: 8.9
CUDA_HOME: /usr/local/cuda
CUDA Driver Version: 550.54.15
PyTorch: 2.5.1+cu124
sgl_kernel: 0.0.5
vllm: Module Not Found
zmq: 26.2.0
"""
SYSTEM_INFO = "system_info: n_threads = 4 / 8 | AVX = 1 | AVX512 = 0 | SSE3 = 1 | BLAS = 1 |\n"
CASES = {
    "sglang": (
        SGLANG,
        {"python.version": "3.11.9", "packages.sgl-kernel": "0.0.5", "packages.pyzmq": "26.2.0"},
    ),
    "yolo": (
        "Ultralytics 8.3.5 🚀 Python-3.10.4 torch-2.4.0 CPU (Intel Xeon)\n\n"
        "OS            Linux-6.1.0-9-x86_64-with-glibc2.36\nEnvironment   Docker\nCUDA   None\n\n"
        "numpy         ❌ 2.1.0<2.0.0,>=1.23.0\nscipy         ❌ (not installed)>=1.4.1\n",
        {"packages.numpy": "2.1.0", "packages.ultralytics": "8.3.5", "packages.scipy": None},
    ),
    "jax": (
        "jax:    0.4.30\njaxlib: 0.4.29\npython: 3.12.1 (main) [GCC 9]\n"
        "platform: uname_result(system='Linux', node='a', release='6.5.0-1', "
        "version='#1', machine='aarch64')\n",
        {"packages.jaxlib": "0.4.29", "cpu.arch": "aarch64", "os.kernel": "6.5.0-1"},
    ),
    "scikit-learn": (
        "System:\n    python: 3.9.2 (default)\n   machine: macOS-14.2-arm64-arm-64bit\n\n"
        "Python dependencies:\n   sklearn: 1.3.0\n    Cython: None\n",
        {"packages.scikit-learn": "1.3.0", "packages.cython": None, "cpu.arch": "aarch64"},
    ),
    "pandas": (
        "python      : 3.10.2.final.0\npython-bits : 64\nOS          : Windows\nOS-release  : 10\n"
        "Version     : 10.0.19045\nmachine     : AMD64\n\npandas      : 2.0.3\n",
        {"python.version": "3.10.2", "os.kernel": None, "packages.version": None},
    ),
    "ComfyUI": (
        "- **OS:** posix\n- **Python Version:** 3.12.7 (main)\n- **Embedded Python:** false\n"
        "- **PyTorch Version:** 2.5.1+rocm6.2\n",
        {"python.version": "3.12.7", "packages.torch": "2.5.1+rocm6.2", "os.system": None},
    ),
    "Hugging Face": (
        "- 🤗 Diffusers version: 0.30.1\n- Platform: Linux-5.15.0-1-x86_64-with-glibc2.35\n"
        "- PEFT version: not installed\n- PyArrow version: 15.0.0\n- CUDA version: 12.1\n",
        {"packages.diffusers": "0.30.1", "packages.pyarrow": "15.0.0", "packages.cuda": None},
    ),
    "TensorFlow": (
        "== check python ====\npython version: 3.8.10\n\n== check os platform ====\nos: Linux\n"
        "machine: x86_64\n\n== check pips ====\nprotobuf      3.20.1\n",
        {"python.version": "3.8.10", "cpu.arch": "x86_64", "packages.protobuf": "3.20.1"},
    ),
}


@pytest.mark.parametrize("prefix", ["", "2025-03-04T10:11:12.1234567Z "])
@pytest.mark.parametrize("name", CASES)
def test_a_dump_gives_its_facts_and_calls_nothing_absent(name, prefix):
    text, expected = CASES[name]
    facts = Context(read_dumps("".join(prefix + x for x in text.splitlines(True)))).facts
    known = {key: fact.text for key, fact in facts.known.items()}
    assert {key: known.get(key) for key in expected} == expected
    assert not facts.absent("packages.vllm")


@pytest.mark.parametrize(("answer", "system"), [("Mac", "Darwin"), ("Linux, Windows", None)])
def test_the_system_in_a_form(answer, system):
    report = read_dumps(f"### Operating systems\n\n{answer}\n\nPython: 3.9.1 (default) [GCC 9]\n")
    assert (report.os.system, report.python.version) == (system, "3.9.1")


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        (SGLANG, [("NVIDIA", "sm_89")] * 2),
        (SGLANG.replace("NVIDIA L40S", "AMD Instinct MI210"), [("AMD", "gfx90a")] * 2),
        ("Device 0: Orin, compute capability 8.7, VMM: yes\n", [("NVIDIA", "sm_87")]),
        ("Device 0: Radeon Graphics, gfx1103 (0x1103), VMM: no\n", [("AMD", "gfx1103")]),
        (
            "found 1 ROCm devices:\n Device 0: Radeon Graphics, compute capability 9.0\n",
            [("AMD", None)],
        ),
        ("ggml_vulkan: 0 = Intel(R) Graphics (RPL-P) (Mesa) | uma: 1\n", [("Intel", None)]),
        (
            "ggml_metal_init: found device: Apple M2\nggml_metal_init: GPU name:  Apple M2\n",
            [("Apple", None)],
        ),
    ],
)
def test_gpus(text, gpus):
    assert [(x.vendor, x.target) for x in read_dumps(text).accelerators.devices.items] == gpus


def test_the_features_of_a_build_are_not_the_cpus_if_it_died_of_one():
    features = read_dumps(SYSTEM_INFO).cpu.features
    assert (features.items, features.complete) == (["avx", "pni"], False)
    assert read_dumps(SYSTEM_INFO + "Illegal instruction (core dumped)\n").cpu.features.items == []


def test_the_cuda_that_pytorch_started_is_recorded():
    [torch] = read_dumps(SGLANG).runtimes.runtimes.items
    assert (torch.cuda_version, torch.sees_gpu) == ("12.4", True)


def test_two_dumps_of_one_tool_are_two_machines():
    report = read_dumps(SGLANG + SGLANG.replace("3.11.9", "3.12.4").replace("0.0.5", "0.0.7"))
    assert report.packages.active()["sgl-kernel"].version == "0.0.5"
    assert report.provenance.conflicts[0].label == "Python"


def test_a_modules_name_does_not_contradict_a_whole_list():
    report = read_dumps(samples.PIP_LIST + "\nPython dependencies:\nyaml: 6.0.1\n")
    assert not report.provenance.conflicts
    assert "yaml" not in report.packages.active()


def test_gdb_may_write_at_before_a_library():
    text = "#0  0x00007ffff6bd3328 in  () at /lib/liba.so.1\n"
    text += "#1  0x00007ffff6bd107d in f () at /b.so\n"
    frames = read_dumps(text).run.crash.frames.items
    assert [(x.library, x.function) for x in frames] == [("/lib/liba.so.1", None), ("/b.so", "f")]


@pytest.mark.parametrize("answer", ["tf2.13.0", "TF 2.13.0", "v2.13.0-rc2-7-g1cb1a030a62 2.13.0"])
def test_the_answers_that_tensorflows_form_gets(answer):
    [runtime] = read_dumps(f"### TensorFlow version\n\n{answer}\n").runtimes.runtimes.items
    assert runtime.version == "2.13.0"
