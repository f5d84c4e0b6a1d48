import pytest

import envprobe
from envprobe.pasted.read_reports import read_reports
from tests.support.findings import outline
from tests.support.machine import SITE, whole
from tests.support.timings import library, package, place, took

EXTENSION = f"{SITE}/msgpack/_cmsgpack.cpython-311-x86_64-linux-gnu.so"


def test_the_extension_is_not_loaded(machine, works, snapshot):
    took(works.has("msgpack==1.1.0"), 1, library(EXTENSION, 0.8))
    took(machine.has("msgpack==1.1.0"), 12, package("msgpack/fallback.py", 11))
    diagnosis = machine.diff(works)
    assert outline(diagnosis) == [("python-fallback", "likely")]
    snapshot(diagnosis)
    assert outline(machine.check()) == [("python-fallback", "possible")]


def test_it_is_found_without_perf_events(machine, works):
    took(works.has("msgpack==1.1.0"), 1, place("script", 1), loaded=[EXTENSION], sampler="proc")
    took(machine.has("msgpack==1.1.0"), 12, package("msgpack/fallback.py", 11), sampler="proc")
    assert outline(machine.diff(works)) == [("python-fallback", "likely")]


def pasted(machine):
    return read_reports(envprobe.to_markdown(machine.report()))[0].report


@pytest.mark.parametrize(
    ("native", "loaded_here", "loaded_there", "expected"),
    [
        (False, [], [EXTENSION], ("python-fallback", "likely")),
        (False, [], [], ("slower", "possible")),
        (True, [EXTENSION], [EXTENSION], ("slower", "possible")),
    ],
    ids=["lost", "never-loaded", "loaded-by-both"],
)
def test_pastes_agree_with_the_reports_if_no_sample_fell_in_the_extension(
    machine, works, native, loaded_here, loaded_there, expected
):
    works.has("msgpack==1.1.0", native=True)
    took(works, 1, package("msgpack/ext.py", 0.8), loaded=loaded_there)
    machine.has("msgpack==1.1.0", native=native)
    took(machine, 12, package("msgpack/ext.py", 11), loaded=loaded_here)
    for side in (works, machine):
        side.facts(run={"modules": whole(["msgpack"])})
    for fast in (works.report(), pasted(works)):
        for slow in (machine.report(), pasted(machine)):
            assert outline(envprobe.diff(fast, slow)) == [expected]


def test_an_optional_package_is_missing(machine, works):
    took(works.has("gmpy2==2.2.1", "mpmath==1.3.0"), 1, library(f"{SITE}/gmpy2/gmpy2.so", 0.8))
    first = took(machine.has("mpmath==1.3.0"), 9, package("mpmath/a.py", 9)).diff(works).findings[0]
    assert first.confidence == "likely" and "install gmpy2" in first.remedy


def test_an_extension_that_both_loaded_is_silent(machine, works):
    took(works.has("msgpack==1.1.0"), 1, library(EXTENSION, 0.8))
    took(machine.has("msgpack==1.1.0"), 12, package("msgpack/ext.py", 11), loaded=[EXTENSION])
    assert outline(machine.diff(works)) + outline(machine.check()) == [("slower", "possible")]


def test_a_variable_that_selects_the_python_code_is_the_only_finding(machine):
    in_python = package("google/protobuf/internal/decoder.py", 11)
    took(machine.has("protobuf==5.29.1", modules=["google"]), 12, in_python)
    machine.facts(run={"modules": {"items": ["google"]}})
    assert outline(machine.check()) == [("python-fallback", "possible")]
    [finding] = machine.set(PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION="python").check().findings
    assert finding.remedy == "unset PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"
    assert any("google" in line for line in finding.evidence)


def reading(machine, *names, **facts):
    variables = [{"name": name, "is_set": True, **facts} for name in names]
    return machine.facts(run={"variables": whole(variables)})


@pytest.fixture
def intact(machine, works):
    took(reading(works.has("msgpack==1.1.0", native=True)), 1, library(EXTENSION, 0.8))
    return took(machine.has("msgpack==1.1.0", native=True), 12, package("msgpack/fallback.py", 11))


@pytest.mark.parametrize(
    ("name", "facts"),
    [("MSGPACK_PUREPYTHON", {}), ("PURE_PYTHON", {"read_by": f"{SITE}/msgpack/__init__.py"})],
)
def test_a_variable_of_the_package_is_the_cause(intact, works, name, facts):
    [finding] = reading(intact, name, **facts).diff(works).findings
    assert (finding.confidence, finding.remedy) == ("likely", f"unset {name}")
    assert name in finding.title
    [alone] = intact.check().findings
    assert alone.remedy.startswith(f"unset {name}") and "Reinstall" not in alone.remedy


def test_an_intact_package_is_not_reinstalled(intact, works):
    reading(works, "MSGPACK_LOG")
    findings = reading(intact, "MSGPACK_LOG", "PLAIN").diff(works).findings
    assert {each.confidence for each in findings} == {"possible"}
    assert not any("Reinstall" in each.remedy or "MSGPACK_LOG" in each.title for each in findings)
    assert "unset PLAIN" in [each.remedy for each in findings]


def test_a_variable_is_not_blamed_for_an_extension_that_is_not_there(intact, works):
    reading(intact.has("msgpack==1.1.0", native=False), "MSGPACK_LOG")
    first = intact.diff(works).findings[0]
    assert first.confidence == "likely" and first.remedy.startswith("Reinstall msgpack")


def test_the_variable_is_a_difference_and_an_equal_version_is_no_evidence(intact, works):
    diagnosis = reading(intact, "MSGPACK_PUREPYTHON").diff(works)
    [difference] = diagnosis.differences
    assert (difference.key, difference.fails) == ("variables.MSGPACK_PUREPYTHON", "set")
    assert not any(line.startswith("works") for line in diagnosis.findings[0].evidence)
