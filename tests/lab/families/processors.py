"""Failures that depend on the CPU, on emulated ones."""

from signal import SIGILL, SIGSEGV

from ..cases import Finding, Symptom, case, healthy
from ..noise import LAPTOP, SERVER
from ..rigs.models import onnx_model, openvino_model
from ..rigs.runtimes import network
from ..rigs.systems import HASWELL, NEHALEM, on_aarch64, on_x86
from ..sides import script

NUMPY = "numpy==1.26.4"


def normaliser_on(cpu, machine, *precision):
    job = {"arguments": script("normalise", *precision), "model": openvino_model("mvn")}
    return on_aarch64(cpu, machine, "openvino==2024.1.0", NUMPY, names_model=not precision, **job)


@case(
    Symptom("compiled for <Type: 'float16'>", signal=SIGSEGV),
    Finding(
        "precision-crash",
        says=("crashes at f16", "this CPU selects by default", "runs at f32"),
        remedy=("INFERENCE_PRECISION_HINT.*f32",),
        confidence=("confirmed",),
    ),
    slow=True,
)
def arm_f16():
    return normaliser_on("cortex-a72", LAPTOP), normaliser_on("cortex-a76", SERVER)


@healthy(slow=True)
def arm_f32():
    """The failing side of arm-f16, with the setting that cures it.

    The setting is in the program, where no trial can see it, so the model is not named.
    """
    return normaliser_on("cortex-a76", SERVER, "f32")


@case(
    Symptom("the answer is inf"),
    Finding("outputs-differ", says=("f16", "infinite"), remedy=("INFERENCE_PRECISION_HINT",)),
    slow=True,
)
def arm_overflow():
    requirements = ("openvino==2024.1.0", NUMPY)
    job = {"arguments": script("add_up"), "model": network("large"), "names_model": True}
    return LAPTOP.side(*requirements, **job), on_aarch64("cortex-a76", SERVER, *requirements, **job)


@case(
    Symptom(signal=SIGILL),
    Finding("illegal-instruction", says=(r"onnxruntime 1\.21\.0", "Cortex-A72", "atomics")),
    slow=True,
)
def arm_sigill():
    requirements = ("onnxruntime==1.21.0", NUMPY)
    job = {"arguments": script("run_onnx"), "model": onnx_model("dense")}
    return (
        on_aarch64("cortex-a76", LAPTOP, *requirements, **job),
        on_aarch64("cortex-a72", SERVER, *requirements, **job),
    )


@case(
    Symptom("the answer is off by"),
    Finding("outputs-differ", says=("different numbers", "at f32 too"), confidence=("confirmed",)),
    slow=True,
)
def arm_wrong_answer():
    """Seen under emulation only: it is not confirmed on hardware."""
    requirements = ("openvino==2026.5.1", NUMPY)
    job = {
        "arguments": script("upsample"),
        "model": openvino_model("upsample"),
        "names_model": True,
    }
    return LAPTOP.side(*requirements, **job), on_aarch64("cortex-a76", SERVER, *requirements, **job)


@case(
    Symptom("the answer is 1048544"),
    Finding("int8-saturation", says=("saturate", "VNNI"), remedy=("reduce_range",)),
    slow=True,
)
def int8_saturation():
    return saturating(onnx_model("int8"))


@case(
    Symptom("the answer is 1048544"),
    Finding("int8-saturation", remedy=("x64quantprecision",), confidence=("confirmed",)),
    slow=True,
)
def int8_zero_points():
    """Only a model with zero points can be cured by ONNX Runtime's setting."""
    return saturating(network("int8"))


def saturating(model):
    """The failing side is emulated too, as this machine's own CPU may have VNNI."""
    requirements = ("onnxruntime==1.20.1", NUMPY)
    job = {"arguments": script("saturate"), "model": model, "names_model": True}
    return (
        on_x86(NEHALEM, SERVER.side(*requirements, **job)),
        on_x86(HASWELL, LAPTOP.side(*requirements, **job)),
    )


@case(
    Symptom(signal=SIGILL),
    Finding("illegal-instruction", says=(r"polars 1\.9\.0", "avx")),
    needs_run=True,
    slow=True,
)
def x86_sigill():
    job = {"arguments": ("-c", "import polars; print(polars.Series(range(100)).sum())")}
    return LAPTOP.side("polars==1.9.0", **job), on_x86(NEHALEM, SERVER.side("polars==1.9.0", **job))
