"""Usage: make_network.py KIND FILE. ONNX models that are about their numbers."""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

random = np.random.default_rng(0)
nodes, constants = [], []


def add(operator, *inputs, **attributes):
    """An input is a name, or an array that becomes a constant. Returns the output's name."""
    names = []
    for each in inputs:
        if not isinstance(each, str):
            constants.append(numpy_helper.from_array(np.asarray(each), f"c{len(constants)}"))
        names.append(each if isinstance(each, str) else constants[-1].name)
    nodes.append(helper.make_node(operator, names, [f"t{len(nodes)}"], **attributes))
    return nodes[-1].output[0]


def weights(*shape):
    return (random.normal(size=shape) * (2 / np.prod(shape[1:])) ** 0.5).astype(np.float32)


def residual():
    """A classifier of 13 convolutions, for images of any size."""
    x = add("Conv", "x", weights(16, 3, 7, 7), strides=[8, 8])
    for _ in range(6):
        y = add("Relu", add("Conv", x, weights(16, 16, 3, 3), pads=[1] * 4))
        x = add("Relu", add("Add", x, add("Conv", y, weights(16, 16, 3, 3) / 2, pads=[1] * 4)))
    add("Softmax", add("MatMul", add("Flatten", add("GlobalAveragePool", x)), weights(16, 10) / 4))
    return (TensorProto.FLOAT, ["n", 3, "h", "w"]), (TensorProto.FLOAT, ["n", 10])


def sampler():
    add("Multinomial", "x")
    return (TensorProto.FLOAT, [1, 3]), (TensorProto.INT32, [1, 1])


def noisy():
    add("Add", "x", add("RandomNormalLike", "x"))
    return (TensorProto.FLOAT, [1, 64]), (TensorProto.FLOAT, [1, 64])


def picky():
    """Its input must hold 7 rows of 11, and does not say so."""
    add("Reshape", "x", np.array([7, 11]))
    return (TensorProto.FLOAT, ["n"]), (TensorProto.FLOAT, [7, 11])


def large():
    """Its sums pass 65504, the most that f16 holds."""
    add("MatMul", "x", np.full((64, 16), 5000, np.float32))
    return (TensorProto.FLOAT, [1, 64]), (TensorProto.FLOAT, [1, 16])


def int8():
    """With zero points, as quantisers write it."""
    add("MatMulInteger", "x", np.full((64, 16), 127, np.int8), np.uint8(0), np.int8(0))
    return (TensorProto.UINT8, [1, 64]), (TensorProto.INT32, [1, 16])


kind, path = sys.argv[1:]
given, result = globals()[kind]()
nodes[-1].output[0] = "y"
ports = [helper.make_tensor_value_info("x", *given)], [helper.make_tensor_value_info("y", *result)]
graph = helper.make_graph(nodes, kind, *ports, constants)
onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)
