"""What a stable report leaves out, and how it is saved."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

import envprobe
from envprobe.experiments.scratch.changes import plan_from_report
from envprobe.report.document import Report
from envprobe.report.sections.baseline import Baseline
from envprobe.report.stable import LEFT_OUT, with_folders_named, without_varying
from envprobe.report.storage.files import ReportError, dumps, loads
from tests.support.machine import GIB, broke


def stable(report):
    return without_varying(report).model_copy(update={"baseline": Baseline()})


def test_every_field_that_is_said_to_vary_is_left_out():
    for path in Path(envprobe.__file__).with_name("report").glob("sections/*.py"):
        for text in re.split(r"(?m)^class ", path.read_text("utf-8"))[1:]:
            kind = re.match(r"\w+", text)[0]
            varying = re.findall(r'(?m)^    (\w+): .*\n    """[^"]*\bvar(?:ies|y)\b', text)
            if kind != "Run" and path.stem not in ("run", "time_profile"):
                assert set(varying) <= set(LEFT_OUT.get(kind, ())), kind


def test_a_reboot_and_another_container_change_nothing(works, machine):
    for each, n in ((works, 1), (machine, 2)):
        memory = 16 * GIB - n * 90_000_000
        each.under(memory=memory, memory_available=n).set(TMPDIR=f"/scratch/job{n}")
        each.has("onnxruntime==1.20.1", installed_at=n)
        error = f"2026-01-0{n} 10:00:0{n}.12 pid {n}: <Session at 0x7f00000000{n}0> /tmp/tmpab{n}/x"
        each.probe("onnxruntime", **broke(error=error, output=f"E010{n} 10:00:00.1   {n} a.cc] no"))
        limits = {"rlimits": {"nproc": 63_000 + n}, "affinity": f"{n}", "shm_size": memory // 2}
        devices = {"items": [{"slot": f"0{n}:00", "nodes": [{"path": f"/dev/nvidia{n}"}]}]}
        each.facts(limits=limits, accelerators={"devices": devices})
    assert dumps(stable(works.report())) == dumps(stable(machine.report()))


def test_a_package_in_the_working_folder_changes_nothing(works, machine):
    report = works.has("app==1.0").report()
    [installed] = report.packages.distributions.items
    copies = [{"name": "app", "location_kind": "cwd"}, installed.model_dump() | {"shadowed": True}]
    machine.facts(packages={"distributions": {"items": copies}})
    assert stable(machine.report()).packages == stable(report).packages


def test_it_does_not_differ_from_the_ordinary_report_of_its_machine(machine):
    machine.under(memory=16 * GIB - 400_000_000).facts(
        limits={"rlimits": {"nproc": 63_001}, "affinity": "0"}
    )
    machine.facts(python={"prefix": "/venv"}).never_ran()
    report = machine.set(VIRTUAL_ENV="/venv", PYTHONPATH="/app/a:/app/b", TMPDIR="/t").report()
    baseline = with_folders_named(stable(report), {"/venv": "<env>", "/app": "<project>"})
    assert baseline.variables.values["PYTHONPATH"] == "<project>/a:<project>/b"
    assert envprobe.diff(baseline, report, fail_on="difference").gate.passed
    assert len(envprobe.diff(baseline, machine.set(PYTHONPATH="/app/a").report()).differences) == 1


def linked(*names):
    files = [{"path": f"/lib/{name}"} for name in names]
    links = [{"name": name, "file": at} for at, name in enumerate(names)]
    roots = [{"file": at, "kind": "library", "links": [at]} for at in range(len(names))]
    lists = {"files": files, "links": links, "roots": roots}
    libraries = {name: {"items": items} for name, items in lists.items()}
    return Report.model_validate({"baseline": {}, "libraries": libraries})


def test_one_more_library_only_adds_lines():
    before, after = linked("b", "c", "c"), linked("a", "b", "c", "c")
    assert set(dumps(before).splitlines()) < set(dumps(after).splitlines())
    assert loads(dumps(after)) == after


def test_a_name_that_leads_nowhere_is_refused():
    data = json.loads(dumps(linked("a", "b")))
    del data["libraries"]["files"]["items"][0]
    with pytest.raises(ReportError, match="collect it again"):
        loads(json.dumps(data))


def test_bisect_does_not_try_what_was_only_rounded(machine):
    report = machine.facts(limits={"rlimits": {"memlock": 63_001}}).set(TMPDIR="/t").report()
    plan = plan_from_report(stable(report), SimpleNamespace(report=report, private=report))
    assert (plan.changes, plan.left) == ([], {})
