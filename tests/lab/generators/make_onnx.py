"""Usage: make_onnx.py KIND FILE"""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def one_node(operator, weights, given, result, ir_version=8):
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", "weights"], ["y"])],
        "lab",
        [helper.make_tensor_value_info("x", *given)],
        [helper.make_tensor_value_info("y", *result)],
        [numpy_helper.from_array(weights, "weights")],
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, ir_version=ir_version, opset_imports=opsets)


def dense(ir_version=8):
    vector = (TensorProto.FLOAT, [1, 4])
    return one_node("MatMul", np.eye(4, dtype=np.float32) * 2, vector, vector, ir_version)


def dense_ir10():
    return dense(ir_version=10)


def int8():
    weights = np.full((64, 16), 127, np.int8)
    given, result = (TensorProto.UINT8, [1, 64]), (TensorProto.INT32, [1, 16])
    return one_node("MatMulInteger", weights, given, result)


kind, path = sys.argv[1:]
onnx.save({"dense": dense, "dense-ir10": dense_ir10, "int8": int8}[kind](), path)
