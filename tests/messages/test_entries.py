"""Every entry of the catalogue is read in the same way from a run, a probe and a paste."""

import re

import pytest

import envprobe
from envprobe.diagnosis.context import Context
from envprobe.messages.entries import entries
from envprobe.messages.process import read_failure
from envprobe.messages.scan import Message, scan
from envprobe.pasted.read_reports import read_reports
from envprobe.report.base import Failure
from tests.support.findings import findings_of

FIELDS = {"kind", "keyword", "pattern", "severity", "sample", "source", "finding", "same_finding"}


def each_of(chosen):
    return pytest.mark.parametrize("entry", list(chosen), ids=lambda entry: entry.kind)


def as_traceback(sample):
    frame = '  File "/app/infer.py", line 1, in <module>\n    run()'
    return f"Traceback (most recent call last):\n{frame}\nRuntimeError: it failed\n{sample}\n"


@each_of(entries())
def test_an_entry_is_well_formed(entry):
    assert entry.severity in ("fatal", "warning", "detail")
    assert entry.source
    # What is read quickly at first is what the whole table says.
    fields, words = entry.fields, entry.fields["keyword"]
    assert (entry.kind, entry.severity) == (fields["kind"], fields["severity"])
    assert entry.keywords == [w.lower() for w in ([words] if isinstance(words, str) else words)]
    assert entry.code == (entry.finding.code if entry.finding else None)
    assert set(fields) <= FIELDS
    assert set(re.findall(r"\(\?P<(\w+)>", entry.pattern)) <= set(Message._field_defaults)
    assert entry in [message.entry for message in scan(entry.sample)]


@each_of(entries())
def test_a_sample_ends_a_run_and_a_probe_alike(entry, machine):
    machine.raises(f"RuntimeError: it failed\n{entry.sample}")
    probe = Failure(kind="error", error=f"RuntimeError: it failed\n{entry.sample}")
    for errors in (Context(machine.report()).errors, read_failure(probe, "runtimes")):
        assert errors.final(entry.kind)


@each_of(entry for entry in entries() if entry.finding)
def test_a_finding_needs_only_its_entry(entry, machine, works):
    error = f"RuntimeError: it failed\n{entry.sample}"
    package = entry.finding.package or "numpy"
    machine.has(f"{package}==1.0").raises(error, inside=package.replace("-", "_"))
    works.has("numpy==1.0").never_ran().probe("numpy", outcome="failed")
    works.probe("numpy", failure={"kind": "error", "stage": "import", "error": error})
    pasted = read_reports(as_traceback(entry.sample))[0].report
    collected = () if entry.finding.pasted_only else (machine.check(), works.check())
    for diagnosis in (*collected, envprobe.check(pasted)):
        assert entry.finding.code in [each.code for each in findings_of(diagnosis)]
