"""The packages and runtimes that a paste can name, and how their names relate."""

import re

from envprobe.parsers.python.distribution import normalise
from envprobe.pasted.claims import ParsedDump, Weight

NAME = r"[A-Za-z0-9_][\w.-]{0,99}"
VERSION = (
    r"\d{1,12}(?:\.\d{1,12}){1,5}(?:[.-]?(?:a|b|rc|post|dev)\d{0,14}){0,3}(?:\+[\w.-]{0,60}\w)?"
)
"""A version with at least one dot, so that a plain number does not match."""

# For each runtime's module: its distributions, and a pattern for what people call it. `tflite` and
# `armnn` are the native libraries, with or without Python.
_RUNTIMES = {
    "ai_edge_litert": ("ai-edge-litert", "LiteRT"),
    "armnn": ("", "Arm ?NN"),
    "jax": ("jax", "JAX"),
    "onnxruntime": (
        """onnxruntime onnxruntime-gpu onnxruntime-openvino onnxruntime-directml onnxruntime-rocm
        onnxruntime-qnn onnxruntime-training onnxruntime-silicon""",
        "ONNX ?Runtime|onnxruntime-gpu",
    ),
    "openvino": ("openvino", "OpenVINO(?: Runtime)?"),
    "pyarmnn": ("pyarmnn", "PyArmNN"),
    "tflite": ("", "TF ?Lite|TensorFlow Lite"),
    "tensorflow": (
        """tensorflow tensorflow-cpu tensorflow-gpu tensorflow-macos tensorflow-rocm tf-nightly
        tensorflow-cpu-aws tensorflow-intel""",
        "TensorFlow|TF",
    ),
    "tensorrt": ("tensorrt", "TensorRT"),
    "tflite_runtime": ("tflite-runtime", "tflite[-_]runtime"),
    "torch": ("torch", "PyTorch|torch"),
}
RUNTIME_OF = {name: module for module, (names, _) in _RUNTIMES.items() for name in names.split()}
RUNTIME_WORDS = "|".join(words for _, words in _RUNTIMES.values())

_FAMILIAR = re.compile(
    r"(?:numpy|scipy|pandas|protobuf|pillow|opencv|scikit|torch|tensor|tflite|tf-|keras|onnx|jax"
    r"|openvino|nncf|optimum|transformers|tokenizers|accelerate|diffusers|vllm|triton|xformers"
    r"|nvidia-|cupy|numba|mediapipe|ultralytics|flash-attn|bitsandbytes|deepspeed|ai-edge|pyarmnn"
    r"|flatbuffers|huggingface|safetensors|timm|peft|llama-cpp|paddle|sglang|setuptools)"
)
_DISTRIBUTIONS = {
    "pytorch": "torch",
    "sklearn": "scikit-learn",
    "pil": "pillow",
    "zmq": "pyzmq",
    "multipart": "python-multipart",
    "dateutil": "python-dateutil",
    "bs4": "beautifulsoup4",
    "lxml-etree": "lxml",
}
CONDA_NAMES = {"pytorch": "torch", "py-opencv": "opencv-python", "matplotlib-base": "matplotlib"}
# conda has packages with these names that install no Python distribution of the same name.
CONDA_PARTS = ("numpy-base", "tensorflow-base", "python", "python_abi", "pytorch-mutex")


def is_familiar(name: str) -> bool:
    """Whether a word beside a version is surely the name of a package."""
    return _FAMILIAR.match(normalise(name)) is not None


def conda_distribution(name: str, is_built_for_python: bool) -> str | None:
    """The Python distribution that a conda package installs, if that can be told."""
    distribution = normalise(CONDA_NAMES.get(name, name))
    is_known = is_built_for_python or is_familiar(distribution)
    # conda's OpenCV installs `cv2` under the name of one or several of PyPI's distributions.
    is_known = is_known and name not in CONDA_PARTS and "opencv" not in name
    return distribution if is_known else None


def runtime_named(words: str) -> str | None:
    names = (name for name, (_, said) in _RUNTIMES.items() if re.fullmatch(said, words, re.I))
    return next(names, None)


def add_runtime(dump: ParsedDump, name: str | None, version: str | None, at: int) -> None:
    """The version that a runtime gives can be longer or shorter than its package's."""
    if name:
        dump.add(f"runtimes.{name}.name", name, at, Weight.HINT)
        dump.add(f"runtimes.{name}.version", version, at, Weight.ROUGH)


def add_imported(dump: ParsedDump, name: str, version: str, at: int) -> None:
    """For a version that a module gives, under the module's name or the one that people use."""
    name = _DISTRIBUTIONS.get(name, name)
    if runtime := RUNTIME_OF.get(name):
        add_runtime(dump, runtime, version, at)
    if name == "torch" and (cuda := re.search(r"\+cu(\d\d)(\d)$", version)):
        dump.add("runtimes.torch.cuda_version", f"{cuda[1]}.{cuda[2]}", at, Weight.ROUGH)
    # Several distributions install these modules. Of an unfamiliar name, that may be so too.
    if name not in ("tensorflow", "onnxruntime"):
        add_package(dump, name, version, at, Weight.ROUGH if is_familiar(name) else Weight.HINT)


def add_package(
    dump: ParsedDump, name: str, version: str | None, at: int, weight: Weight = Weight.EXACT
) -> None:
    """If the version is unknown, the claim's value is `True`."""
    key = f"packages.{normalise(name)}"
    dump.add(key, version or True, at, weight if version else Weight.HINT)
    if weight > Weight.HINT and (runtime := RUNTIME_OF.get(normalise(name))):
        dump.add(f"runtimes.{runtime}.name", runtime, at, Weight.HINT)
