"""`--host`, with stand-ins for ssh and docker. The lab has the real ones."""

import io
import json
import os
import shutil
import sys
import tarfile

import pytest

import envprobe
from envprobe.collectors.target import TargetError
from envprobe.hosts import session
from envprobe.hosts.connection import Connection
from tests.environments import install
from tests.natives import compile_c, extension, library
from tests.remotes import differences, stand_in


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setattr(session, "_PYTHONS", (sys.executable,))
    return lambda name, script: stand_in(tmp_path / "bin", name, script)


def alarms(report):
    return [each for each in envprobe.check(report).findings if each.confidence != "possible"]


def as_json(report):
    return json.loads(report.model_dump_json())


def with_extension(env):
    module = extension(env.folder / "fast.so", needs=["libm.so.6"])
    env.install("fast", "1.0", {"fast/__init__.py": "", "fast/fast.so": module})


def test_a_remote_report_is_the_local_one(client, env):
    client("ssh", "echo Welcome; exec sh")
    with_extension(env)
    model = env.cwd / "it's a\nmodel.onnx"
    model.write_bytes(b"\x08\x07")
    options = {"python": env.prefix, "models": [model], "binaries": ["ls"], "probe": False}
    there, here = envprobe.collect(host="ssh://board", **options), envprobe.collect(**options)
    assert there.packages.active()["fast"].native
    assert differences(as_json(there), as_json(here)) == {}


def test_the_python_and_the_private_names_are_the_hosts(client, env):
    home = env.folder
    variables = f"HOME={home} USER=marguerite VIRTUAL_ENV={env.prefix} PATH=/usr/bin:/bin"
    client("ssh", f"exec env -i {variables} LD_LIBRARY_PATH=/srv/marguerite/lab-board7 sh")
    report = envprobe.collect(host="ssh://lab-board7", probe=False)
    assert report.python.executable == "~/venv/bin/python"
    assert report.variables.values == {
        "LD_LIBRARY_PATH": "/srv/<user>/<host>",
        "VIRTUAL_ENV": "~/venv",
    }


@pytest.mark.parametrize("python", [sys.executable, "/no/python"], ids=["agent", "shell"])
@pytest.mark.parametrize("turns", [5, 9, 14])
def test_a_drop_keeps_what_was_gathered_and_raises_no_alarm(
    client, env, monkeypatch, python, turns
):
    client("ssh", "exec sh")
    with_extension(env)
    monkeypatch.setattr(session, "_PYTHONS", (python,))
    send, left = Connection.send, iter(range(turns))

    def failing(self, data):
        if next(left, None) is None:
            self._process.kill()
        send(self, data)

    monkeypatch.setattr(Connection, "send", failing)
    named = {"python": env.python} if python == sys.executable else {"binaries": ["/bin/sh"]}
    report = envprobe.collect(host="ssh://board", probe=False, **named)
    lost = [
        gap for each in report.sections().values() if each.status == "failed" for gap in each.gaps
    ]
    assert lost and all(gap.startswith("the connection was lost") for gap in lost)
    assert report.variables.complete and report.redacted
    assert turns < 14 or (report.cpu.arch and report.os.kernel)
    assert envprobe.check(report).findings == []


@pytest.mark.parametrize(
    ("url", "said", "words"),
    [
        ("ssh://board", "pi@board: Permission denied (publickey,password).", "login was refused"),
        ("ssh://board", "This account is currently not available.", "not available"),
        (
            "adb://",
            "adb: device unauthorized.\nThis adb server's $KEYS is not set\nTry 'adb kill-server'\n"
            "Otherwise check for a confirmation dialog on your device.",
            "has not allowed this computer",
        ),
        ("adb://", "adb: more than one device/emulator", "adb://SERIAL"),
        ("docker://web", "Cannot connect to the Docker daemon", "Cannot connect"),
        ("docker://web", "Error: No such image: web", "no container or image"),
    ],
)
def test_a_host_that_lets_nobody_in_says_why(client, url, said, words):
    client(url.partition(":")[0], f"cat >&2 <<'END'\n{said}\nEND\nexit 1")
    with pytest.raises(TargetError, match=words):
        envprobe.collect(host=url)


def test_mistakes_are_refused_in_a_line(client, env):
    client("ssh", "exec sh")
    for arguments, words in [
        (("collect", "--host", "ssh://board", "--model", "gone.onnx"), "no such file on the host"),
        (("collect", "--host", "ssh://board", "--python", "/etc"), "holds no bin/python"),
        (("collect", "--host", "ssh://ann:hunter22@board"), "the form is ssh://"),
        (("check", "--host", f"dir://{env.cwd}"), "not the root of a system"),
        (("run", "--host", "ssh://board", "--", "touch", "ran"), "this machine only"),
    ]:
        env.variables["PATH"] = os.environ["PATH"]
        done = env.envprobe(*arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert words in done.stderr and "hunter22" not in done.stderr
    assert not list(env.cwd.iterdir())


@pytest.fixture
def root(tmp_path):
    """A system whose Python would leave a mark if it were run."""
    root = tmp_path / "root"
    source = f"""const char *version = "\\0003.9.18";
        int creat(); int PyModule_Create2() {{}} int main() {{ creat("{tmp_path}/ran", 0600); }}"""
    loader = "/lib/ld-linux-x86-64.so.2"
    python = root / "usr/bin/python3.9"
    library(root / loader[1:])
    library(root / "lib/libc.so.6", "int creat() {}")
    compile_c(python, source, "-nostdlib", f"-Wl,-E,-e,main,-I,{loader}", root / "lib/libc.so.6")
    (root / "usr/lib/python3.9").mkdir(parents=True)
    (root / "usr/lib/python3.9/os.py").touch()
    (root / "opt/venv/bin").mkdir(parents=True)
    (root / "opt/venv/bin/python").symlink_to("/usr/bin/python3.9")
    (root / "opt/venv/pyvenv.cfg").write_text("home = /usr/bin\n")
    site = root / "opt/venv/lib/python3.9/site-packages"
    for name, needed in (("gpu", "libcuda.so.1"), ("plain", "libz.so.1")):
        module = extension(tmp_path / f"{name}.so", needs=[needed])
        install(site, name, "1.0", {f"{name}/__init__.py": "", f"{name}/{name}.so": module})
    library(root / "opt/z/libz.so.1")
    (root / "lib/libz.so.1").symlink_to("/opt/z/libz.so.1")
    return root


def test_a_folder_is_read_and_nothing_in_it_is_run(root):
    report = envprobe.collect(host=f"dir://{root}")
    assert (report.python.version, report.python.prefix) == ("3.9.18", "/opt/venv")
    assert sorted(report.packages.active()) == ["gpu", "plain"]
    assert "/opt/z/libz.so.1" in [file.path for file in report.libraries.files.items]
    assert not report.cpu.known and report.os.kernel is None
    # NVIDIA's library is added when a container starts.
    assert envprobe.check(report).findings == []
    assert not (root.parent / "ran").exists()


def test_a_link_in_a_folder_does_not_lead_out_of_it(root):
    (root / "lib/libz.so.1").unlink()
    (root / "lib/libz.so.1").symlink_to(f"../../../../../../..{root}/opt/z/libz.so.1")
    [finding] = alarms(envprobe.collect(host=f"dir://{root}"))
    assert finding.code == "library-missing" and "libz.so.1" in finding.title


@pytest.fixture
def docker(client, root, tmp_path):
    """Its answers are written after the Engine API's reference."""

    client("dmesg", ":")

    def exited(user="", mounts=(), member=None, **state):
        with tarfile.open(tmp_path / "export", "w") as archive:
            archive.add(root, ".")
            if member:
                archive.addfile(tarfile.TarInfo(member), io.BytesIO())
        details = {
            "Id": "c0ffee",
            "Path": "python",
            "Args": ["serve.py"],
            "State": {"Status": "exited", "ExitCode": 0, "OOMKilled": False, **state},
            "Config": {"User": user, "Env": ["PATH=/opt/venv/bin", "OMP_NUM_THREADS=2"]},
            "HostConfig": {"Memory": 2**27, "NanoCpus": 1_500_000_000, "PidsLimit": None},
            "Mounts": [{"Destination": mount} for mount in mounts],
        }
        (tmp_path / "container").write_text(json.dumps([details]))
        (tmp_path / "logs").touch()
        client("docker", f'exec cat "{tmp_path}/$1"')
        return lambda **options: envprobe.collect(host="docker://web", **options)

    return exited


def test_a_container_that_was_killed_for_memory_is_explained(docker):
    report = docker(ExitCode=137, OOMKilled=True)()
    assert (report.limits.memory, report.limits.cpu_quota, report.limits.pids) == (2**27, 1.5, None)
    assert report.variables.complete and report.variables.values["OMP_NUM_THREADS"] == "2"
    assert report.python.executable == "/opt/venv/bin/python"
    assert [(each.code, each.confidence) for each in alarms(report)] == [
        ("out-of-memory", "confirmed")
    ]


@pytest.mark.parametrize(("when", "killed"), [("12:00:01", True), ("09:00:00", False)])
def test_the_kernels_log_makes_up_for_an_engine_that_missed_the_kill(docker, client, when, killed):
    line = f"2024-05-01T{when},120000+02:00 oom-kill:constraint=X,task_memcg=/libpod-c0ffee,task=a"
    client("dmesg", f"echo '{line}'")
    report = docker(ExitCode=137, FinishedAt="2024-05-01T10:00:02.123456789Z")()
    assert bool(report.run.oom_kills) == bool(alarms(report)) == killed


@pytest.mark.parametrize("code", [0, 137, 143])
def test_a_container_that_ended_or_was_stopped_raises_no_alarm(docker, code):
    assert not alarms(docker(ExitCode=code)())


def test_a_containers_user_may_read_only_what_its_modes_allow(docker, root):
    (root / "opt/z/libz.so.1").chmod(0o600)
    assert not alarms(docker(Status="created")())
    [finding] = alarms(docker(user="4321", Status="created")())
    assert "may not read" in finding.title


def test_a_volume_of_a_stopped_container_is_unknown_and_not_absent(docker, root):
    shutil.rmtree(root / "opt/z")
    collect = docker(mounts=["/opt/z"], Status="created")
    assert not alarms(collect())
    with pytest.raises(TargetError, match="on a volume"):
        collect(models=["/opt/z/model.onnx"])


def test_an_export_writes_nothing_under_its_own_names(docker, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    assert docker(member="../../outside")().python.known
    assert not list((tmp_path / "temp").iterdir()) and not (tmp_path / "outside").exists()
