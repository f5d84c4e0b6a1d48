import pytest

from tests.support.findings import accused, alarms, outline
from tests.support.machine import broke

AVX512 = {"extension": "avx512f"}


@pytest.mark.parametrize(
    ("library", "title"),
    [
        ("numpy.libs/libopenblas64_.so", "OPENBLAS_CORETYPE=SkylakeX forces avx512f"),
        ("tflite_runtime/_c.so", "tflite-runtime 2.14.0 uses an instruction of avx512f"),
    ],
)
def test_a_variable_is_blamed_only_for_the_code_that_obeys_it(machine, works, library, title):
    for each in (machine, works.on("Skylake-SP")):
        each.has("numpy==1.26.4", "tflite-runtime==2.14.0")
    machine.set(OPENBLAS_CORETYPE="SkylakeX").dies("SIGILL", library, instruction=AVX512)
    diagnosis = machine.diff(works)
    assert accused(diagnosis) == [("illegal-instruction", "confirmed")]
    assert diagnosis.findings[0].title.startswith(title)


def test_the_command_and_the_probe_are_one_finding(machine, works, snapshot):
    machine.has("torch==2.3.0").dies("SIGILL", "torch/_C.so", importing=True, instruction=AVX512)
    diagnosis = machine.diff(works.on("Skylake-SP").has("torch==2.3.0"))
    assert outline(diagnosis) == [("illegal-instruction", "confirmed")]
    snapshot(diagnosis)


def test_a_probes_sigill_and_its_reason_are_one_finding(machine, works):
    machine.on("Westmere").has("numpy==1.26.4").probe("numpy", **broke("SIGILL", "import"))
    [finding] = machine.never_ran().diff(works.has("numpy==1.26.4")).findings
    assert (finding.code, finding.confidence) == ("illegal-instruction", "confirmed")
    assert "lacks avx2" in " ".join(finding.evidence)


def test_a_feature_that_linux_may_hide_is_not_said_to_be_lacking(machine, works):
    for side, items in ((machine, ["sse2"]), (works, ["sse2", "adx", "rdseed"])):
        side.on("Zen 3", features={"complete": True, "items": items}).has("numpy==1.26.4")
    machine.probe("numpy", **broke("SIGILL", "import"))
    finding = machine.never_ran().diff(works).findings[0]
    assert "The working CPU has adx, which this one lacks." in finding.explanation


def test_a_deliberate_trap_is_not_the_processors_fault(machine, works):
    machine.on("Westmere").dies("SIGILL", "/app/infer", instruction={"trap": True})
    assert not alarms(machine.diff(works))
