"""What a diagnosis of pasted text finds, and what it asks for where it finds nothing."""

import io

import pytest

from envprobe import api
from envprobe.pasted.dumps import read_dumps
from envprobe.render.screen import Screen
from envprobe.render.terminal import draw_diagnosis, draw_report
from tests.pasted import samples as s
from tests.verdicts import outline

CPU_BUILD = (
    s.COLLECT_ENV.replace("+cu121", "+cpu")
    .replace("PyTorch: 12.1", "PyTorch: None")
    .replace("CUDA available: True", "CUDA available: False")
)


def drawn(draw, *arguments):
    screen = Screen(io.StringIO(), width=100)
    draw(screen, *arguments)
    return screen.text()


@pytest.mark.parametrize("name", sorted(set(s.ALL) - {"LDD", "TRACEBACK", "PHONE_TOMBSTONE"}))
def test_a_dump_alone_raises_no_alarm_and_asks_for_little(name):
    report = read_dumps(s.ALL[name])
    for diagnosis in (api.check(report), api.diff(report, report)):
        assert diagnosis.verdict != "explained" or name == "MAC_CRASH"
        assert len(diagnosis.unknowns) <= 3 and diagnosis.differences == []


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (s.PIP_LIST, "the error or the crash itself"),
        ("Illegal instruction (core dumped)", "the processor and its features: `lscpu`"),
        (s.LSCPU + "Segmentation fault\n", "where it crashed: `gdb"),
        (s.MAC_SYSCTL + "Segmentation fault: 11\n", "where it crashed: `lldb"),
        ("RuntimeError: cuDNN error: CUDNN_STATUS_X", "the GPU and its driver: `nvidia-smi`"),
    ],
)
def test_what_is_asked_depends_on_the_failure(text, first):
    assert api.check(read_dumps(text)).unknowns[0].startswith(first)


def test_a_diff_ends_with_the_facts_that_each_side_lacks():
    diagnosis = api.diff(read_dumps(s.PIP_LIST), read_dumps(s.LSCPU + s.GDB))
    assert diagnosis.unknowns[:2] == [
        "the processor and its features on the working machine: `lscpu`",
        "all installed packages on the failing machine: `python -m pip list`",
    ]
    text = drawn(draw_diagnosis, diagnosis, ("a", "b"))
    assert (
        text.index("difference") < text.index("What would settle it") < text.index("envprobe run")
    )


@pytest.mark.parametrize(
    ("error", "numpy", "expected"),
    [
        ("AttributeError: _ARRAY_API not found", None, True),
        ("ValueError: numpy.dtype size changed, may indicate", "2.0.1", True),
        ("ValueError: numpy.dtype size changed, may indicate", None, False),
        ("ImportError: numpy.core.multiarray failed to import", "1.19.5", False),
    ],
)
def test_numpys_own_message_shows_its_abi(error, numpy, expected):
    text = s.TRACEBACK.rpartition("ImportError")[0] + f"{error}\n\n"
    text += f"numpy=={numpy}\n" if numpy else ""
    assert (("numpy-abi", "confirmed") in outline(api.check(read_dumps(text)))) == expected


def test_a_build_without_cuda_is_the_cause_only_beside_one_that_has_it():
    fails = read_dumps(CPU_BUILD)
    assert outline(api.check(fails)) == [("cpu-fallback", "possible")]
    assert outline(api.diff(read_dumps(s.COLLECT_ENV), fails)) == [("cpu-fallback", "likely")]


def test_rival_wheels_in_a_list_are_a_suspect():
    report = read_dumps("onnxruntime==1.18.0\nonnxruntime-gpu==1.18.0\n")
    assert outline(api.check(report)) == [("file-conflict", "possible")]


def test_show_gives_lines_and_conflicts_and_no_escapes():
    report = read_dumps(s.GDB.replace("gemm_kernel", "gemm\x07\x1b") + s.ARM_CPUINFO)
    text = drawn(draw_report, report, True)
    assert "line 4" in text and "| #3 0x00007ffff7c29d90" in text
    assert "Conflict in architecture: x86_64 (line 9), but aarch64 (line 14; left out)" in text
    assert "\x07" not in text and "\x1b" not in text
