"""envprobe in a Windows Python under wine, on real Windows wheels."""

import json
import re
import shutil

import pytest

from envprobe.binaries.pe import Pe

from . import product
from .rigs.cache import LAB, execute
from .rigs.debian import LIBRARIES, unpacked
from .rigs.pythons import venv
from .rigs.wine import (
    ENVPROBE,
    MACHINE,
    PROJECT_PYTHON,
    SITE,
    USER,
    foreign_conda,
    on_windows,
    windows_venv,
)
from .sides import Side

pytestmark = [pytest.mark.lab, pytest.mark.slow]

PACKAGES = ("numpy==2.4.6", "onnxruntime==1.32.0", "openvino==2026.5.1")
PYTHON = f"'{PROJECT_PYTHON}'"
RUN = f"{ENVPROBE} run -o"


def session(folder, script, **places):
    """Each line of the script may fail. Returns all that was printed."""
    done = on_windows(folder, f"set +e\n{script}", windows_venv(*PACKAGES), **places)
    return done.stdout + done.stderr


def read(path, said):
    assert path.exists(), said[-4000:]
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def works(tmp_path_factory):
    folder = tmp_path_factory.mktemp("works")
    said = session(folder, f"{ENVPROBE} collect --python 'C:\\users\\{USER}\\env' > works.json")
    assert (folder / "works.json").stat().st_size, said
    return folder / "works.json"


def test_a_healthy_machine(works):
    report = json.loads(works.read_text())
    sections = ("cpu", "os", "python", "packages", "libraries", "accelerators", "runtimes")
    assert {name: report[name]["gaps"] for name in sections if report[name]["gaps"]} == {}
    assert [each["outcome"] for each in report["runtimes"]["runtimes"]["items"]] == ["ok"] * 3
    assert (report["os"]["system"], report["python"]["abi"]) == ("Windows", "cp311")
    assert report["os"]["vc_runtime"].startswith("14.") and report["cpu"]["features"]["complete"]
    assert not re.search(f"(?i){USER}|{MACHINE}", works.read_text())
    findings = product.diagnose("check", works)["findings"]
    assert not findings, product.headlines(findings)


def test_what_was_predicted_is_what_was_loaded(works):
    report = json.loads(works.read_text())
    libraries = report["libraries"]
    paths = [each["path"].lower() for each in libraries["files"]["items"]]
    loaded = {
        p.lower() for r in report["runtimes"]["runtimes"]["items"] for p in r["libraries"]["items"]
    }
    observed = [root for root in libraries["roots"]["items"] if root.get("observed")]
    links = [libraries["links"]["items"][at] for root in observed for at in root["links"]]
    predicted = {paths[link["file"]] for link in links}
    print(f"{len(predicted)} files under {len(observed)} roots")
    assert len(predicted) > 15 and predicted <= loaded, predicted - loaded


def test_against_linux_only_the_system_is_a_suspect(works, tmp_path):
    linux = Side(python=venv("3.11", PACKAGES)).at(tmp_path)
    report = product.collect(linux, tmp_path / "linux.json")
    for pair in ((report, works), (works, report)):
        diagnosis = product.diagnose("diff", *pair)
        assert [each["code"] for each in diagnosis["findings"]] == ["operating-system"]
        keys = [each["key"] for each in diagnosis["differences"]]
        assert "libraries:components.TBB" in keys
        assert not [key for key in keys if re.search("wheels|/(wheel|build|compiler)", key)]


def test_dll_load_failed_for_a_dll_that_is_only_on_path(works, tmp_path):
    shutil.copy(works, tmp_path)
    script = f"""
        mkdir $C/tools; mv $C/{SITE}/openvino/libs/tbb12.dll $C/tools
        record=$(echo $C/{SITE}/openvino-2*/RECORD)
        while read -r row; do case $row in *tbb12.dll*) ;; *) echo "$row" ;; esac
        done < $record > kept
        mv kept $record
        export WINEPATH='C:\\tools'
        {RUN} fails.json -- {PYTHON} -c 'import openvino'
        {ENVPROBE} diff works.json fails.json --format json > diagnosis.json
    """
    said = session(tmp_path, script)
    error = read(tmp_path / "fails.json", said)["run"]["exceptions"][-1]["message"]
    assert error.startswith("DLL load failed") and "tbb" not in error
    first, *others = read(tmp_path / "diagnosis.json", said)["findings"]
    assert (first["code"], first["confidence"]) == ("library-missing", "confirmed")
    assert "tbb12.dll" in first["title"] and "openvino.dll" in first["explanation"]
    assert "os.add_dll_directory('C:/tools')" in first["remedy"]
    assert not product.alarms({"findings": others})


def test_an_old_visual_cpp_runtime_beside_python(works, tmp_path):
    script = f"""
        cp $C/old/msvcp140*.dll $C/Python311
        {RUN} fails.json -- {PYTHON} -c 'import onnxruntime'
    """
    old = foreign_conda("win-64", "vc14_runtime=14.29.30139", dependencies=False)
    said = session(tmp_path, script, old=old)
    assert read(tmp_path / "fails.json", said)["run"]["outcome"] == "failed"
    diagnosis = product.diagnose("diff", works, tmp_path / "fails.json")
    first = product.alarms(diagnosis)[0]
    assert first["code"] == "vc-runtime" and "14.29" in first["title"], product.headlines([first])


def test_how_commands_end(tmp_path):
    shutil.copy(LAB / "workloads/end_on_windows.py", tmp_path / "end.py")
    quick = f"{ENVPROBE} run --no-probe"
    script = f"""
        for how in access_violation illegal_instruction complain; do
            {quick} -o $how.json -- 'C:\\Python311\\python' end.py $how
        done
        {quick} -o hang.json --timeout 5 -- 'C:\\Python311\\python' end.py hang; echo status $?
        mkdir app; cp $C/Python311/Library/bin/openssl.exe app
        {quick} -o program.json -- 'app\\openssl.exe' version
        PYTHONIOENCODING=cp437 {ENVPROBE} show complain.json > shown.txt; echo shown $?
    """
    said = session(tmp_path, script)

    def run(name):
        return read(tmp_path / f"{name}.json", said)["run"]

    crash = run("access_violation")["crash"]
    assert crash["code"] == "0xC0000005 (STATUS_ACCESS_VIOLATION)"
    assert crash["python_frames"][-1]["function"] == "access_violation"
    assert run("illegal_instruction")["signal"] == "SIGILL"
    assert run("illegal_instruction")["exit_code"] == 0xC000001D
    message = "no caf\u00e9 or \u6a21\u578b in ~\\project on <host>"
    assert run("complain")["exceptions"][-1]["message"] == message
    assert "shown 0" in said and "caf\u00e9" in (tmp_path / "shown.txt").read_text("cp437")
    assert run("hang")["outcome"] == "timeout" and "status 124" in said
    assert run("program")["exit_code"] == 0xC0000135
    first = product.diagnose("check", tmp_path / "program.json")["findings"][0]
    assert (first["code"], first["confidence"]) == ("library-missing", "confirmed")
    assert re.match(r"openssl.exe needs lib(ssl|crypto)-3-x64.dll", first["title"])


def test_the_launcher_is_asked_and_the_stores_stub_is_passed_over(tmp_path):
    """Both are stand-ins: neither comes with wine or with conda's Python."""
    script = f"""
        mkdir $C/WindowsApps $C/launcher
        cp $C/windows/system32/hostname.exe $C/WindowsApps/python.exe
        printf '%s\\r\\n' '@{PROJECT_PYTHON} %*' > $C/launcher/py.bat
        export WINEPATH='C:\\WindowsApps;C:\\launcher'
        {ENVPROBE} collect --no-probe -o chosen.json
        {ENVPROBE} collect --python python
    """
    said = session(tmp_path, script)
    python = read(tmp_path / "chosen.json", said)["python"]
    assert python["executable"] == "~/env/Scripts/python.exe"
    assert "py launcher" in python["chosen_because"] and "Microsoft Store" in said


def test_reading_agrees_with_llvm_readobj():
    root = unpacked("llvm-14", "libllvm14", dependencies=False)
    paths = [p for p in windows_venv(*PACKAGES).rglob("*") if p.suffix in (".dll", ".pyd", ".exe")]
    assert len(paths) > 40
    for path in paths:
        text = execute(
            *(root / "usr/lib/llvm-14/bin/llvm-readobj", "--coff-imports", path),
            variables={"LD_LIBRARY_PATH": str(root / LIBRARIES)},
        )
        theirs = [
            (name, tuple(s or f"#{n}" for s, n in re.findall(r"Symbol: (\S*) \((\d+)\)", body)))
            for name, body in re.findall(r"^Import \{\n  Name: (\S+)(.*?)^\}", text, re.M | re.S)
        ]
        image = Pe(path.read_bytes())
        assert image.imports() == theirs, path
