import numpy as np
import openvino as ov

try:
    from openvino import opset13 as ops
except ImportError:
    from openvino.runtime import opset13 as ops

x = ops.parameter([1, 4], np.float32)
compiled = ov.Core().compile_model(ov.Model([ops.relu(x)], [x]), "CPU")
result = compiled(np.array([[-1, 2, -3, 4]], np.float32))[0]
assert result.tolist() == [[0, 2, 0, 4]], result
