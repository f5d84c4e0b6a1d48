"""Messages in the other forms in which programs print them, and lookalikes that are no errors."""

import pytest

import envprobe
from envprobe.messages.scan import scan
from envprobe.pasted.read_reports import read_reports
from tests.support.findings import findings_of

TRACEBACK = 'Traceback (most recent call last):\n  File "/app/infer.py", line 1, in <module>\n'
FORMS = {
    "a long package name that CMake wraps": (
        "CMake Error at CMakeLists.txt:3 (find_package):\n"
        '  By not providing "FindInferenceEngineTools.cmake" in CMAKE_MODULE_PATH\n'
        "  this project has asked CMake to find a package configuration file provided\n"
        '  by "InferenceEngineTools", but CMake did not find one.\n',
        "build-tool-missing",
    ),
    "a compiler that CMake was given": (
        "CMake Error at CMakeLists.txt:2 (project):\n  The CMAKE_C_COMPILER:\n\n    gcc-9\n\n"
        "  is not a full path and was not found in the PATH.\n",
        "build-tool-missing",
    ),
    "Apple's new linker": ("ld: library 'omp' not found", "build-tool-missing"),
    "Docker with CDI": (
        "docker: Error response from daemon: failed to discover GPU vendor from CDI",
        "no-usable-gpu",
    ),
    "cuDNN 8 on Windows": (
        "Could not load library cudnn_ops_infer64_8.dll. Error code 126",
        "cudnn-missing",
    ),
    "an engine that TensorRT returns as None": (
        "[TRT] [E] 1: Error Code 1: Serialization (Serialization assertion stdVersionRead =="
        f" serializationVersion failed.Version tag does not match.)\n{TRACEBACK}"
        "AttributeError: 'NoneType' object has no attribute 'create_execution_context'",
        "compiled-model",
    ),
    "a plan that TensorRT returns as None": (
        "[E] [TRT] Error Code 9: API Usage Error (Target GPU SM 61 is not supported by this"
        f" TensorRT release.)\n{TRACEBACK}"
        "TypeError: a bytes-like object is required, not 'NoneType'",
        "no-gpu-code",
    ),
    "a builder that TensorRT cannot make": (
        f"[TRT] [W] CUDA initialization failure with error: 35.\n{TRACEBACK}"
        "TypeError: pybind11::init(): factory function returned nullptr",
        "cuda-driver-too-old",
    ),
}


@pytest.mark.parametrize(("text", "code"), FORMS.values(), ids=FORMS)
def test_a_form_gets_its_finding(text, code):
    diagnosis = envprobe.check(read_reports(text)[0].report)
    assert [each.code for each in findings_of(diagnosis)] == [code]


@pytest.mark.parametrize(
    "text",
    [
        'Compiling the C compiler identification source file "CMakeCCompilerId.c" succeeded.',
        "-- Could not find nvcc, please set CUDAToolkit_ROOT.",
        "gcc: error: unrecognized command-line option '-std=c++71'",
        "CUDA initialization failure with error: 3500",
    ],
)
def test_a_lookalike_gets_no_finding(text):
    assert not [each for each in scan(text) if each.entry.finding]
