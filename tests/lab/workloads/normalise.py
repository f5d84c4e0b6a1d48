"""Usage: normalise.py [PRECISION]"""

import sys

import numpy as np
import openvino as ov

settings = {"INFERENCE_PRECISION_HINT": sys.argv[1]} if sys.argv[1:] else {}
compiled = ov.Core().compile_model("model.xml", "CPU", settings)
print("compiled for", compiled.get_property("INFERENCE_PRECISION_HINT"), flush=True)
x = np.random.default_rng(0).normal(size=(1, 16, 100)).astype(np.float32)
expected = (x - x.mean(2, keepdims=True)) / x.std(2, keepdims=True)
assert np.allclose(compiled(x)[0], expected, atol=0.05)
