"""Arm NN, through PyArmNN. Its parsers read only files, so the tiny model is a temporary one."""

import re
import tempfile
from typing import Any, Dict, List, Optional

from envprobe.probes.runtimes import steps, tensors, tiny_tflite, trial
from envprobe.probes.runtimes.tensors import Port

_KINDS = {"CpuRef": "cpu", "CpuAcc": "cpu", "GpuAcc": "gpu", "GpuFsa": "gpu", "EthosNAcc": "npu"}
_DTYPES = {
    "Float32": "float32",
    "Float16": "float16",
    "QAsymmU8": "uint8",
    "QAsymmS8": "int8",
    "QSymmS8": "int8",
    "QSymmS16": "int16",
    "Signed32": "int32",
}


def main(arguments: Dict[str, Any]) -> None:
    trial.probe_or_try(arguments, probe, load)


def probe() -> None:
    steps.stage("import")
    import numpy
    import pyarmnn as ann

    steps.facts(version=ann.__version__, build="Arm NN " + ann.GetVersion())
    # Making a runtime starts every backend, OpenCL among them.
    with steps.asking_drivers():
        runtime = ann.IRuntime(ann.CreationOptions())
        supported = runtime.GetDeviceSpec().GetSupportedBackends()
    names = sorted(re.findall(r"\w+", " ".join(str(backend) for backend in supported)))
    for name in names:
        steps.device(name, kind=_KINDS.get(name))
    steps.all_listed()
    if not names:
        # Debian packages each backend apart from the library.
        raise steps.NotStarted("Arm NN found no backend (CpuRef, CpuAcc or GpuAcc) to compute on")
    if not hasattr(ann, "ITfLiteParser"):
        raise steps.Unsupported("it was built without its TFLite parser")
    steps.stage("load")
    parser = ann.ITfLiteParser()
    with tempfile.NamedTemporaryFile(suffix=".tflite") as file:
        file.write(tiny_tflite.product())
        file.flush()
        network = parser.CreateNetworkFromBinaryFile(file.name)
    steps.works()
    for name in names:
        with steps.trying(name):
            model = _compile(ann, runtime, parser, network, [name])
            steps.check(model.infer([numpy.array(steps.INPUT, "float32")])[0][1])


def load(path: str, device: str, setting: Optional[str]) -> trial.Compiled:
    steps.stage("import")
    import pyarmnn as ann

    steps.stage("load")
    parser = ann.ITfLiteParser()
    network = parser.CreateNetworkFromBinaryFile(path)
    steps.stage("compile")
    return _compile(ann, ann.IRuntime(ann.CreationOptions()), parser, network, [device])


def _compile(ann: Any, runtime: Any, parser: Any, network: Any, on: List[str]) -> trial.Compiled:
    backends = [ann.BackendId(name) for name in on]
    optimised, _ = ann.Optimize(network, backends, runtime.GetDeviceSpec(), ann.OptimizerOptions())
    handle, _ = runtime.LoadNetwork(optimised)
    given = list(parser.GetSubgraphInputTensorNames(0))
    made = list(parser.GetSubgraphOutputTensorNames(0))
    inputs = [parser.GetNetworkInputBindingInfo(0, name) for name in given]
    outputs = [parser.GetNetworkOutputBindingInfo(0, name) for name in made]

    def infer(arrays: List[Any]) -> trial.Outputs:
        results = ann.make_output_tensors(outputs)
        runtime.EnqueueWorkload(handle, ann.make_input_tensors(inputs, arrays), results)
        return list(zip(made, (each.copy() for each in ann.workload_tensors_to_ndarray(results))))

    ports = [_port(ann, name, info) for name, (_, info) in zip(given, inputs)]
    return trial.Compiled(ports, infer)


def _port(ann: Any, name: str, info: Any) -> Port:
    dtypes = {getattr(ann, "DataType_" + kind, None): dtype for kind, dtype in _DTYPES.items()}
    sizes = [info.GetShape()[axis] for axis in range(info.GetNumDimensions())]
    shape = [tensors.dimension(size) for size in sizes]
    return Port(name, dtypes.get(info.GetDataType(), "unknown"), shape)
