"""Signals at the worst moments, full disks, and streams that are closed or that nobody reads."""

import fcntl
import os
import resource
import signal
import subprocess
import sys
from signal import SIGINT, SIGTERM

import pytest

from envprobe.hosts.local.cleanup import uninterrupted
from envprobe.report.document import Report
from envprobe.report.storage.files import dumps
from tests.support.environments import Environment
from tests.support.interruptions import EARLIER_REPORT, interrupt

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="orphans are adopted by prctl")

COLLECT = ("collect", "--no-probe", "--python", "../venv/bin/python", "-o", "out.json")
RUN = ("run", "--no-probe", "-o", "out.json", "--", "true")


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    env = Environment(tmp_path_factory.mktemp("interrupted"))
    (env.cwd / "saved.json").write_text(dumps(Report(envprobe_version="1")))
    return env


@pytest.mark.parametrize(
    ("number", "moment", "arguments"),
    [
        (SIGINT, "import click", COLLECT),
        (SIGINT, "import pydantic_core", ("diff", "saved.json", "saved.json")),
        (SIGINT, "subprocess.Popen", COLLECT),
        (SIGTERM, "os.fsync", COLLECT),
        (SIGINT, "tempfile.mkdtemp", RUN),
        (SIGTERM, "os.rmdir", RUN),
    ],
)
def test_a_signal_leaves_nothing_behind(env, number, moment, arguments):
    assert interrupt(env, number, moment, *arguments).returncode == 128 + number
    assert (env.cwd / "out.json").read_text() == EARLIER_REPORT


HIDES_THE_INTERRUPT = """
import signal, sys
from envprobe.collectors import sections
from envprobe.diagnosis import apply_rules
from envprobe.__main__ import main

def hide(*arguments):
    try:
        signal.raise_signal(int(number))
    except BaseException:
        pass
    raise RuntimeError("as pydantic does while it builds a schema")

sections.collect_packages = hide
apply_rules.rules_for = lambda *_: [type("Rule", (), dict(find=hide, known_issue=False, code="x"))]
signal.signal(signal.SIGINT, signal.default_int_handler)
number = sys.argv.pop(1)
main()
"""


@pytest.mark.parametrize("number", [SIGINT, SIGTERM])
@pytest.mark.parametrize("words", [COLLECT, ("check", "saved.json")], ids=["collector", "rule"])
def test_an_interrupt_that_a_library_turns_into_an_error_still_ends_envprobe(env, number, words):
    (env.cwd / "out.json").write_text(EARLIER_REPORT)
    command = [sys.executable, "-c", HIDES_THE_INTERRUPT, f"{number:d}", *words]
    done = subprocess.run(command, cwd=env.cwd, env=env.variables, capture_output=True, text=True)
    assert done.returncode == 128 + number, done.stderr
    assert (env.cwd / "out.json").read_text() == EARLIER_REPORT


def signals_and_hangs(folder, number):
    # The worker's parent is the watchdog, which leads its session, and whose parent is envprobe.
    code = f"""import fcntl, os, time
held = open("../alive", "w")
fcntl.flock(held, fcntl.LOCK_EX)
stat = open("/proc/%d/stat" % os.getsid(0)).read()
os.kill(int(stat.rpartition(")")[2].split()[1]), {number:d})
time.sleep(60)
open("../outlived", "w")"""
    return Environment(folder).install("openvino", "2024.1.0", {"openvino/__init__.py": code})


def test_a_probe_that_hangs_does_not_outlive_even_a_kill(tmp_path):
    env = signals_and_hangs(tmp_path, signal.SIGKILL)
    assert env.envprobe("check", "--python", env.python).returncode == -signal.SIGKILL
    with open(tmp_path / "alive") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
    assert not (tmp_path / "outlived").exists()


def test_a_probe_that_hangs_is_ended_too(tmp_path):
    env = signals_and_hangs(tmp_path, SIGTERM)
    done = interrupt(env, SIGTERM, "import nothing", "check", "--python", env.python)
    assert done.returncode == 128 + SIGTERM


def test_a_signal_waits_for_the_end_of_the_block():
    steps = []
    before = signal.signal(SIGTERM, lambda *_: steps.append("signal"))
    try:
        with uninterrupted():
            signal.raise_signal(SIGTERM)
            steps.append("block")
    finally:
        signal.signal(SIGTERM, before)
    assert steps == ["block", "signal"]


def through(env, redirection, /, *arguments, **keywords):
    words = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-m", "envprobe"]
    keywords = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **keywords}
    return subprocess.run([*words, *arguments], cwd=env.cwd, text=True, **keywords)


@pytest.mark.parametrize(
    ("redirection", "arguments", "message"),
    [
        (">&-", ("show", "saved.json"), "cannot write to standard output: bad file descriptor"),
        ("<&-", ("show", "-"), "it is empty"),
        (">/dev/full", ("--help",), "no space left on device"),
        ("2>/dev/full", ("show", "gone.json"), None),
        ("2>&-", ("show", "gone.json"), None),
    ],
)
def test_a_stream_that_cannot_be_used(env, redirection, arguments, message):
    done = through(env, redirection, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert [message in line for line in done.stderr.splitlines()] == ([True] if message else [])


def test_a_reader_that_has_left_is_no_error(env):
    reading, writing = os.pipe()
    os.close(reading)
    done = through(env, "", "show", "saved.json", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, "")


def test_half_a_report_is_never_left(env, tmp_path):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    report = tmp_path / "report.json"
    arguments = ("show", "saved.json", "--format", "json")
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    for unbuffered in ("", "1"):
        variables["PYTHONUNBUFFERED"] = unbuffered
        done = through(env, f">{report}", *arguments, preexec_fn=fill_up, env=variables)
        assert (done.returncode, report.read_text()) == (2, "")
    earlier = (env.cwd / "saved.json").read_text()
    report.write_text(earlier)
    done = through(env, "", *COLLECT[:-1], report, preexec_fn=fill_up, env=variables)
    assert (done.returncode, report.read_text()) == (2, earlier)
    assert done.stderr.endswith("file too large\n")
    assert list(tmp_path.iterdir()) == [report]


CATCHES_THE_INTERRUPT = """
import signal, sys, envprobe
from envprobe.cli.interrupts import Interrupts
from envprobe.collectors.catch_errors import guarded

signal.signal(signal.SIGINT, signal.default_int_handler)
Interrupts()
envprobe.run([sys.executable, "-c", "pass"], ended=lambda _: signal.raise_signal(signal.SIGINT))
print(guarded(lambda: 1 / 0, lambda gaps: "a gap"))
"""


def test_an_interrupt_that_was_caught_on_purpose_is_not_raised_again(env):
    command = [sys.executable, "-c", CATCHES_THE_INTERRUPT]
    done = subprocess.run(command, cwd=env.cwd, env=env.variables, capture_output=True, text=True)
    assert done.stdout == "a gap\n", done.stderr
