"""Failures of the program or its data, on machines that differ in nearly everything."""

from signal import SIGSEGV

from ..cases import Symptom, innocent
from ..noise import LAPTOP, SERVER
from ..rigs.models import onnx_model
from ..sides import script


def blunder(mistake, *bystanders):
    model = onnx_model("dense")
    return (
        LAPTOP.side(
            "onnxruntime==1.17.3",
            "numpy==1.26.4",
            *bystanders,
            arguments=script("blunder"),
            model=model,
        ),
        SERVER.side(
            "onnxruntime==1.20.1",
            "numpy==2.2.6",
            *bystanders,
            arguments=script("blunder", mistake),
            model=model,
        ),
    )


@innocent(Symptom("KeyError: 0"))
def missing_label():
    return blunder("key")


@innocent(Symptom("JSONDecodeError"))
def bad_settings():
    return blunder("json")


@innocent(Symptom("NO_SUCHFILE"))
def mistyped_path():
    return blunder("path")


@innocent(Symptom("has no attribute 'argmaxx'"))
def mistyped_name():
    return blunder("name")


@innocent(Symptom("INVALID_ARGUMENT"))
def wrong_shape():
    return blunder("shape")


@innocent(Symptom("Unable to allocate"))
def absurd_size():
    return blunder("size")


@innocent(Symptom(signal=SIGSEGV))
def null_pointer():
    return blunder("pointer")


@innocent(Symptom(signal=SIGSEGV))
def wild_strides():
    """The crash is inside NumPy, whose version differs."""
    return blunder("stride")


@innocent(Symptom("KeyError: 0"))
def broken_bystander():
    """tflite-runtime is broken by NumPy 2 on the failing side only, and is never imported."""
    return blunder("key", "tflite-runtime==2.14.0")
