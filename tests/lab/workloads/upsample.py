import numpy as np
import openvino as ov

compiled = ov.Core().compile_model("model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
x = np.random.default_rng(1).uniform(-1, 1, (1, 16, 32)).astype(np.float32)
weights = np.fromfile("model.bin", np.float32).reshape(16, 16, 20)
expected = np.zeros((16, 330))
for step in range(32):
    expected[:, step * 10 : step * 10 + 20] += np.tensordot(x[0, :, step], weights, 1)
error = np.abs(compiled(x)[0][0] - expected[:, 5:-5]).max()
assert error < 1e-3, f"the answer is off by {error}"
