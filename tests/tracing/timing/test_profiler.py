"""The workloads stop by their own processor time, so the machine's load changes no result."""

import os
import sys

import pytest

from envprobe.tracing.timing import code_places, machine_load, perf_events, profiler, timing_section
from tests.support.native_code import compile_c

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sampling needs /proc")

BUSY = """
import time
def work(seconds, step=lambda: sum(range(2000))):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        step()
"""


@pytest.fixture
def packages(tmp_path):
    folder = tmp_path / "größe/site-packages"
    folder.mkdir(parents=True)
    (folder / "busy.py").write_text(BUSY)
    (folder / "slow_to_import.py").write_text("import busy; busy.work(0.3)")
    return str(folder)


@pytest.fixture
def without_perf(monkeypatch):
    def refuse(pid):
        raise perf_events.PerfUnavailable("kernel.perf_event_paranoid is 4")

    monkeypatch.setattr(profiler, "PerfEvents", refuse)


def seconds_in(timing, kind, name=""):
    return sum(s.seconds for s in timing.shares if s.kind == kind and s.name.startswith(name))


def test_imports_and_a_thread_of_a_child_are_told_apart(recorded, python, packages, without_perf):
    code = "import slow_to_import, busy, threading\n"
    code += (
        "thread = threading.Thread(target=busy.work, args=(0.3,)); thread.start(); thread.join()"
    )
    run = recorded("sh", "-c", '"$0" -c "$1"; true', python, code, PYTHONPATH=packages).run
    timing = run.timing
    assert seconds_in(timing, "imports") > 0.15 and seconds_in(timing, "package", "busy") > 0.15
    assert timing.processor_seconds >= 0.6 and 0.15 < timing.startup_seconds < run.duration
    assert (timing.sampler, run.gaps) == ("proc", [])
    assert "perf_event_paranoid is 4" in timing.gaps[0]


@pytest.mark.parametrize("trace", [True, False])
def test_compiled_code_counts_for_its_library(recorded, python, packages, trace):
    code = "import busy, _ctypes, ctypes; text = bytes([1]) * 10**7; libc = ctypes.CDLL(None)\n"
    code += "busy.work(0.4, lambda: libc.strlen(text))"
    timing = recorded(python, "-c", code, PYTHONPATH=packages, trace=trace).run.timing
    if timing.sampler != "perf":
        pytest.skip(timing.gaps[0])
    assert seconds_in(timing, "library", ("libc.", "libc-", "ld-musl")) > 0.2


def test_a_library_that_is_loaded_shortly_before_the_end_counts(
    recorded, python, packages, tmp_path
):
    source = "void spin(void) { for (volatile int n = 0; n < 1000000; n++); }"
    compile_c(tmp_path / "libspin.so", source, "-shared")
    code = "import busy, ctypes; busy.work(0.06); busy.work(0.1, ctypes.CDLL('./libspin.so').spin)"
    timing = recorded(python, "-c", code, PYTHONPATH=packages).run.timing
    if timing.sampler != "perf":
        pytest.skip(timing.gaps[0])
    assert seconds_in(timing, "library", "libspin.so") > 0.05


def test_threads_that_share_one_cpu_wait_for_it(recorded, python, packages):
    code = f"""
import busy, hashlib, os, threading
os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])
step = lambda data=bytes(10**7): hashlib.sha256(data)
for _ in range(6):
    threading.Thread(target=busy.work, args=(0.1, step)).start()
"""
    timing = recorded(python, "-c", code, PYTHONPATH=packages).run.timing
    assert timing.threads == 7 and timing.usable_cpus == 1
    if timing.cpu_wait_seconds is not None:
        assert timing.cpu_wait_seconds > 1 and timing.ready_threads > 2


def test_sampling_interrupts_no_system_call(recorded, python):
    code = """
import ctypes, select, signal, time
poll, libc, event = select.epoll(), ctypes.CDLL(None), ctypes.create_string_buffer(64)
for _ in range(150):
    sum(range(20000))
    assert libc.epoll_wait(poll.fileno(), event, 1, 2) == 0
assert signal.getitimer(signal.ITIMER_PROF) == (0, 0) and not signal.getsignal(signal.SIGPROF)
"""
    run = recorded(python, "-c", code).run
    assert run.outcome == "ok" and run.timing.sampler


def test_short_threads_count_without_a_read_of_the_maps_for_each(
    recorded, python, packages, monkeypatch, without_perf
):
    reads, read = [], code_places.ProcessCode._read_maps
    monkeypatch.setattr(code_places.ProcessCode, "_read_maps", lambda s: reads.append(read(s)))
    monkeypatch.setattr(profiler, "_SHORTEST_INTERVAL", 1000)
    code = """
import busy, threading
for _ in range(10):
    thread = threading.Thread(target=busy.work, args=(0.03,)); thread.start(); thread.join()
"""
    timing = recorded(python, "-c", code, PYTHONPATH=packages).run.timing
    assert len(reads) <= 2 and sum(share.seconds for share in timing.shares) > 0.25


@pytest.mark.parametrize(
    "place", [(profiler.Profiler, "_sample"), (profiler, "PerfEvents"), (timing_section, "_shares")]
)
def test_a_bug_in_sampling_does_not_stop_the_command(recorded, monkeypatch, place):
    monkeypatch.setattr(*place, lambda *arguments: 1 / 0)
    run = recorded("sleep", "0.1").run
    assert run.outcome == "ok" and "ZeroDivisionError" in run.timing.gaps[-1]


def test_the_clock_and_overheating_are_read(tmp_path, monkeypatch):
    def write(name, number):
        (tmp_path / "cpu0" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "cpu0" / name).write_text(f"{number}\n")

    monkeypatch.setattr(machine_load, "CPUS", str(tmp_path))
    write("cpufreq/cpuinfo_max_freq", 2400000)
    load = machine_load.MachineLoad()
    for kilohertz, events in ((600000, 5), (1000000, 12)):
        write("cpufreq/scaling_cur_freq", kilohertz)
        write("thermal_throttle/core_throttle_count", events)
        load.note_clock(0)
    assert load.fields([], 0) == {"megahertz": 800, "top_megahertz": 2400, "thermal_events": 7}
