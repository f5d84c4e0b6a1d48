import numpy as np

try:
    from ai_edge_litert.interpreter import Interpreter
except ModuleNotFoundError:
    from tflite_runtime.interpreter import Interpreter

interpreter = Interpreter(model_path="model.tflite")
interpreter.allocate_tensors()
interpreter.set_tensor(0, np.ones((1, 4), np.float32))
interpreter.invoke()
result = interpreter.get_tensor(2)
assert (result == 2).all(), result
