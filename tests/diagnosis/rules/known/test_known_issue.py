import pytest

import envprobe
from envprobe.diagnosis.context import Context
from envprobe.diagnosis.rule import Mechanism
from envprobe.diagnosis.rules.known import known_issue
from envprobe.diagnosis.rules.known.issues import issues
from envprobe.messages.entries import entries
from envprobe.messages.scan import scan
from tests.support.findings import findings_of
from tests.support.machine import Machine, broke, whole

ISSUES = {issue.id: issue for issue in issues()}
SIGILL = "SIGILL"
ARM = {"arch": ("aarch64", "x86_64")}
WINDOWS = {"system": ("Windows", "Linux")}

# For each entry: an error that it causes, and for each of its conditions the value that meets it,
# then values that miss it. Names that are not fields in `declare` are packages; None is absent.
MACHINES = {
    "onnxruntime-1.21.0-armv8.0": (
        SIGILL,
        {"onnxruntime": ("1.21.0", "1.20.1", "1.21.1"), "features": ("fp", "fp asimdhp"), **ARM},
    ),
    "onnxruntime-sme-without-sme2": (
        SIGILL,
        {
            "onnxruntime": ("1.23.0", "1.22.1", "1.24.4"),
            "features": ("sme", "sme sme2", "fp"),
            **ARM,
        },
    ),
    "onnxruntime-1.27.0-sme-convolution": (
        "wrong answer: output y differs",
        {"onnxruntime": ("1.27.0", "1.26.0", "1.28.0"), "features": ("sme sme2", "fp"), **ARM},
    ),
    "onnxruntime-armv7-alignment": (
        "SIGBUS",
        {"arch": ("armv7l", "aarch64"), "onnxruntime": ("1.23.2", None)},
    ),
    "onnxruntime-old-msvcp140": (
        "DLL load failed while importing onnxruntime_pybind11_state: A dynamic link library (DLL) "
        "initialization routine failed.",
        {"onnxruntime": ("1.19.0", "1.17.3"), **WINDOWS},
    ),
    "numpy-1.19.5-aarch64": (
        SIGILL,
        {
            "numpy": ("1.19.5", "1.19.4", "1.20.0"),
            **ARM,
            "system": ("Linux", "Darwin"),
            "kernel": ("4.9.253-tegra", "5.10.120-tegra"),
            "OPENBLAS_CORETYPE": (None, "ARMV8"),
        },
    ),
    "tensorflow-2.4.0-avx2": (
        SIGILL,
        {
            "tensorflow": ("2.4.0", "2.3.1", "2.4.1"),
            "arch": ("x86_64", "aarch64"),
            "features": ("avx", "avx avx2", "sse4_2"),
            "system": ("Linux", "Windows"),
        },
    ),
    "torch-2.4.0-windows-libomp": (
        '[WinError 126] Error loading "torch\\lib\\fbgemm.dll" or one of its dependencies.',
        {"torch": ("2.4.0+cpu", "2.4.1"), **WINDOWS},
    ),
    "openvino-2024.1-arm-f16": (
        "SIGSEGV",
        {"openvino": ("2024.1.0", "2024.0.0", "2024.2.0"), "features": ("asimdhp", "fp"), **ARM},
    ),
    "openvino-2026-armv8.0": (
        SIGILL,
        {"openvino": ("2026.0.0", "2025.4.1", "2026.2.0"), "features": ("fp", "asimdhp"), **ARM},
    ),
    "intel-npu-driver-compiler": (
        "pfnCreate2 result: ZE_RESULT_ERROR_UNKNOWN\nCompilation failed",
        {"npu": ({"vendor": "Intel"}, {"vendor": "AMD"}, None), "openvino": ("2025.1.0", None)},
    ),
    "intel-compute-runtime-kernel-6.8": (
        "CL_PLATFORM_NOT_FOUND_KHR",
        {
            "gpu": ({"kernel_driver": "i915"}, {"kernel_driver": "amdgpu"}),
            "kernel": ("6.8.0-31-generic", "6.5.0", "6.11.0"),
            "opencl": ([], [{"name": "Intel(R) UHD Graphics 770"}]),
            "icds": (["intel.icd", "nvidia.icd"], ["nvidia.icd"], ["intel64.icd"], []),
            "access": ("ok", "denied"),
            "openvino": ("2024.4.0", None),
        },
    ),
    "hailo-page-size": (
        "max_desc_page_size given 16384 is bigger than hw max desc page size 4096",
        {"npu": ({"vendor": "Hailo"}, None), "page_size": (16384, 4096)},
    ),
    "edgetpu-runtime-pairing": (
        "Node number 1 (EdgeTpuDelegateForCustomOp) failed to prepare",
        {"npu": ({"model": "Coral Edge TPU"}, None), "tflite-runtime": ("2.14.0", None)},
    ),
    "android-opencl-undeclared": (
        "Can not open OpenCL library on this device",
        {"id": ("android", "debian"), "version": ("12", "11")},
    ),
    "nnapi-dimensity-7300": ("SIGABRT in libneuralnetworks.so", {"soc": ("MT6878", "MT6989")}),
    "tflite-gpu-pixel-attention": (
        "SIGSEGV in libGLES_mali.so",
        {"gpu": ({"model": "Mali-G715"}, {"model": "Mali-G71"}), "id": ("android", "debian")},
    ),
    "ncnn-fp16-overflow": (
        "the output is NaN",
        {"ncnn": ("1.0.20240410", None), "features": ("asimdhp", "fp")},
    ),
    "onnxruntime-system32": (
        "The given version [16] is not supported, only version 1 to 10 is supported",
        WINDOWS,
    ),
    "wsl-unversioned-libcuda": (
        "RuntimeError: Failed to dlopen libcuda.so",
        {
            "kernel": ("5.15.167.4-microsoft-standard-WSL2", "5.15.0-91-generic"),
            "gpu": ({"vendor": "NVIDIA"}, {"vendor": "AMD"}),
        },
    ),
    "macos-several-openmps": (
        "SIGSEGV in __kmp_suspend_64",
        {"system": ("Darwin", "Linux"), "torch": ("2.2.1", None), "lightgbm": ("4.5.0", None)},
    ),
}


def declare(facts):
    """A machine of which only these facts are known."""
    left, machine = dict(facts), Machine(None).never_ran()

    def take(*names):
        return {name: left.pop(name) for name in names if name in left}

    machine.cpu = take("arch", "soc") | {"process_arch": None}
    if "features" in left:
        machine.cpu["features"] = whole(left.pop("features").split())
    devices = [{"kind": kind, **fields} for kind, fields in take("gpu", "npu").items() if fields]
    if access := left.pop("access", None):
        devices = [
            each | {"nodes": [{"path": "/dev/dri/renderD128", "access": access}]}
            for each in devices
        ]
    machine.set(**{name: value for name, value in take("OPENBLAS_CORETYPE").items() if value})
    icds = left.pop("icds", None)
    drivers = [
        {"api": api, "outcome": "ok", "devices": whole(offered), "manifests": icds}
        for api, offered in take("opencl").items()
    ]
    machine.accelerators = {"devices": whole(devices), "drivers": drivers}
    machine.os = take("system", "kernel", "id", "version", "page_size")
    for name, version in left.items():
        if version:
            machine.has(f"{name}=={version}").probe(name.replace("-", "_"), outcome="not probed")
    return machine


def meeting(name):
    return {fact: values[0] for fact, values in MACHINES[name][1].items()}


def result(name, facts):
    results = known_issue.find(Context(declare(facts).report()), None)
    return next((r for r in results if isinstance(r, Mechanism) and r.subject == name), None)


def confidences(name, machine, **options):
    found = findings_of(envprobe.check(machine.report(), **options))
    return [each.confidence for each in found if each.title == ISSUES[name].title]


@pytest.mark.parametrize("name", ISSUES)
def test_it_applies_only_where_every_condition_is_met(name):
    conditions = MACHINES[name][1]
    assert len(conditions) == len(ISSUES[name].when)
    assert result(name, meeting(name))
    for fact, (_, *misses) in conditions.items():
        for miss in misses:
            assert not result(name, meeting(name) | {fact: miss}), (fact, miss)
        without = {k: v for k, v in meeting(name).items() if k != fact}
        assert meeting(name)[fact] is None or not result(name, without), fact


@pytest.mark.parametrize("name", ISSUES)
def test_it_expects_its_error_and_no_other(name):
    expects = result(name, meeting(name)).expects
    assert {each.kind for each in expects} <= {entry.kind for entry in entries()}
    assert any(expect(message) for expect in expects for message in scan(MACHINES[name][0]))
    unrelated = "ValueError: cannot reshape array\nModuleNotFoundError: No module named 'banana'"
    assert not any(expect(message) for expect in expects for message in scan(unrelated))


@pytest.mark.parametrize("name", ISSUES)
def test_without_a_failure_only_a_cpu_that_cannot_run_the_code_is_an_alarm(name):
    issue, machine = ISSUES[name], declare(meeting(name))
    alone = "likely" if issue.basis == "predicted" else "possible"
    assert confidences(name, machine) == ([] if issue.only_if_seen else [alone])
    assert confidences(name, machine, known_issues=False) == []
    if issue.basis == "predicted":
        assert issue.effect == "stops-import" and any(each.lacks for each in issue.when)


@pytest.mark.parametrize("name", [name for name in ISSUES if ISSUES[name].basis == "predicted"])
def test_a_build_of_that_version_which_runs_is_no_alarm(name):
    machine = declare(meeting(name)).probe(ISSUES[name].package, outcome="ok")
    assert confidences(name, machine) == ["possible"]


def test_only_a_faulty_release_or_driver_is_reported_without_its_error():
    """Any other entry describes hardware or software that many healthy machines have."""
    for issue in (each for each in issues() if not each.only_if_seen):
        names_packages = [each for each in issue.when if each.facts[0].startswith("packages.")]
        saw_the_failure = any(each.facts[0].endswith(".state") for each in issue.when)
        assert any(each.before or saw_the_failure for each in names_packages), issue.id


@pytest.mark.parametrize("package", ["torch==2.6.0", "numpy==2.2.6", "openvino==2024.4.0"])
def test_a_pc_with_linux_6_8_and_no_intel_opencl_driver_has_no_finding(machine, package):
    intel = {"vendor": "Intel", "kernel_driver": "i915", "integrated": True}
    intel["nodes"] = [{"path": "/dev/dri/renderD128", "access": "ok"}]
    opencl = {"api": "opencl", "outcome": "ok", "devices": whole([]), "manifests": ["nvidia.icd"]}
    machine.has(package).under(kernel="6.8.0-45-generic").never_ran()
    machine.facts(accelerators={"devices": whole([intel]), "drivers": [opencl]})
    assert findings_of(machine.check()) == []


def test_a_common_state_is_reported_once_its_error_is_seen(snapshot):
    name = "onnxruntime-armv7-alignment"
    machine = declare(meeting(name)).probe("onnxruntime", **broke("SIGBUS"))
    assert confidences(name, machine) == ["likely"]
    snapshot(machine.check())


@pytest.mark.parametrize("known", [True, False])
def test_its_remedy_is_added_to_the_rule_that_explains_the_failure(known):
    machine = declare(meeting("onnxruntime-armv7-alignment")).dies("SIGBUS", "onnxruntime/core.so")
    machine.facts(run={"crash": {"code": "BUS_ADRALN"}})
    [finding] = envprobe.check(machine.report(), known_issues=known).findings
    assert finding.code == "misaligned-access"
    assert ("ORT_DISABLE_ALL" in finding.remedy) == known


def test_entries_are_distinct_short_and_sourced():
    assert len(ISSUES) == len(issues())
    for issue in issues():
        assert issue.source.startswith("https://")
        steps = (text for remedy in issue.remedies for step in remedy for text in step.values())
        assert len(issue.title + issue.explanation + issue.source + ", or ".join(steps)) <= 800
