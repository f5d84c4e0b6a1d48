"""Usage: blunder.py [MISTAKE]. Classifies one input, with a mistake in the code or in its data."""

import ctypes
import json
import sys

import numpy as np
import onnxruntime

mistake = sys.argv[1] if sys.argv[1:] else None
settings = json.loads('{"width": 4,}' if mistake == "json" else '{"width": 4}')
model = "modle.onnx" if mistake == "path" else "model.onnx"
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
batch = 2**45 if mistake == "size" else 1
width = 5 if mistake == "shape" else settings["width"]
(result,) = session.run(None, {"x": np.ones((batch, width), np.float32)})
if mistake == "pointer":
    ctypes.string_at(0)
if mistake == "stride":
    np.lib.stride_tricks.as_strided(result, (2**20,), (2**24,)).sum()
if mistake == "name":
    np.argmaxx(result)
labels = {} if mistake == "key" else {0: "cat"}
print(labels[int(result.argmax())])
