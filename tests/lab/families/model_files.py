"""Models that one side cannot read, or damages."""

from signal import SIGBUS

from ..cases import Finding, Symptom, case
from ..noise import LAPTOP, SERVER
from ..rigs.models import onnx_model, openvino_model, pickled_tree, pointer_to, tflite_model
from ..sides import script

NUMPY = "numpy==1.26.4"


@case(
    Symptom("builtin opcode 'FULLY_CONNECTED' version '12'"),
    Finding(
        "tflite-op-version",
        says=("FULLY_CONNECTED version 12", r"2\.14\.0"),
        remedy=("ai-edge-litert",),
    ),
)
def tflite_op_version():
    job = {"arguments": script("run_tflite"), "model": tflite_model("dense-v12")}
    return (
        SERVER.side("ai-edge-litert==1.4.0", NUMPY, **job),
        LAPTOP.side("tflite-runtime==2.14.0", NUMPY, **job),
    )


@case(
    Symptom("Unsupported model IR version: 10"),
    Finding("onnx-version", says=("IR version 10", r"1\.15\.1"), remedy=(r"onnxruntime>=1\.18",)),
)
def onnx_ir_version():
    job = {"arguments": script("run_onnx"), "model": onnx_model("dense-ir10")}
    return (
        LAPTOP.side("onnxruntime==1.20.1", NUMPY, **job),
        SERVER.side("onnxruntime==1.15.1", NUMPY, **job),
    )


@case(
    Symptom("INVALID_PROTOBUF"),
    Finding("lfs-pointer", says=("Git LFS pointer",), remedy=("git lfs pull",)),
)
def lfs_pointer():
    model, run = onnx_model("dense"), script("run_onnx")
    return (
        LAPTOP.side("onnxruntime==1.20.1", NUMPY, arguments=run, model=model),
        SERVER.side("onnxruntime==1.20.1", NUMPY, arguments=run, model=pointer_to(model)),
    )


@case(
    Symptom("incompatible dtype"),
    Finding("pickle-version", says=(r"1\.2\.2", r"1\.5\.2"), remedy=(r"scikit-learn==1\.2\.2",)),
    slow=True,
)
def sklearn_pickle():
    job = {"arguments": script("predict"), "model": pickled_tree()}
    return (
        SERVER.side("scikit-learn==1.2.2", NUMPY, **job),
        LAPTOP.side("scikit-learn==1.5.2", NUMPY, **job),
    )


@case(Symptom(signal=SIGBUS), slow=True)
def mmap_overwrite():
    """OpenVINO maps the weights from 2023.0 on, and saving truncates the mapped file."""
    job = {"arguments": script("save_over_itself"), "model": openvino_model("dense")}
    return (
        SERVER.side("openvino==2022.3.0", "numpy==1.23.4", **job),
        LAPTOP.side("openvino==2024.1.0", NUMPY, **job),
    )
