"""What a list of package versions hides, and untidiness that does no harm."""

from ..cases import Finding, Symptom, case, healthy
from ..noise import LAPTOP, SERVER
from ..rigs.models import onnx_model
from ..rigs.pythons import venv
from ..sides import script

EVERYDAY_WORK = script("use_everything", "cv2", "jinja2", "onnxruntime", "openvino", "requests")


@case(
    Symptom("fell back to ['CPUExecutionProvider']"),
    Finding("file-conflict", says=("onnxruntime.openvino",), remedy=("install",)),
)
def ort_clobber():
    plain, openvino = "onnxruntime==1.20.1", "onnxruntime-openvino==1.20.0"
    job = {
        "arguments": script("run_onnx", "OpenVINOExecutionProvider"),
        "model": onnx_model("dense"),
    }
    return (
        LAPTOP.side(plain, "numpy==1.26.4", then=[[openvino]], **job),
        SERVER.side(openvino, "numpy==1.26.4", then=[[plain]], **job),
    )


@healthy()
def tidy():
    requirements = """
        numpy==2.2.6 openvino==2025.3.0 onnxruntime==1.20.1 opencv-python-headless==4.12.0.88
        certifi==2024.8.30 charset-normalizer==3.4.0 filelock==3.16.1 flatbuffers==24.3.25
        jinja2==3.1.4 markupsafe==3.0.2 packaging==24.2 protobuf==5.28.3
        python-dateutil==2.9.0.post0 requests==2.32.3 urllib3==2.2.3
    """
    return LAPTOP.side(*requirements.split(), arguments=EVERYDAY_WORK)


@healthy()
def untidy():
    """Two OpenCV wheels own the same files, and python-dateutil lacks six."""
    requirements = """
        numpy==1.26.4 openvino==2024.1.0 onnxruntime==1.17.3 opencv-python-headless==4.9.0.80
        certifi==2023.7.22 charset-normalizer==2.1.1 flatbuffers==23.5.26 jinja2==3.0.3
        markupsafe==2.1.5 packaging==23.2 protobuf==3.20.3 requests==2.28.2 urllib3==1.26.18
    """
    noise = [each for each in SERVER.packages if not each.startswith("six=")]
    careless = ["--no-deps", "opencv-contrib-python-headless==4.10.0.84", "python-dateutil==2.8.2"]
    python = venv(SERVER.python, [*requirements.split(), *noise], careless)
    return SERVER.around(python, arguments=EVERYDAY_WORK)
