import importlib

import onnxruntime

session = onnxruntime.InferenceSession("model.onnx", providers=["OpenVINOExecutionProvider"])
assert "OpenVINOExecutionProvider" in session.get_providers()
print(importlib.import_module("openvino").Core().available_devices)
