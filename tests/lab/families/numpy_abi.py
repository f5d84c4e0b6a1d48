"""Extensions built for NumPy 1 that meet NumPy 2."""

from signal import SIGSEGV

from ..cases import Finding, Symptom, case
from ..noise import LAPTOP, SERVER
from ..rigs.models import onnx_model, tflite_model
from ..rigs.pythons import installation, wheels
from ..sides import script

NUMPY_1 = "numpy==1.26.4"
NUMPY_2 = "numpy==2.2.6"
OLD_ONNXRUNTIME = "onnxruntime==1.15.1"


@case(
    Symptom("_ARRAY_API not found"),
    Finding("numpy-abi", says=("tflite.runtime", r"2\.2\.6"), remedy=("numpy",)),
)
def tflite_numpy2():
    job = {"arguments": script("run_tflite"), "model": tflite_model("dense")}
    return (
        LAPTOP.side("tflite-runtime==2.14.0", NUMPY_1, **job),
        SERVER.side("tflite-runtime==2.14.0", NUMPY_2, **job),
    )


@case(
    Symptom("the data is garbage", status=0),
    Finding("numpy-abi", says=("openvino", r"2\.2\.6"), remedy=("numpy",)),
)
def silent_numpy2():
    job = {"arguments": script("tensor_round_trip")}
    return (
        SERVER.side("openvino==2023.3.0", NUMPY_1, **job),
        LAPTOP.side("openvino==2023.3.0", NUMPY_2, **job),
    )


@case(
    Symptom(signal=SIGSEGV),
    Finding("numpy-abi", says=("onnxruntime", r"2\.2\.6", "PYTHONPATH"), remedy=("PYTHONPATH",)),
)
def pythonpath_numpy():
    job = {"arguments": script("run_onnx"), "model": onnx_model("dense")}
    stray = {"PYTHONPATH": wheels(SERVER.python, NUMPY_2)}
    return (
        LAPTOP.side(OLD_ONNXRUNTIME, NUMPY_1, **job),
        SERVER.side(OLD_ONNXRUNTIME, NUMPY_1, variables=stray, **job),
    )


@case(
    Symptom(signal=SIGSEGV),
    Finding("numpy-abi", says=("onnxruntime", r"2\.2\.6", "user.site"), remedy=("user",)),
)
def user_site_numpy():
    job = {"arguments": script("run_onnx"), "model": onnx_model("dense")}
    python = installation(SERVER.python, [OLD_ONNXRUNTIME, NUMPY_1, *SERVER.packages])
    home = wheels(SERVER.python, NUMPY_2, into=f".local/lib/python{SERVER.python}/site-packages")
    return (
        LAPTOP.side(OLD_ONNXRUNTIME, NUMPY_1, **job),
        SERVER.around(python, variables={"HOME": home}, **job),
    )
