"""Another TBB offered to OpenVINO, which ships its own."""

from dataclasses import replace

from ..cases import Finding, Symptom, case, healthy
from ..noise import LAPTOP, SERVER
from ..rigs.pythons import wheels
from ..sides import script


def openvino_on(machine, **variables):
    requirements = ("openvino==2024.1.0", "numpy==1.26.4")
    return machine.side(*requirements, variables=variables, arguments=script("run_openvino"))


def tbb(version):
    return wheels(SERVER.python, f"tbb=={version}") / "lib/libtbb.so.12"


@case(
    Symptom("undefined symbol"),
    Finding("preloaded-library", says=("LD_PRELOAD", "libtbb"), remedy=("LD_PRELOAD",)),
)
def tbb_preload():
    return openvino_on(LAPTOP), openvino_on(SERVER, LD_PRELOAD=tbb("2021.1.1"))


@case(
    Symptom("undefined symbol"),
    Finding("soname-clash", says=("libtbb", "openvino"), remedy=("import openvino",)),
    slow=True,
    needs_run=True,
)
def tbb_opened_first():
    """No variable shows it: the script itself opens a TBB."""

    def side(machine, version):
        code = "import ctypes, os; ctypes.CDLL(os.environ['POOL']); import openvino"
        return replace(openvino_on(machine, POOL=tbb(version)), arguments=("-c", code))

    return side(LAPTOP, "2021.8.0"), side(SERVER, "2021.1.1")


@healthy()
def tbb_newer_preloaded():
    return openvino_on(SERVER, LD_PRELOAD=tbb("2021.8.0"))


@healthy()
def tbb_on_library_path():
    """OpenVINO's RPATH is searched first."""
    return openvino_on(SERVER, LD_LIBRARY_PATH=tbb("2021.1.1").parent)
