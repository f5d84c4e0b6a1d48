"""Usage: make_new_openvino.py KIND FILE. An IR with one layer from the operation set KIND."""

import sys

import numpy as np
import openvino as ov
from openvino.runtime import opset14

kind, path = sys.argv[1:]
x = opset14.parameter([4, 4], np.float32, name="x")
ov.save_model(ov.Model([{"opset14": opset14.inverse}[kind](x)], [x]), path)
