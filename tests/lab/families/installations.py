"""Ordinary installations of each kind, on which nothing is wrong."""

from pathlib import Path

from ..cases import healthy
from ..noise import LAPTOP
from ..rigs.cache import RigError
from ..rigs.opencl import pocl_variables
from ..rigs.pythons import conda, reference_python
from ..sides import Side, script


@healthy(slow=True)
def reference():
    modules = "torch openvino onnxruntime ai_edge_litert.interpreter cv2 scipy.linalg sklearn.tree"
    return Side(python=reference_python(), arguments=script("use_everything", *modules.split()))


@healthy(slow=True)
def conda_scipy():
    prefix = conda("python=3.11", "numpy", "scipy")
    return Side(
        python=prefix / "bin/python",
        variables={"CONDA_PREFIX": prefix, "PATH": f"{prefix}/bin:/usr/bin:/bin"},
        arguments=script("use_everything", "scipy.linalg", "scipy.sparse"),
    )


@healthy()
def system_python():
    python = Path("/usr/bin/python3")
    if not python.exists():
        raise RigError(f"This case inspects {python}, which this machine lacks.")
    return Side(python=python, arguments=("-c", "import ctypes, sqlite3, ssl"))


@healthy(slow=True)
def pocl():
    return LAPTOP.side(variables=pocl_variables(), arguments=script("count_opencl_platforms"))
