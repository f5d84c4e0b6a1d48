import numpy as np
import openvino as ov

given = np.arange(4, dtype=np.float32)
tensor = ov.Tensor(given)
print("the data is", "intact" if np.array_equal(tensor.data, given) else "garbage", tensor.data)
