"""Plants the fault that PLANTED names in a real runtime, as that runtime is imported."""

import importlib.machinery
import os
import signal
import sys
from pathlib import Path

FAULT = os.environ["PLANTED"]


def in_onnxruntime(ort):
    class Session(ort.InferenceSession):
        def __init__(self, model, options, **more):
            self.content = Path(model).read_bytes() if isinstance(model, str) else model
            optimised = options.graph_optimization_level.name != "ORT_DISABLE_ALL"
            pair = b"Softsign" in self.content and b"\x03Erf" in self.content
            if pair and (FAULT == "no-cure" or (FAULT == "fused-pair" and optimised)):
                os.kill(os.getpid(), signal.SIGSEGV)
            if FAULT == "wrong-kernel" or (FAULT == "wrong-optimiser" and optimised):
                model = self.content.replace(b"\x04Relu", b"\x04Tanh")
            super().__init__(model, options, **more)

        def run(self, names, feed):
            # Alone, it takes the large values that only the model makes.
            large = any(abs(each).max() > 10 for each in feed.values())
            large = large or b"\x03Mul" in self.content
            if FAULT == "large-values" and b"Atan" in self.content and large:
                raise RuntimeError("the Atan kernel is out of its table")
            return super().run(names, feed)

    ort.InferenceSession = Session


def in_openvino(api):
    compile_model = api.Core.compile_model

    def compiling(self, model, device, config=None):
        has_mvn = any(node.get_type_name() == "MVN" for node in model.get_ops())
        if FAULT == "threads" and has_mvn and "INFERENCE_NUM_THREADS" not in (config or {}):
            os.abort()
        return compile_model(self, model, device, config or {})

    api.Core.compile_model = compiling


def in_litert(api):
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    class Interpreter(api.Interpreter):
        def __init__(self, model_path=None, **options):
            if options or FAULT != "wrong-delegate":
                super().__init__(model_path, **options)
                return
            model = schema.ModelT.InitFromPackedBuf(Path(model_path).read_bytes(), 0)
            for code in model.operatorCodes:
                if code.builtinCode == schema.BuiltinOperator.LOGISTIC:
                    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.TANH
            builder = flatbuffers.Builder()
            builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
            super().__init__(model_content=bytes(builder.Output()))

    api.Interpreter = Interpreter


PLANTERS = {
    "onnxruntime": in_onnxruntime,
    "openvino.runtime": in_openvino,
    "ai_edge_litert.interpreter": in_litert,
}


class Finder:
    def find_spec(self, name, path=None, target=None):
        spec = name in PLANTERS and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), PLANTERS[name](module))
        return spec


sys.meta_path.insert(0, Finder())
