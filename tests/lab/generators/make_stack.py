"""Usage: make_stack.py KIND FILE. An ONNX stack of residual layers, with a few rare operators.

`external` keeps its weights in a second file. `tflite` is a stack of convolutions in that format.
"""

import sys
from pathlib import Path

import numpy as np

random = np.random.default_rng(0)


def weights(*shape):
    return (random.standard_normal(shape) * 0.2).astype(np.float32)


def onnx_stack(path, external):
    import onnx
    from onnx import helper, numpy_helper

    nodes, constants = [], []

    def add(kind, *inputs, **attributes):
        name = f"n{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(array):
        constants.append(numpy_helper.from_array(array, f"c{len(constants)}"))
        return constants[-1].name

    def branch(name):
        result = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node("Neg", [x], [name])], name, [], [result])

    x = "x"
    for layer in range(10):
        y = add("Add", add("MatMul", x, constant(weights(32, 32))), constant(weights(32)))
        if layer == 2:
            flag = add("Greater", add("Size", x), constant(np.array(0)))
            y = add("Add", y, add("If", flag, then_branch=branch("a"), else_branch=branch("b")))
        if layer == 4:
            y = add("Erf", add("Softsign", y))
        if layer == 7:
            y = add("Atan", add("Mul", y, constant(np.array(1000, np.float32))))
        x = add("Add", add("Reshape", add("Relu" if layer == 6 else "Sin", y), add("Shape", x)), x)
    ends = [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, ["N", 32]) for n in ("x", x)]
    graph = helper.make_graph(nodes, "stack", ends[:1], ends[1:], constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, path, save_as_external_data=external, location="weights.data")


def tflite_stack(path):
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    tensors, buffers, operators, codes = [], [schema.BufferT()], [], []

    def table(kind, **fields):
        made = kind()
        vars(made).update(fields)
        return made

    def tensor(shape=(1, 8, 8, 8), data=None):
        if data is not None:
            buffers.append(table(schema.BufferT, data=data.ravel().view(np.uint8)))
        at, name = 0 if data is None else len(buffers) - 1, f"layer/{len(tensors)}"
        tensors.append(table(schema.TensorT, name=name, shape=list(shape), buffer=at))
        return len(tensors) - 1

    def add(kind, inputs, options=None, **fields):
        code = getattr(schema.BuiltinOperator, kind)
        codes.extend([] if code in codes else [code])
        made = table(schema.OperatorT, opcodeIndex=codes.index(code), inputs=inputs)
        made.outputs = [tensor()]
        if options:
            made.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            made.builtinOptions = table(getattr(schema, options + "T"), **fields)
        operators.append(made)
        return made.outputs[0]

    x = tensor()
    for layer in range(8):
        constants = [tensor(shape, weights(*shape)) for shape in ((8, 3, 3, 8), (8,))]
        y = add("CONV_2D", [x, *constants], "Conv2DOptions", strideW=1, strideH=1)
        y = add("LOGISTIC" if layer == 5 else "RELU6", [y])
        y = add("RESHAPE", [y], "ReshapeOptions", newShape=[1, 8, 8, 8])
        x = add("ADD", [x, y], "AddOptions")
    graph = table(schema.SubGraphT, tensors=tensors, inputs=[0], outputs=[x], operators=operators)
    listed = [table(schema.OperatorCodeT, builtinCode=c, deprecatedBuiltinCode=c) for c in codes]
    model = table(
        schema.ModelT, version=3, operatorCodes=listed, subgraphs=[graph], buffers=buffers
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    Path(path).write_bytes(builder.Output())


kind, path = sys.argv[1:]
if kind == "tflite":
    tflite_stack(path)
else:
    onnx_stack(path, kind == "external")
