"""Releases share the files that are the same, and nothing else."""

import os
import sys
from pathlib import Path

import pytest

from envprobe.experiments.scratch.overlay import Overlay
from envprobe.experiments.scratch.uv import Unavailable, Uv
from envprobe.experiments.scratch.validate_values import Pin
from envprobe.experiments.scratch.wheel_files import WheelFiles

RELEASES = {
    "1.0": {"alpha/same": "data", "alpha/code.py": "one", "alpha/gone/file": "old"},
    "2.0": {"alpha/same": "data", "alpha/code.py": "two"},
    "3.0": {"alpha/same": "data", "alpha/code.py": "one", "alpha/gone": "now a file"},
}


def test_a_file_of_several_releases_is_copied_once(tmp_path, index, monkeypatch):
    for name, value in index.variables.items():
        monkeypatch.setenv(name, value)
    wheels, copied = WheelFiles(tmp_path / "wheels", Uv(tmp_path), sys.executable), []
    copy = Overlay(tmp_path / "copy", copied.append)
    for version, files in RELEASES.items():
        index.add("alpha", version, files)
        copy.set_files(wheels.fetch(Pin("alpha", version)))
        [site] = copy.folder.glob("lib/*/site-packages")
        assert sorted(os.listdir(site)) == ["alpha", f"alpha-{version}.dist-info"]
        found = (path for path in (site / "alpha").rglob("*") if path.is_file())
        assert {str(path.relative_to(site)): path.read_text() for path in found} == files
        with pytest.raises(Unavailable):
            wheels.fetch(Pin("alpha", "9.0"))
    names = [Path(path).name for path in copied]
    assert (names.count("same"), names.count("code.py")) == (1, 2)
    assert (site / "alpha/same").stat().st_nlink == 1
