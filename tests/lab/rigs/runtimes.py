"""Each runtime that can be had without special hardware, on a side of its own."""

from pathlib import Path

from ..sides import Side
from .cache import cached, execute
from .debian import unpacked
from .models import generate
from .pythons import base_python, reference_python, venv
from .systems import system_libraries

NUMPY_1 = "numpy==1.26.4"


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


def tensorrt(flavour, *parts):
    """Real bindings under the name `tensorrt`.

    NVIDIA's own front package, and the full libraries, install only from NVIDIA's index.
    """
    bindings = f"{flavour.replace('-', '_')}_bindings"
    source = f"from {bindings} import *\nfrom {bindings} import __version__\n"
    front = cached("folder", source, lambda folder: (folder / "tensorrt.py").write_text(source))
    wheels = [f"{flavour}-cu12-{part}==11.4.0.106" for part in parts]
    python = venv("3.11", ["--no-deps", "--only-binary=:all:", *wheels])
    return Side(python=python, variables={"PYTHONPATH": front})


def network(kind):
    return generate("make_network", ["onnx==1.17.0", NUMPY_1], kind, "model.onnx")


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
    "tensorrt-lean": lambda: tensorrt("tensorrt-lean", "bindings", "libs"),
}
