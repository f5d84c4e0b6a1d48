"""Usage: run_onnx.py [PROVIDER]"""

import sys

import numpy as np
import onnxruntime

provider = sys.argv[1] if sys.argv[1:] else "CPUExecutionProvider"
session = onnxruntime.InferenceSession("model.onnx", providers=[provider])
if provider not in session.get_providers():
    sys.exit(f"fell back to {session.get_providers()}")
(result,) = session.run(None, {"x": np.ones((1, 4), np.float32)})
assert (result == 2).all(), result
