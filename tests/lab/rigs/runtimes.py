"""Each runtime that can be had without special hardware, on a side of its own."""

from pathlib import Path

from ..sides import Side
from .cache import cached, execute
from .debian import unpacked
from .pythons import base_python, reference_python, venv
from .systems import system_libraries

NUMPY_1 = "numpy==1.26.4"
TENSORRT_PARTS = ("tensorrt-cu12-bindings==10.3.0", "tensorrt-cu12-libs==10.3.0", NUMPY_1)


def having(version, *requirements):
    return lambda: Side(python=venv(version, list(requirements)))


def reference():
    return Side(python=reference_python())


def armnn(backends=("libarmnn-cpuref-backend22",)):
    """Debian's PyArmNN with its reference backend, found as if it were installed."""
    packages = ("python3-pyarmnn", "libarmnn22", "libarmnntfliteparser22", "libflatbuffers2")
    root = unpacked(*packages, *backends, dependencies=False)
    return Side(
        python=venv(Path("/usr/bin/python3.11"), [NUMPY_1]),
        variables={"PYTHONPATH": root / "usr/lib/python3/dist-packages"},
        # It looks for backends only in the system's own folder.
        wrapper=system_libraries(adding=root),
    )


def python_3_6():
    """uv no longer installs for it, so the wheels are unpacked by another Python's pip."""
    requirements = ["numpy==1.19.5", "onnxruntime==1.10.0"]
    base = base_python("3.6")

    def build(folder):
        execute(base, "-m", "venv", "--without-pip", folder)
        site = folder / "lib/python3.6/site-packages"
        options = ["--quiet", "--python-version=3.6", "--only-binary=:all:", "--no-deps"]
        execute(base_python("3.11"), "-m", "pip", "install", "-t", site, *options, *requirements)

    return Side(python=cached("venv", [base, requirements], build) / "bin/python")


SIDES = {
    "openvino-2021": having("3.8", "openvino==2021.4.2"),
    "openvino-2022": having("3.10", "openvino==2022.3.0", "numpy==1.23.4"),
    "older": having(
        "3.10", "openvino==2024.1.0", "onnxruntime==1.15.1", "tflite-runtime==2.14.0", NUMPY_1
    ),
    "python-3.6": python_3_6,
    "reference": reference,
    "tensorflow": having("3.11", "tensorflow-cpu==2.21.0"),
    "jax": having("3.11", "jax==0.4.38"),
    "armnn": armnn,
    "onnxruntime-openvino": having("3.11", "onnxruntime-openvino==1.20.0", NUMPY_1),
    "tensorrt": having("3.11", "tensorrt-cu12==10.3.0", *TENSORRT_PARTS),
}
