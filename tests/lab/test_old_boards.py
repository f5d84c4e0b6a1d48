"""scripts/standalone, for a user whose only Python is too old and who has no compiler."""

import json
import os
import shutil
import tarfile

import pytest

from .product import transcript
from .rigs.cache import cached, tool
from .rigs.pythons import base_python, conda, venv
from .rigs.releases import copy_checkout, downloaded, index_for
from .sides import Side

pytestmark = [pytest.mark.lab, pytest.mark.slow]

TOOLS = ("sh", "cat", "chmod", "dirname", "mkdir", "realpath", "rm")


def python_mirror():
    """A list of downloads for uv, whose one entry is a local archive of conda-forge's Python."""
    prefix = conda("python=3.12")

    def build(folder):
        with tarfile.open(folder / "python.tar.gz", "w:gz", compresslevel=1) as archive:
            for part in ("bin", "lib"):
                archive.add(prefix / part, f"python/{part}")
        [record] = prefix.glob("conda-meta/python-3.*.json")
        version = json.loads(record.read_text())["version"]
        entry = {
            "name": "cpython",
            "arch": {"family": "x86_64", "variant": None},
            "os": "linux",
            "libc": "gnu",
            **dict(zip(("major", "minor", "patch"), map(int, version.split(".")), strict=True)),
            "url": (folder / "python.tar.gz").as_uri(),
        }
        (folder / "list.json").write_text(json.dumps({f"cpython-{version}-linux": entry}))

    return cached("mirror", [prefix], build) / "list.json"


def board(folder, python, **variables):
    """A side on which `python3` is the only Python, and the user is not root."""
    programs = folder / "bin"
    programs.mkdir()
    for name in TOOLS:
        (programs / name).symlink_to(shutil.which(name))
    index = folder / "index"
    index.mkdir()
    for wheels in (downloaded("3.12", "uv"), downloaded("3.8", "pip<22")):
        for wheel in wheels.iterdir():
            (index / wheel.name).symlink_to(wheel)
    copy_checkout(folder / "envprobe")
    settings = {
        "PATH": f"{python.parent}:{programs}",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": index,
        "UV_CONFIG_FILE": folder / "uv.toml",
        "UV_PYTHON_DOWNLOADS_JSON_URL": python_mirror(),
    }
    (folder / "uv.toml").write_text(f'no-index = true\nfind-links = ["{index_for("3.12")}"]\n')
    ordinary = (tool("unshare", "to drop root"), "--map-user=1000", "--map-group=1000")
    return Side(variables=settings | variables, wrapper=ordinary).at(folder / "home")


def files_of(python):
    paths = python.parents[1].rglob("*")
    return {
        path: path.lstat().st_mtime
        for path in paths
        if "__pycache__" not in path.parts and not path.is_dir()
    }


def old_python(folder, version, pip):
    """An environment with the pip that Ubuntu shipped beside that Python."""
    made = Side().at(folder).run(base_python(version), "-m", "venv", "system")
    assert made.returncode == 0, transcript(made)
    python = folder / "system/bin/python3"
    wheel = next(downloaded("3.8", f"pip=={pip}").iterdir())
    done = Side().at(folder).run(python, "-m", "pip", "install", "--no-index", wheel)
    assert done.returncode == 0, transcript(done)
    return python


@pytest.mark.parametrize(("version", "pip"), [("3.6", "9.0.1"), ("3.8", "20.0.2")])
def test_one_line_reports_on_the_old_python_and_leaves_it_alone(version, pip, tmp_path):
    python = old_python(tmp_path, version, pip)
    side, before = board(tmp_path, python), files_of(python)
    first = side.run("../envprobe/scripts/standalone", "collect")
    assert first.returncode == 0, transcript(first)
    report = json.loads(first.stdout)
    assert report["python"]["version"].startswith(f"{version}.")
    packages = {
        each["name"]: each["version"] for each in report["packages"]["distributions"]["items"]
    }
    assert packages["pip"] == pip
    assert "pydantic" not in packages
    assert files_of(python) == before
    assert os.listdir(side.cwd) == []
    shutil.rmtree(tmp_path / "index")
    again = side.run("../envprobe/scripts/standalone", "--version")
    assert (again.returncode, again.stderr) == (0, "")


def test_what_is_lacking_is_named(tmp_path):
    """The first Python has no pip, and the second has no newer one to download."""
    side = board(tmp_path, venv("3.8"), UV_PYTHON_DOWNLOADS="never")
    done = side.run("../envprobe/scripts/standalone", "collect")
    assert (done.returncode, done.stdout) == (2, "")
    assert "uv on PATH, or a python3 with pip" in done.stderr
    with_pip = (tool("env", "to set a variable"), f"PYTHON={base_python('3.8')}")
    done = side.run(*with_pip, "../envprobe/scripts/standalone", "collect")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--host ssh://" in done.stderr
