"""Registers the operators of onnxruntime-extensions, where that is installed."""

import contextlib

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
with contextlib.suppress(ModuleNotFoundError):
    import onnxruntime_extensions

    options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
session = onnxruntime.InferenceSession("model.onnx", options)
(result,) = session.run(None, {"x": np.ones((1, 4), np.float32)})
assert (result == 2).all(), result
