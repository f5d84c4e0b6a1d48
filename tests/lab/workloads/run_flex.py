import numpy as np

try:
    from tensorflow import lite
except ModuleNotFoundError:
    from tflite_runtime import interpreter as lite

interpreter = lite.Interpreter(model_path="model.tflite")
interpreter.allocate_tensors()
interpreter.set_tensor(0, np.ones((1, 4), np.float32))
interpreter.invoke()
assert (interpreter.get_tensor(2) == 2).all()
