"""What the cases take for granted about the lab itself."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from .rigs.cache import cached

pytestmark = pytest.mark.lab


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVPROBE_LAB_CACHE", str(tmp_path))


def test_interrupted_build_starts_again(empty_cache):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("test", "recipe", interrupted)
    folder = cached("test", "recipe", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_each_recipe_is_built_once_however_many_ask(empty_cache):
    built = []

    def build(folder):
        built.append(folder)
        time.sleep(0.1)

    with ThreadPoolExecutor() as pool:
        folders = set(pool.map(lambda recipe: cached("test", recipe, build), "aaabbb"))
    assert len(built) == len(folders) == 2


def test_side_has_no_network_and_none_of_our_variables(bench, monkeypatch):
    monkeypatch.setenv("FROM_THE_SHELL", "1")
    side = bench.side("system-python")
    variables = side.run("env").stdout
    assert "ORT_DISABLE_TELEMETRY=1" in variables
    assert "FROM_THE_SHELL" not in variables
    assert side.run("cat", "/proc/net/route").stdout.splitlines()[1:] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("old-glibc", "x86_64 glibc 2.17"),
        ("execstack", "x86_64 glibc 2.41"),
        ("arm-f16", "aarch64 glibc 2.36"),
    ],
)
def test_envprobe_and_its_children_can_run_on_another_system(bench, name, expected):
    side = bench.side(name, "fails")
    child = "import os; print(os.uname().machine, os.confstr('CS_GNU_LIBC_VERSION'))"
    parent = "import envprobe, psutil, pydantic.main, subprocess, sys; subprocess.run(sys.argv[1:])"
    outcome = side.run(side.envprobe_python, "-c", parent, side.python, "-c", child)
    assert outcome.stdout.strip() == expected, outcome.stderr
