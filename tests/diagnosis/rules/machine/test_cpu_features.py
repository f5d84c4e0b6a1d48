import pytest

import envprobe
from tests.support.findings import outline
from tests.support.machine import whole
from tests.support.suspects import check_harmless, check_suspect


def test_lacking_features_are_likely_once_a_package_refuses_the_cpu(machine, works, snapshot):
    error = "RuntimeWarning: Missing required CPU features."
    snapshot(check_suspect(machine.on("Westmere"), works, "cpu-features", "lacks avx2", error))


def test_avx2_without_vnni_can_saturate(machine, works):
    check_suspect(
        machine.on("Skylake-SP"), works.on("Cascade Lake"), "cpu-features", "without VNNI"
    )


def test_more_features_are_only_a_difference(machine, works):
    check_harmless(machine.on("Skylake-SP"), works)


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize(
    ("feature", "differs"), [("rdrand", False), ("rdseed", False), ("rtm", False), ("adx", True)]
)
def test_a_feature_that_linux_may_hide_as_faulty_is_not_compared(machine, feature, differs, count):
    good, bad = (
        [machine.on("Zen 3", features={"complete": True, "items": items}).report()] * count
        for items in (["sse2", feature], ["sse2"])
    )
    diagnosis = envprobe.diff(good, bad)
    assert [each.key for each in diagnosis.differences] == ["cpu.features"] * differs
    assert any(feature in each.title for each in diagnosis.findings) == (differs and count > 1)


def test_an_incomplete_list_proves_no_feature_missing(machine, works):
    diagnosis = machine.on("Westmere").facts(cpu={"features": {"complete": False}}).diff(works)
    assert outline(diagnosis) == []
    assert any("cpu-features" in unknown for unknown in diagnosis.unknowns)


@pytest.mark.parametrize("theirs", ["Zen 3", "Cortex-A72"])
def test_half_precision_leads_where_openvino_is_installed(machine, works, theirs):
    machine.on("Cortex-A76").has("openvino==2024.1.0")
    assert "f16" in machine.diff(works.on(theirs).has("openvino==2024.1.0")).findings[0].title


def test_armv8_has_what_armv7_lists(machine, works):
    v7 = {"arch": "armv7l", "process_arch": "armv7l"}
    works.on("Cortex-A72", **v7, features=whole(["fp", "asimd", "vfpv4"]))
    assert outline(machine.on("Cortex-A72", features=whole(["fp", "asimd"])).diff(works)) == []
    machine.on("Cortex-A72", **v7, features=whole(["fp", "asimd"]))
    assert "vfpv4" in machine.diff(works).findings[0].title
