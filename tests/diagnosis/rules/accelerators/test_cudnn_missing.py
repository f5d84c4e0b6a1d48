from tests.support.accelerators import (
    USUAL,
    findings,
    geforce,
    torch,
)
from tests.support.findings import outline
from tests.support.gpus import compiled
from tests.support.gpus.disk import A100, alarms, verdicts
from tests.support.machine import SITE, whole

BUNDLED = "libcudnn-0a1b2c3d.so.9.1.0"
ERROR = (
    "Unable to load any of {libcudnn_ops.so.9.1.0, libcudnn_ops.so.9.1, libcudnn_ops.so.9, "
    "libcudnn_ops.so}\nInvalid handle. Cannot load symbol cudnnCreateTensorDescriptor"
)
IN_WHEEL = {"major": 9, "folder": f"{SITE}/nvidia/cudnn/lib", "on_path": False}


def ctranslate2(machine, *copies):
    code = {"distribution": "ctranslate2", "cudnn_major": 9, "cudnn_bundled": True}
    del geforce(machine, code=code).pins["torch"]
    machine.imported.clear()
    return machine.has("ctranslate2==4.5.0").facts(accelerators={"cudnn": whole(copies)})


def test_the_wheels_folder_is_not_on_the_path(machine, snapshot):
    ctranslate2(machine, IN_WHEEL).has("faster-whisper==1.1.0", requires=["ctranslate2"])
    assert outline(machine.check()) == [("cudnn-missing", "likely")]
    snapshot(machine.check())
    assert outline(machine.has("torch==2.6.0").check()) == [("cudnn-missing", "possible")]


def test_a_package_that_stays_on_the_cpu_needs_the_error(machine):
    assert findings(ctranslate2(machine)) == []
    [first] = findings(machine.dies("SIGABRT", "ctranslate2/_ext.so", output=ERROR))
    assert verdicts([first]) == [("cudnn-missing", "confirmed")]
    assert "nvidia-cudnn-cu12==9.*" in first.remedy


def test_a_run_that_ends_well_raises_no_alarm(machine):
    ctranslate2(machine).has("faster-whisper==1.1.0", requires=["ctranslate2"]).succeeds()
    assert not alarms(findings(machine))


def test_the_loaders_path_is_read_from_real_files(new_machine):
    box = new_machine().nvidia(A100).wheel("ctranslate2", "4.5.0", *USUAL, links=(BUNDLED,))
    box.install("faster-whisper", "1.1.0")
    box.install("ctranslate2-libs", "1", {f"c.libs/{BUNDLED}": compiled.library(soname=BUNDLED)})
    assert "is not installed" in findings(box)[0].title
    [first] = findings(box.cudnn(9))
    assert first.code == "cudnn-missing" and "nvidia/cudnn/lib" in first.remedy
    assert findings(box.cudnn(9, on_path=True)) == []


def test_a_build_that_finds_cudnn_by_itself_is_no_fault(new_machine):
    assert findings(torch(new_machine().nvidia(A100).cudnn(9), links=("libcudnn.so.9",))) == []
