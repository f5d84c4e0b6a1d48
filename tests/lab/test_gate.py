"""The gate, against real reinstalls, real libraries and a stand-in for NVIDIA's driver."""

import json
import shutil
from dataclasses import replace

import pytest

from tests.support.gpus.disk import A100, R535, R580, machines

from .product import transcript
from .rigs import gpu_drivers
from .rigs.cache import REPOSITORY, execute, tool
from .rigs.pythons import base_python, conda, install, uv
from .sides import Side

pytestmark = [pytest.mark.lab, pytest.mark.slow]

RENAMED = ("unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"')


@pytest.fixture(scope="module")
def lock(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lock")
    (folder / "in").write_text("numpy==1.26.4\nonnxruntime==1.20.1\n")
    uv("pip", "compile", "--generate-hashes", "-p", "3.11", folder / "in", "-o", folder / "lock")
    return folder / "lock"


def checkout(folder, lock, host, *options):
    side = Side(wrapper=(*RENAMED, host)).at(folder)
    (folder / "pyproject.toml").write_text('[tool.envprobe]\nfail-on = "difference"\n')
    shutil.rmtree(folder / ".venv", ignore_errors=True)
    uv("venv", "--python", base_python("3.11"), folder / ".venv")
    install(folder / ".venv/bin/python", [["-r", lock, *options]])
    # Its home is elsewhere, as on a real machine.
    return replace(side, variables={"HOME": folder.parent / f"home-{host}"})


def baseline(side, python=".venv"):
    outcome = side.envprobe("collect", "--stable", "--python", python)
    assert outcome.returncode == 0, transcript(outcome)
    return outcome.stdout


def drift(side, *options):
    target = options or ("--python", ".venv")
    outcome = side.envprobe("diff", "env.json", "--format", "json", *target)
    assert outcome.stdout, transcript(outcome)
    keys = [each["key"] for each in json.loads(outcome.stdout)["differences"]]
    assert outcome.returncode == bool(keys), transcript(outcome)
    return keys


def test_a_reinstall_passes_and_a_changed_package_fails(tmp_path, lock):
    text = baseline(checkout(tmp_path / "a", lock, "laptop-17"))
    side = checkout(tmp_path / "ci/deeper/b", lock, "runner-9f3c", "--compile-bytecode")
    assert baseline(side) == text
    assert baseline(side.at(tmp_path / "elsewhere"), side.cwd / ".venv") == text
    (side.cwd / "env.json").write_text(text)
    assert drift(side) == []
    install(side.cwd / ".venv/bin/python", [["numpy==2.2.6"]])
    assert "packages.numpy" in drift(side)
    options = ("--python", ".venv", "--fail-on", "possible")
    assert side.envprobe("diff", "env.json", *options).returncode == 1


def test_a_rebuilt_native_library_fails(tmp_path):
    side, gcc = Side().at(tmp_path), tool("gcc", "to build a library")

    def build(answer):
        (tmp_path / "f.c").write_text(f"int f(void) {{ return {answer}; }}")
        execute(gcc, "-shared", "-fPIC", "f.c", "-o", "libf.so", cwd=tmp_path)

    build(1)
    (tmp_path / "main.c").write_text("int f(void); int main(void) { return f(); }")
    execute(gcc, "main.c", "-L.", "-lf", "-Wl,-rpath,$ORIGIN", "-o", "main", cwd=tmp_path)
    side.envprobe("collect", "--stable", "--binary", "main", "-o", "env.json")
    build(1)
    assert drift(side, "--fail-on", "difference", "--binary", "main") == []
    build(2)
    assert drift(side, "--fail-on", "difference", "--binary", "main") == ["libraries.libf/build"]


def test_a_replaced_library_of_a_wheel_fails(tmp_path, lock):
    side = checkout(tmp_path / "a", lock, "runner-1")
    (side.cwd / "env.json").write_text(baseline(side))
    [library] = side.cwd.glob(".venv/lib/*/site-packages/numpy.libs/libquadmath*")
    data = library.read_bytes()
    # The build id is the note whose type is 3 and whose owner is GNU. The file's size stays.
    at = data.index(b"\3\0\0\0GNU\0") + 8
    library.write_bytes(data[:at] + bytes(8) + data[at + 8 :])
    assert [key for key in drift(side) if "libquadmath" in key]


def test_a_changed_driver_fails(tmp_path):
    machine = machines(tmp_path, tuple(gpu_drivers.headers()))
    old, new = (
        gpu_drivers.on_hardware(machine().nvidia(A100, version=each)) for each in (R535, R580)
    )
    text = baseline(old, old.python)
    for side in (old, new):
        (side.cwd / "env.json").write_text(text)
    assert drift(old, "--fail-on", "difference", "--python", old.python) == []
    keys = drift(new, "--fail-on", "difference", "--python", new.python)
    assert "accelerators.gpu.driver_version" in keys


def test_the_workflow_passes_actionlint():
    execute(conda("actionlint") / "bin/actionlint", REPOSITORY / "contrib/gate/workflow.yml")
