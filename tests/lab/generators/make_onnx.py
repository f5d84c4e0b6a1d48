"""Usage: make_onnx.py KIND FILE"""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.external_data_helper import convert_model_to_external_data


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


def dense_opset21():
    model = dense()
    model.opset_import[0].version = 21
    return model


def external():
    model = dense()
    convert_model_to_external_data(model, location="model.onnx.data", size_threshold=0)
    return model


def custom():
    """Appends an operator of onnxruntime-extensions, whose second output is its input."""
    model = dense()
    model.graph.node[0].output[0] = "z"
    model.graph.node.append(helper.make_node("NegPos", ["z"], ["n", "y"], domain="ai.onnx.contrib"))
    model.opset_import.append(helper.make_opsetid("ai.onnx.contrib", 1))
    return model


def int8():
    weights = np.full((64, 16), 127, np.int8)
    given, result = (TensorProto.UINT8, [1, 64]), (TensorProto.INT32, [1, 16])
    return one_node("MatMulInteger", weights, given, result)


kind, path = sys.argv[1:]
onnx.save(globals()[kind.replace("-", "_")](), path)
