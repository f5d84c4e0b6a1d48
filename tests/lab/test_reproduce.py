"""`envprobe reproduce` turns reports of other CPUs into their crashes. Those CPUs are emulated."""

import json
import signal

import pytest

from .families import DECLARATIONS
from .product import transcript, watch
from .rigs.debian import unpacked
from .rigs.indexes import pins_of, wheelhouse, with_index
from .rigs.systems import SMALL_SYSTEM, qemu
from .sides import Side

pytestmark = [pytest.mark.lab, pytest.mark.slow]

ARM = ("manylinux_2_31_aarch64", "manylinux_2_28_aarch64", "manylinux2014_aarch64")


def reported(bench, name, folder):
    side, report = bench.side(name, "fails"), folder / "report.json"
    outcome = watch(side, report)
    assert DECLARATIONS[name].symptom.shown_by(outcome), transcript(outcome)
    return side, report


def maintainer(folder, house, model=None):
    """An x86 machine with qemu on its PATH, and no binfmt_misc of its own."""
    return with_index(Side(model=model).at(folder / "home"), house, programs=[qemu("arm").parent])


def reproduce(side, *arguments):
    outcome = side.envprobe("reproduce", "--yes", "--format", "json", *arguments)
    assert outcome.stdout.startswith("{"), transcript(outcome)
    return outcome.returncode, json.loads(outcome.stdout)


def test_the_a76s_crash(bench, tmp_path):
    board, report = reported(bench, "arm-f16", tmp_path)
    here = maintainer(tmp_path, wheelhouse("3.11", pins_of(report), ARM), board.model)
    sysroot = unpacked(*SMALL_SYSTEM, "python3", architecture="arm64")
    options = ("--sysroot", sysroot, "-o", "copy")
    status, result = reproduce(here, report, *options, "--", "python", *board.arguments)
    assert status == 128 + signal.SIGSEGV and result["same_failure"]
    assert result["ending"] == "died of SIGSEGV in libopenvino_arm_cpu_plugin.so"
    assert result["cpu"] == "cortex-a76"
    assert not [each for each in result["differences"] if each["section"] in ("cpu", "packages")]

    child = "print(open('/proc/cpuinfo').read())"
    code = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert "0xd0b" in here.run("copy/run", "python", "-c", code).stdout


def test_x86_sigill(bench, tmp_path):
    old, report = reported(bench, "x86-sigill", tmp_path)
    here = maintainer(tmp_path, wheelhouse("3.10", pins_of(report)))
    status, result = reproduce(here, report, "--", "python", *old.arguments)
    assert status == 128 + signal.SIGILL and result["same_failure"]
    assert result["python"].startswith("3.10.") and result["cpu"].startswith("Nehalem,")
    assert "cpu.features" not in {each["key"] for each in result["differences"]}

    status, result = reproduce(here, report, "--cpu", "native", "--", "python", *old.arguments)
    assert status == 0 and result["same_failure"] is False
    assert "cpu.features" in {each["key"] for each in result["differences"]}


def test_x86_sigill_from_pasted_text(tmp_path):
    flags = "fpu cx8 cmov mmx fxsr sse sse2 lm pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm"
    (tmp_path / "issue.txt").write_text(
        "It dies with Illegal instruction (core dumped).\n"
        "$ python --version\nPython 3.10.12\n"
        "$ pip list\nPackage Version\n------- -------\npolars  1.9.0\n"
        "$ lscpu\nArchitecture:  x86_64\nCPU(s):  4\nVendor ID:  GenuineIntel\n"
        f"Model name:  Intel(R) Celeron(R) CPU N3450\nCPU family:  6\nModel:  92\nFlags:  {flags}\n"
    )
    here = maintainer(tmp_path, wheelhouse("3.10", ["polars==1.9.0"]))
    code = "import polars; print(polars.Series(range(100)).sum())"
    status, result = reproduce(here, tmp_path / "issue.txt", "--", "python", "-c", code)
    assert status == 128 + signal.SIGILL and result["cpu"].startswith("Denverton,")
