"""Small packages with the interfaces of real runtimes, and whatever fault a test gives them.

A fault is Python source. It runs inside the fake, at the point for which it is named.
"""

from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import numpy

from envprobe.collectors.models import collect_models
from envprobe.collectors.runtimes.model_trials import try_models
from envprobe.collectors.runtimes.runtimes import collect_runtimes
from envprobe.report.document import Report
from tests.support import model_files

SEGFAULT = "ctypes.string_at(0)"
HANG = "time.sleep(600)"

PRELUDE = """
import ctypes, json, os, signal, sys, time
from types import SimpleNamespace

def fault(point, **names):
    scope = {**globals(), **names}
    exec(FAULTS.get(point, ""), scope)
    return SimpleNamespace(**scope)

fault("imported")
"""

# Only the tiny model is passed as bytes. The user's doubles its input.
ONNXRUNTIME = """
import numpy

CPU = "CPUExecutionProvider"
WEIGHTS = numpy.array([[1, 0], [2, -1], [3, 0], [-1, 2]], "float32")
GraphOptimizationLevel = SimpleNamespace(ORT_DISABLE_ALL=0)

def get_device():
    return "CPU"

def get_available_providers():
    return fault("listed", providers=[CPU]).providers

class SessionOptions:
    intra_op_num_threads, graph_optimization_level, exact, enable_profiling = 0, 99, False, False

    def add_session_config_entry(self, key, value):
        self.exact = (key, value) == ("session.x64quantprecision", "1")

class InferenceSession:
    def __init__(self, model, options, providers):
        self.model, self.tiny, self.options = model, isinstance(model, bytes), options
        point = "started" if self.tiny else "loaded"
        ports = [("x", "float", [1, 64])]
        self.state = fault(point, provider=providers[0], options=options, ports=ports, taker=None)
        if options.enable_profiling:
            self.profile = open(options.profile_file_prefix + "_today.json", "w")

    def disable_fallback(self):
        pass

    def end_profiling(self):
        with self.profile:
            json.dump([{"provider": self.state.taker or self.state.provider}], self.profile)

    def get_providers(self):
        return list(dict.fromkeys([self.state.provider, CPU]))

    def get_inputs(self):
        ports = self.state.ports
        return [SimpleNamespace(name=n, type=f"tensor({t})", shape=s) for n, t, s in ports]

    def get_outputs(self):
        return [SimpleNamespace(name="y")]

    def run(self, names, feed):
        x = feed["x"]
        state = {**feed, "provider": self.state.provider, "options": self.options}
        if not self.tiny:
            return [fault("ran", y=x * 2.0, **state).y]
        if x.dtype == "uint8":
            return [fault("summed", y=numpy.array([255 * 127 * 64])).y]
        return [fault("computed", y=x @ WEIGHTS, model=self.model, **state).y]
"""

OPENVINO = """
import numpy

DEFAULT = fault("selected", precision="f32").precision
sys.modules["openvino.opset8"] = SimpleNamespace(
    parameter=lambda *_: None, constant=lambda value: value, matmul=lambda x, w, *_: w
)
Model = lambda results, *_: results[0]
Tensor = lambda array: SimpleNamespace(data=fault("wrapped", data=array).data)
get_version = lambda: __version__ + "-1-abc"

class Shape(list):
    rank = SimpleNamespace(is_dynamic=False)

def port(name):
    sizes = [SimpleNamespace(is_static=True, get_length=lambda n=n: n) for n in (1, 64)]
    return SimpleNamespace(
        get_names=lambda: {name},
        get_element_type=lambda: SimpleNamespace(get_type_name=lambda: "f32"),
        get_partial_shape=lambda: Shape(sizes),
    )

class Core:
    @property
    def available_devices(self):
        return fault("listed", devices=["CPU"]).devices

    def get_property(self, device, key):
        return {"INFERENCE_PRECISION_HINT": DEFAULT}[key]

    def read_model(self, path):
        return None

    def compile_model(self, weights, device, settings={}):
        precision = settings.get("INFERENCE_PRECISION_HINT", DEFAULT)
        properties = {"INFERENCE_PRECISION_HINT": precision, "EXECUTION_DEVICES": [device]}

        def infer(feed):
            if weights is not None:
                return {0: fault("computed", y=feed[0] @ weights, device=device).y}
            return {0: fault("ran", y=feed[0] * 2, precision=precision, device=device).y}

        return SimpleNamespace(
            inputs=[port("x")],
            outputs=[port("y")],
            get_property=properties.__getitem__,
            create_infer_request=lambda: SimpleNamespace(infer=infer),
        )
"""

TFLITE_RUNTIME = """
import numpy

sys.modules[__name__ + ".interpreter"] = sys.modules[__name__]
OpResolverType = SimpleNamespace(BUILTIN_WITHOUT_DEFAULT_DELEGATES=3)

class Interpreter:
    def __init__(self, model_content=None, model_path=None, experimental_op_resolver_type=0):
        self.tiny, self.delegated = model_path is None, experimental_op_resolver_type != 3
        self.shape, self.signature = [1, 4], [1, 4]
        if not self.tiny:
            self.signature = fault("loaded", signature=[1, 4]).signature
            self.shape = [abs(size) for size in self.signature]

    def get_input_details(self):
        sizes = {"shape": self.shape, "shape_signature": self.signature}
        return [{"name": "x", "index": 0, "dtype": numpy.float32, **sizes}]

    def get_output_details(self):
        return [{"name": "y", "index": 1}]

    def resize_tensor_input(self, index, shape):
        self.shape = shape

    def allocate_tensors(self):
        self.tiny or fault("allocated", shape=self.shape)

    def set_tensor(self, index, x):
        self.x = x

    def get_tensor(self, index):
        if self.tiny:
            return numpy.array([10.0, 6.0])
        return fault("ran", y=self.x * 2, delegated=self.delegated).y

    invoke = reset_all_variables = lambda self: None
"""

SOURCES = {"onnxruntime": ONNXRUNTIME, "openvino": OPENVINO, "tflite_runtime": TFLITE_RUNTIME}


def add_runtime(env, name="onnxruntime", version="1.20.1", **faults):
    """A name without a source is a package that only imports."""
    faults = {point: dedent(code) for point, code in faults.items()}
    source = f"__version__ = {version!r}\nFAULTS = {faults!r}\n{PRELUDE}{SOURCES.get(name, '')}"
    env.install(name.replace("_", "-"), version, {f"{name}/__init__.py": source})
    if name in SOURCES and not (env.site / "numpy").exists():
        home = Path(numpy.__file__).parent
        for folder in (home, home.with_name("numpy.libs")):
            if folder.exists():
                (env.site / folder.name).symlink_to(folder)
    return env


def add_model(env, kind="onnx", **options):
    if kind == "openvino":
        path, content = env.cwd / "model.xml", model_files.openvino(weights=0)
    else:
        path, content = env.cwd / f"model.{kind}", getattr(model_files, kind)(**options)
    path.write_bytes(content)
    return str(path)


def probed(env, *models, **options):
    """A report of the packages, the models and the runtimes. Options are a `Target`'s."""
    target = replace(env.target(), models=models, **options)
    inventory = env.inventory()
    # The real NumPy has a test of its own, and would only cost each other test a process.
    modules = {n: m for n, m in inventory.modules.items() if n != "numpy" or m.distribution}
    files = collect_models(target)
    runtimes = collect_runtimes(target, replace(inventory, modules=modules))
    return Report(
        packages=inventory.packages, models=files, runtimes=try_models(target, runtimes, files)
    )
