"""`envprobe diff` on many reports, and on folders of them."""

import json

import pytest

from envprobe.report.sections.run import Run
from envprobe.report.storage.files import dumps
from tests.support.environments import envprobe as command
from tests.support.fleets import fleet
from tests.support.numpy_machines import tflite_report

BASES = [tflite_report("1.26.4"), tflite_report("1.24.4")]


def saved(folder, reports):
    folder.mkdir(exist_ok=True)
    for name, report in reports.items():
        (folder / f"{name}.json").write_text(dumps(report))
    return folder


def test_folders_are_read_and_an_unreadable_file_is_named_and_skipped(tmp_path):
    works, fails = fleet(BASES, lambda t, _: t["TZ"] == "UTC", 0, size=60)
    good, bad = saved(tmp_path / "good", works), saved(tmp_path / "bad", fails)
    (bad / "cut.json").write_text(dumps(BASES[0])[:200])
    done = command("diff", "--fails", bad, "--works", good)
    assert done.returncode == 1
    assert done.stdout.startswith("LIKELY  It fails where TZ is UTC")
    assert f"Compared {len(fails)} failing and {len(works)} working machines." in done.stdout
    assert f"Skipped {bad / 'cut.json'}: " in done.stderr


def test_one_folder_is_sorted_by_its_outcomes(tmp_path):
    reports = {
        name: report.model_copy(update={"run": Run(source="command", outcome=outcome)})
        for outcome, side in zip(
            ("ok", "failed"), fleet(BASES, lambda t, _: t["TZ"] == "UTC", 0, size=60), strict=True
        )
        for name, report in side.items()
    }
    done = command("diff", saved(tmp_path / "runs", reports), "--format", "json")
    assert [f["title"] for f in json.loads(done.stdout)["findings"]] == ["It fails where TZ is UTC"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--works", "a.json"], "give both --works and --fails"),
        (["--works", "--fails", "a.json"], "--works needs at least one report"),
        (["--works", "a.json", "b.json", "--fails", "a.json"], "both working and failing"),
        (["--works", "a.json", "b.json", "--fails", "gone"], "no report of a failing machine"),
        ([], "give two reports"),
        (["a.json", "b.json", "a.json"], "give two reports"),
        (["empty"], "there is no file in it"),
    ],
)
def test_bad_usage(tmp_path, arguments, message):
    saved(tmp_path, {"a": BASES[0], "b": BASES[1]})
    (tmp_path / "empty").mkdir()
    done = command("diff", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
