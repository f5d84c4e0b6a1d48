"""Probe ONNX Runtime. A listed provider may still fall back to the CPU, so each one is tried."""

import importlib
import os
import re
import tempfile
from typing import IO, Any, Dict, List, Optional, Tuple, Union

from envprobe.probes.runtimes import steps, tensors, tiny_onnx, trial
from envprobe.probes.runtimes.steps import optional
from envprobe.probes.runtimes.tensors import Port

_CPU = "CPUExecutionProvider"
# It calls a remote endpoint, and computes nothing here.
_REMOTE = "AzureExecutionProvider"
_KINDS = {
    "cpu": ("CPU", "Dnnl", "Xnnpack", "ACL", "ArmNN"),
    "gpu": ("CUDA", "Tensorrt", "NvTensorRTRTX", "ROCM", "MIGraphX", "Dml", "WebGpu"),
    "npu": ("QNN", "VitisAI", "CANN", "Rknpu", "VSINPU"),
}
_DTYPES = {"float": "float32", "double": "float64"}
_FUTURE = 999


def main(arguments: Dict[str, Any]) -> None:
    trial.probe_or_try(arguments, probe, load)


def probe() -> None:
    ort = _import()
    import numpy

    built = optional(lambda: importlib.import_module("onnxruntime.capi.build_and_package_info"))
    commit = optional(lambda: re.findall(r"git-commit-id=(\w+)", ort.get_build_info())[0])
    steps.facts(
        version=ort.__version__,
        build=" ".join(filter(None, (ort.get_device(), commit))),
        cuda_version=getattr(built, "cuda_version", None),
        rocm_version=getattr(built, "rocm_version", None),
    )
    listed = [name for name in ort.get_available_providers() if name != _REMOTE]
    for name in listed:
        short = name.replace("ExecutionProvider", "")
        steps.provider(name, kind=next((k for k in _KINDS if short in _KINDS[k]), None))
    steps.all_listed("providers")
    given = {"x": numpy.array(steps.INPUT, numpy.float32)}

    steps.stage("load")
    session = _session(ort, tiny_onnx.product(), _CPU)
    steps.stage("infer")
    steps.check(session.run(None, given)[0])
    steps.provider(_CPU, precision="f32", starts=True)
    steps.works()
    steps.stage("limits")
    steps.facts(limits=_limits(ort) or None)
    eights = {"x": numpy.full([4, steps.INT8_DEPTH], 255, numpy.uint8)}
    steps.int8_canary(lambda: _session(ort, tiny_onnx.int8_product(), _CPU).run(None, eights)[0])

    # Go in reverse: TensorRT is listed before CUDA, but depends on it and is slower.
    for name in (name for name in reversed(listed) if name != _CPU):
        with steps.trying(name):
            # MatMul runs in the vendor's BLAS. Abs needs one of ONNX Runtime's own kernels, and
            # unlike Relu it is not fused into the product.
            session = _session(ort, tiny_onnx.product(then="Abs"), name)
            if name not in session.get_providers():
                raise steps.NotStarted("the session fell back to " + session.get_providers()[0])
            steps.check(session.run(None, given)[0])


def load(path: str, device: str, setting: Optional[str]) -> trial.Compiled:
    ort = _import()
    steps.stage("load")
    session, profile = _profiled_session(ort, path, device, setting)
    trial.running_as(device_used=session.get_providers()[0])
    ports = [_port(each) for each in session.get_inputs()]
    names = [each.name for each in session.get_outputs()]

    def infer(arrays: List[Any]) -> trial.Outputs:
        feed = {port.name: array for port, array in zip(ports, arrays)}
        outputs = list(zip(names, session.run(None, feed)))
        if profile is not None and not profile.closed:
            trial.running_as(device_used=optional(lambda: _providers_used(session, profile)))
        return outputs

    return trial.Compiled(ports, infer)


def _import() -> Any:
    steps.stage("import")
    import onnxruntime

    optional(lambda: onnxruntime.disable_telemetry_events())
    return onnxruntime


def _profiled_session(
    ort: Any, path: str, provider: str, setting: Optional[str]
) -> Tuple[Any, Optional[IO[bytes]]]:
    """A provider can start and still run no node of a model. Only a profile shows that."""
    folder = None if provider == _CPU else optional(tempfile.TemporaryDirectory)
    if folder is None:
        return _session(ort, path, provider, setting), None
    # The session keeps its file open, so the folder can be removed before anything runs.
    try:
        session = _session(ort, path, provider, setting, os.path.join(folder.name, "profile"))
        written = [os.path.join(folder.name, name) for name in os.listdir(folder.name)]
        return session, open(written[0], "rb") if written else None
    finally:
        optional(folder.cleanup)


def _providers_used(session: Any, profile: IO[bytes]) -> str:
    with profile:
        session.end_profiling()
        used = set(re.findall(rb'"provider" *: *"(\w+)"', profile.read()))
    return ",".join(name for name in session.get_providers() if name.encode() in used)


def _session(
    ort: Any,
    model: Union[str, bytes],
    provider: str,
    setting: Optional[str] = None,
    profile: Optional[str] = None,
) -> Any:
    options = ort.SessionOptions()
    if profile is not None:
        options.enable_profiling = True
        options.profile_file_prefix = profile
    if setting == "one-thread":
        options.intra_op_num_threads = 1
    elif setting == "no-optimisation":
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    elif setting == "exact-int8":
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = ort.InferenceSession(model, options, providers=[provider])
    # Otherwise ONNX Runtime would hide a provider's error in `run` by retrying on the CPU.
    session.disable_fallback()
    return session


def _limits(ort: Any) -> Dict[str, int]:
    """Load models with too high a version. The errors state the highest versions supported."""
    questions = [
        ("onnx_ir_version", tiny_onnx.product(ir_version=_FUTURE), r"supported IR version: (\d+)"),
        ("onnx_opset", tiny_onnx.product(opset=_FUTURE), r"is till opset (\d+)"),
    ]
    limits = {}
    for name, model, pattern in questions:
        try:
            _session(ort, model, _CPU)
        except Exception as error:
            stated = re.search(pattern, str(error))
            if stated:
                limits[name] = int(stated.group(1))
    return limits


def _port(given: Any) -> Port:
    element = re.sub(r"^tensor\((\w+)\)$", r"\1", given.type)
    shape = [tensors.dimension(size) for size in given.shape]
    return Port(given.name, _DTYPES.get(element, element), shape)
