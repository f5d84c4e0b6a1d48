"""Comparisons of machines that all work."""

import json

import pytest

from .product import alarms, collect, diagnose, headlines

pytestmark = pytest.mark.lab

LIST_PACKAGES = """
import importlib.metadata, json, sys
versions = {each.name.lower(): each.version for each in importlib.metadata.distributions()}
print(json.dumps({**versions, "python": sys.version}))
"""


def versions(side):
    return json.loads(side.run(side.python, "-c", LIST_PACKAGES).stdout)


def test_proof_that_the_innocent_pair_differs_widely(bench):
    tidy, untidy = versions(bench.side("tidy")), versions(bench.side("untidy"))
    assert tidy.pop("python") != untidy.pop("python")
    assert sum(tidy.get(name) != untidy.get(name) for name in tidy | untidy) >= 20
    assert {"opencv-python-headless", "opencv-contrib-python-headless"} <= set(untidy)
    assert "python-dateutil" in untidy and "six" not in untidy


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("tidy", "untidy"),
        ("untidy", "tidy"),
        ("tbb-preload", "tbb-newer-preloaded"),
        ("tbb-preload", "tbb-on-library-path"),
    ],
)
def test_two_working_machines_raise_no_alarm(bench, first, second):
    diagnosis = diagnose("diff", bench.report(first, "works"), bench.report(second, "works"))
    assert not alarms(diagnosis), headlines(alarms(diagnosis))
    assert diagnosis["verdict"] != "explained"
    assert diagnosis["differences"]


def test_report_does_not_differ_from_itself(bench):
    report = bench.report("untidy", "works")
    diagnosis = diagnose("diff", report, report)
    assert not diagnosis["differences"]
    assert not alarms(diagnosis), headlines(alarms(diagnosis))


def test_two_collections_of_one_machine_do_not_differ(bench, tmp_path):
    side = bench.side("untidy")
    diagnosis = diagnose(
        "diff", collect(side, tmp_path / "a.json"), collect(side, tmp_path / "b.json")
    )
    assert not diagnosis["differences"]
    assert not alarms(diagnosis), headlines(alarms(diagnosis))


@pytest.mark.slow
def test_reference_report_is_under_500_kb(bench):
    assert bench.report("reference", "works").stat().st_size < 500_000
