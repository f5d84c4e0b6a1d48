import json
import os
import subprocess
import sys

import pytest

BOTH_WAYS = pytest.mark.parametrize("trace_files", [False, True])
TRY = """
import os
def attempt(*arguments):
    try:
        open(*arguments).close()
    except OSError:
        pass
"""


def listed(run, folder):
    own = (each for each in run.refusals.items if each.name.startswith(str(folder)))
    return [(os.path.relpath(each.name, folder), each.error, each.reason) for each in own]


@BOTH_WAYS
def test_a_search_that_ends_well_is_no_refusal(recorded, python, tmp_path, trace_files):
    (tmp_path / "found.cfg").touch()
    code = f"{TRY}attempt('etc/found.cfg'); attempt('found.cfg'); attempt('lost.cfg'); os.abort()"
    run = recorded(python, "-c", code, trace_files=trace_files).run
    assert listed(run, tmp_path) == [("lost.cfg", "ENOENT", "absent")]
    assert run.files_traced is trace_files


def test_permissions(python, tmp_path):
    (tmp_path / "secret.bin").touch(0)
    (tmp_path / "closed").mkdir(0o500)
    writes = "attempt('closed/out', 'w'); attempt('closed/misspelled/out2', 'w')"
    (tmp_path / "s.py").write_text(f"{TRY}{writes}; open('secret.bin')")
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
    for option in ([], ["--trace-files"]):
        command = ["run", *option, "--no-probe", "--no-redact", "-o", "-", "--", python, "s.py"]
        words = [*powerless, sys.executable, "-m", "envprobe", *command]
        report = json.loads(subprocess.run(words, cwd=tmp_path, capture_output=True).stdout)
        found = [each for each in report["run"]["refusals"]["items"] if each["error"] == "EACCES"]
        assert [(each["action"], each["place"], each["mode"]) for each in found] == [
            ("write", str(tmp_path / "closed"), "500"),
            ("read", str(tmp_path / "secret.bin"), "000"),
        ]


@pytest.mark.parametrize(("display", "reason"), [("", "unset"), (":8765", "absent")])
def test_no_display(recorded, display, reason):
    run = recorded("sh", "-c", "echo cannot open display >&2; exit 1", DISPLAY=display).run
    assert [(each.kind, each.reason) for each in run.refusals.items] == [("display", reason)]


def test_any_text_in_an_error_is_safe(recorded, python):
    code = r"raise OSError('not found: ' + repr('a/' * 3000) + ' \0/x.y \udcff/a.b [*]/c.d ../..')"
    assert recorded(python, "-c", code).run.exception.type == "OSError"


def test_what_a_copy_from_another_system_does_to_files(recorded, python, tmp_path):
    (tmp_path / "Labels.txt").touch()
    (tmp_path / "set.zip").write_bytes(b"PK\x03\x04 and no more")
    (tmp_path / "tool").write_bytes(b"#!/bin/sh\r\n")
    (tmp_path / "tool").chmod(0o755)
    code = f"{TRY}attempt('labels.txt'); attempt('set.zip'); os.execv('./tool', ['tool'])"
    run = recorded(python, "-c", code).run
    assert listed(run, tmp_path) == [
        ("labels.txt", "ENOENT", "other-case"),
        ("tool", "ENOENT", "no-interpreter"),
    ]
    assert (str(tmp_path / "set.zip"), "cut-short") in [(e.path, e.state) for e in run.last_files]
