import numpy as np
import openvino as ov

result = ov.Core().compile_model("model.onnx", "CPU")(np.ones((1, 64), np.float32))[0]
assert np.isfinite(result).all(), f"the answer is {result[0, 0]}"
