"""Two copies of one component in a process."""

from signal import SIGABRT

from ..cases import Finding, Symptom, case, healthy
from ..noise import LAPTOP, SERVER
from ..rigs.compiled import armnn_program, extension_wheel
from ..rigs.debian import LIBRARIES, unpacked
from ..rigs.models import onnx_model, tflite_model
from ..rigs.pythons import conda, wheels
from ..sides import Side, script


def classifier_on(machine, flatbuffers, optimisation):
    return Side(
        binary=armnn_program(flatbuffers, optimisation),
        arguments=("model.tflite",),
        model=tflite_model("dense"),
        variables=machine.variables,
    )


@case(
    Symptom("doesn't conform", signal=SIGABRT),
    Finding("symbol-override", says=("FlatBuffers", r"1\.12", "armnn|Arm NN")),
    slow=True,
)
def armnn_flatbuffers():
    """Both programs override the parser's Verifier, the working one with the same version."""
    return classifier_on(LAPTOP, "2.0.8", "-O0"), classifier_on(SERVER, "1.12.0", "-O0")


@healthy(slow=True)
def armnn_inlined():
    """The versions differ, but the optimiser leaves nothing to override."""
    return classifier_on(SERVER, "1.12.0", "-O2")


@case(
    Symptom("undefined symbol"),
    Finding("soname-clash", says=(r"libopenvino\.so\.2440", "onnxruntime.openvino")),
    slow=True,
)
def two_openvinos():
    shared = ("onnxruntime-openvino==1.20.0", "numpy==1.26.4")
    job = {"arguments": script("session_then_openvino"), "model": onnx_model("dense")}
    return (
        LAPTOP.side("openvino==2024.5.0", *shared, **job),
        SERVER.side("openvino==2024.4.0", *shared, **job),
    )


@case(
    Symptom("OMP: Error #15", signal=SIGABRT),
    # Two packages may never meet in one process, so without the workload this is only possible.
    Finding(
        "openmp-conflict",
        says=("libiomp5", r"libomp\b"),
        confidence=("confirmed", "likely", "possible"),
    ),
    slow=True,
)
def two_openmps():
    """GNU's runtime beside Intel's is harmless; LLVM's is not."""
    intel = wheels(SERVER.python, "--no-deps", "intel-openmp==2023.2.0") / "lib/libiomp5.so"
    gnu = unpacked("libgomp1", dependencies=False) / LIBRARIES / "libgomp.so.1"
    llvm = conda("llvm-openmp=14", dependencies=False) / "lib/libomp.so"

    def side(machine, second):
        return machine.side(
            extension_wheel("solver", intel, on_import="omp_get_max_threads"),
            extension_wheel("clusters", second, on_import="omp_get_max_threads"),
            arguments=("-c", "import solver, clusters"),
        )

    return side(LAPTOP, gnu), side(SERVER, llvm)
