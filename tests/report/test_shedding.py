"""What does not fit in a block becomes unknown, and the rest stays true."""

import itertools
import sys
import typing

import pytest
from pydantic import BaseModel

import envprobe
from envprobe.pasted.reading import read_reports
from envprobe.render.markdown import PASTE_LIMIT
from envprobe.report import libraries, shedding
from envprobe.report.block import write_block
from envprobe.report.document import Report
from tests.pastes import filled, machine, noise, paste

NEEDED = {"numpy", "tflite-runtime"}


def stages(report):
    data = report.model_dump(mode="json", exclude_none=True)
    for lighter, shed in shedding.lighter(data, NEEDED):
        yield Report.model_validate(lighter), list(shed)


def resolved(report):
    section = report.libraries
    return {
        (section.file(root.file).path, link.name, section.file(link.file).path)
        for root in section.roots.items
        for link in section.links_of(root)
    }


def test_no_stage_makes_a_finding_or_a_difference():
    report = machine(extras=40)
    for lighter, shed in stages(report):
        assert resolved(lighter) <= resolved(report)
        assert all(
            any(what in " ".join(s.gaps) for s in lighter.sections().values()) for what in shed[-1:]
        )
        for diagnosis in (envprobe.diff(report, lighter), envprobe.diff(lighter, report)):
            assert not diagnosis.findings, shed
            assert not diagnosis.differences, shed


def test_a_fault_outlasts_the_faultless():
    data = machine(extras=40).model_dump(mode="json", exclude_none=True)
    section = data["libraries"]
    faulty, lonely = section["roots"]["items"][20], section["roots"]["items"][30]
    del section["links"]["items"][lonely["links"][1]]["file"]
    unmet = {"kind": "symbol", "count": 1, "names": ["f"], "provider": faulty["file"] + 1}
    section["unmet"]["items"] = [{**unmet, "needed_by": faulty["file"], "roots": [faulty["file"]]}]
    report = Report.model_validate(data)
    light = next(r for r, shed in stages(report) if "the other faultless libraries" in shed)
    before, after = report.libraries, light.libraries
    assert len(after.roots.items) == 3
    assert not after.files.complete and not after.links.complete and not after.roots.complete
    for field in ("needed_by", "provider"):
        old, new = (s.file(getattr(s.unmet.items[0], field)) for s in (before, after))
        assert old.path == new.path
    assert sum(link.file is None for link in after.links.items) == 1


def test_every_number_in_the_libraries_is_known_to_be_a_position_or_not():
    def holds_int(kind):
        return kind is int or any(map(holds_int, typing.get_args(kind)))

    models = [
        m for m in vars(libraries).values() if getattr(m, "__module__", "") == libraries.__name__
    ]
    numbers = {
        name
        for model in models
        if issubclass(model, BaseModel)
        for name, field in model.model_fields.items()
        if holds_int(field.annotation)
    }
    assert numbers - shedding._POSITIONS == {
        "links",
        "count",
        "passed",
        "static_tls",
        "largest_page",
    }


def test_a_large_environment_fits_and_keeps_its_diagnosis():
    report = machine("2.2.6", 650)
    text = paste(report)
    [reading] = read_reports(text)
    assert len(text) <= PASTE_LIMIT
    assert "Left out to fit: build ids of libraries that no runtime needs. " in text
    assert reading.report.packages == report.packages
    assert envprobe.check(reading.report).findings == envprobe.check(report).findings


def test_of_too_many_packages_the_needed_stay_with_as_many_others_as_fit():
    block = write_block(machine(extras=1500), 9000, NEEDED)
    distributions = read_reports(block.text)[0].report.packages.distributions
    assert block.shed[-1] == "some packages that no runtime needs"
    assert not distributions.complete
    assert {each.name for each in distributions.items} >= NEEDED
    assert 7000 < len(block.text) <= 9000


def test_any_report_fits():
    count = itertools.count()
    text = paste(filled(Report, lambda: "`\x1b\u202e" * 30 + noise(next(count), 600), copies=2))
    assert len(text.encode()) <= PASTE_LIMIT
    assert not read_reports(text)[0].warnings


def test_denser_packing_comes_before_shedding_and_needs_lzma(monkeypatch):
    report = machine(extras=200)
    room = len(write_block(report, PASTE_LIMIT).text) - 50
    dense = write_block(report, room)
    assert not dense.shed
    assert read_reports(dense.text)[0].report == report
    monkeypatch.setitem(sys.modules, "lzma", None)
    with pytest.raises(envprobe.ReportError, match="needs the lzma module"):
        read_reports(dense.text)
    assert write_block(report, room).shed
