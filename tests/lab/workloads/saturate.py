import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
(result,) = session.run(None, {"x": np.full((1, 64), 255, np.uint8)})
assert (result == 255 * 127 * 64).all(), f"the answer is {result[0, 0]}"
