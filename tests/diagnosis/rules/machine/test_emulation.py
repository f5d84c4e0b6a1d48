from tests.support.findings import outline
from tests.support.suspects import check_suspect
from tests.support.timings import took


def test_a_translator_is_likely_once_a_package_refuses_the_cpu(machine, works, snapshot):
    cpu = {"emulation": "Rosetta", "arch": "aarch64"}
    error = "RuntimeWarning: Missing required CPU features."
    snapshot(check_suspect(machine, works, "emulation", "Rosetta", error, cpu=cpu))


def test_a_mac_calls_its_architecture_arm64(machine):
    machine.under(system="Darwin").on("Zen 3", emulation="Rosetta", arch="aarch64")
    [finding] = machine.check().findings
    assert finding.title.endswith("on arm64") and "built for arm64" in finding.remedy


def test_a_real_processor_is_silent(machine):
    assert outline(machine.check()) == []


def test_it_is_likely_in_a_run_that_computed_far_longer(machine, works):
    took(machine.on("Zen 3", emulation="QEMU"), 30)
    assert outline(machine.diff(took(works, 3))) == [("emulation", "likely")]
    assert machine.diff(works.on("Zen 3", emulation="QEMU")).verdict == "suspects"
