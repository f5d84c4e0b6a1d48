"""OpenVINO: API 2.0 from 2022.1, and the Inference Engine API before it."""

import importlib
import sys
from typing import Any, Dict, List, Optional

from envprobe.probes.runtimes import steps, tensors, tiny_onnx, trial
from envprobe.probes.runtimes.steps import optional
from envprobe.probes.runtimes.tensors import Dimension, Port

_KINDS = {"CPU": "cpu", "GPU": "gpu", "NPU": "npu", "VPU": "npu", "GNA": "npu", "MYR": "npu"}
_SETTINGS = {
    "f32": {"INFERENCE_PRECISION_HINT": "f32"},
    "one-thread": {"INFERENCE_NUM_THREADS": "1"},
}
_DTYPES = {"boolean": "bool", "f": "float", "i": "int", "u": "uint"}


def main(arguments: Dict[str, Any]) -> None:
    trial.probe_or_try(arguments, probe, load)


def probe() -> None:
    api = _import()
    build = api.get_version()
    steps.facts(version=build.partition("-")[0], build=build)
    if not hasattr(api, "Core"):
        _probe_inference_engine(api)
        return
    import numpy

    # `openvino.opset8` replaced `openvino.runtime.opset8`, which 2026 no longer has.
    opset = _first_of("openvino.opset8", "openvino.runtime.opset8")
    steps.stage("load")
    core = api.Core()
    x = opset.parameter([1, 4], numpy.float32)
    weights = opset.constant(numpy.array(steps.WEIGHTS, numpy.float32))
    model = api.Model([opset.matmul(x, weights, False, False)], [x], "probe")
    given = [numpy.array(steps.INPUT, numpy.float32)]

    steps.stage("compile")
    compiled = core.compile_model(model, "CPU")
    _describe(core, "CPU")
    steps.stage("infer")
    steps.check(_infer(compiled, given)[0])
    steps.device("CPU", starts=True)
    steps.works()
    steps.array_canary(lambda array: api.Tensor(array).data)
    steps.int8_canary(lambda: _int8_product(api, opset, core))

    with steps.asking_drivers():
        others = [name for name in core.available_devices if name != "CPU"]
        for name in others:
            _describe(core, name)
    steps.all_listed()
    # GNA is listed on any x86, as an emulation that rounds to 16-bit integers.
    for name in (name for name in others if not name.startswith("GNA")):
        with steps.trying(name):
            steps.check(_infer(core.compile_model(model, name), given)[0])


def load(path: str, device: str, setting: Optional[str]) -> trial.Compiled:
    api = _import()
    if not hasattr(api, "Core"):
        raise steps.Unsupported("trials need OpenVINO 2022.1 or newer")
    steps.stage("load")
    core = api.Core()
    model = core.read_model(path)
    steps.stage("compile")
    if setting is None:
        trial.running_as(precision=_precision(lambda key: core.get_property(device, key)))
    compiled = core.compile_model(model, device, _SETTINGS.get(setting or "", {}))
    used = optional(lambda: compiled.get_property("EXECUTION_DEVICES"))
    trial.running_as(
        precision=_precision(compiled.get_property),
        device_used=",".join(used) if isinstance(used, list) else used,
    )
    names = [_name(port, index) for index, port in enumerate(compiled.outputs)]
    ports = [_port(port, index) for index, port in enumerate(compiled.inputs)]
    return trial.Compiled(ports, lambda arrays: list(zip(names, _infer(compiled, arrays))))


def _import() -> Any:
    steps.stage("import")
    # Importing OpenVINO imports its converter, which reports the import to Google Analytics and
    # keeps an identifier in ~/intel. Without this package it uses a stub of its own.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    if hasattr(openvino, "Core"):
        return openvino
    return _first_of("openvino.runtime", "openvino.inference_engine")


def _first_of(*modules: str) -> Any:
    for name in modules:
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name != name:
                raise
    raise steps.Unsupported("it has no module " + " or ".join(modules))


def _infer(compiled: Any, arrays: List[Any]) -> List[Any]:
    results = compiled.create_infer_request().infer(dict(enumerate(arrays)))
    return [result.copy() for result in results.values()]


def _describe(core: Any, name: str) -> None:
    def ask(key: str) -> Any:
        return optional(lambda: core.get_property(name, key))

    steps.device(
        name,
        kind=_KINDS.get(name[:3]),
        description=(ask("FULL_DEVICE_NAME") or "").strip() or None,
        precision=_precision(ask),
        capabilities=sorted(ask("OPTIMIZATION_CAPABILITIES") or []) or None,
    )


def _precision(ask: Any) -> Optional[str]:
    hint = optional(lambda: ask("INFERENCE_PRECISION_HINT"))
    name = hint if isinstance(hint, str) else optional(lambda: hint.get_type_name())
    return None if name in ("undefined", "dynamic") else name


def _int8_product(api: Any, opset: Any, core: Any) -> Any:
    import numpy

    def quantised(node: Any, low: int, high: int) -> Any:
        ends = [opset.constant(numpy.array(end, numpy.float32)) for end in (low, high, low, high)]
        return opset.fake_quantize(node, *ends, high - low + 1)

    x = opset.parameter([4, steps.INT8_DEPTH], numpy.float32)
    weights = opset.constant(numpy.full([steps.INT8_DEPTH, 16], 127, numpy.float32))
    y = opset.matmul(quantised(x, 0, 255), quantised(weights, -127, 127), False, False)
    # The sum is too large for f16.
    compiled = core.compile_model(api.Model([y], [x], "int8"), "CPU", _SETTINGS["f32"])
    return _infer(compiled, [numpy.full([4, steps.INT8_DEPTH], 255, numpy.float32)])[0]


def _name(port: Any, index: int) -> str:
    return str(min(port.get_names(), default=index))


def _port(port: Any, index: int) -> Port:
    element = port.get_element_type().get_type_name()
    letters = element.rstrip("0123456789")
    bits = element[len(letters) :]
    plain = letters in _DTYPES and bits in ("", "8", "16", "32", "64")
    partial = port.get_partial_shape()
    shape = None if partial.rank.is_dynamic else [_dimension(each) for each in partial]
    return Port(_name(port, index), _DTYPES[letters] + bits if plain else element, shape)


def _dimension(size: Any) -> Dimension:
    if size.is_static:
        return tensors.dimension(size.get_length())
    most = size.get_max_length()
    return Dimension(max(1, size.get_min_length()), most if most > 0 else None)


def _probe_inference_engine(api: Any) -> None:
    import numpy

    steps.stage("load")
    core = api.IECore()
    network = core.read_network(tiny_onnx.product(), b"", init_from_buffer=True)
    steps.stage("compile")
    compiled = core.load_network(network, "CPU")
    steps.stage("infer")
    steps.check(compiled.infer({"x": numpy.array(steps.INPUT, numpy.float32)})["y"])
    steps.device("CPU", kind="cpu", starts=True)
    steps.works()
    with steps.asking_drivers():
        for name in core.available_devices:
            steps.device(name, kind=_KINDS.get(name[:3]))
    steps.all_listed()
