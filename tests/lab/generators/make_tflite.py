"""Usage: make_tflite.py KIND FILE. Each kind is one operator that doubles its input."""

import sys
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

OPERATOR_VERSIONS = {"dense": 1, "dense-v12": 12, "flex": 1}


def table(kind, **fields):
    made = kind()
    vars(made).update(fields)
    return made


def tensor(name, shape, buffer=0):
    float32 = schema.TensorType.FLOAT32
    return table(schema.TensorT, name=name, shape=shape, type=float32, buffer=buffer)


kind, path = sys.argv[1:]
fully_connected = schema.BuiltinOperator.FULLY_CONNECTED
code = table(
    schema.OperatorCodeT,
    builtinCode=fully_connected,
    deprecatedBuiltinCode=fully_connected,
    version=OPERATOR_VERSIONS[kind],
)
operator = table(
    schema.OperatorT,
    inputs=[0, 1],
    outputs=[2],
    builtinOptionsType=schema.BuiltinOptions.FullyConnectedOptions,
    builtinOptions=schema.FullyConnectedOptionsT(),
)
if kind == "flex":
    custom = schema.BuiltinOperator.CUSTOM
    vars(code).update(builtinCode=custom, deprecatedBuiltinCode=custom, customCode="FlexMatMul")
    # A NodeDef of MatMul, with two inputs and T = DT_FLOAT.
    node = "\x12\x06MatMul\x1a\x00\x1a\x00*\x07\n\x01T\x12\x020\x01"
    options = list(flexbuffers.Dumps(["MatMul", node]))
    operator = table(schema.OperatorT, inputs=[0, 1], outputs=[2], customOptions=options)
graph = table(
    schema.SubGraphT,
    tensors=[tensor("x", [1, 4]), tensor("weights", [4, 4], buffer=1), tensor("y", [1, 4])],
    inputs=[0],
    outputs=[2],
    operators=[operator],
)
weights = (np.eye(4, dtype=np.float32) * 2).ravel().view(np.uint8)
model = table(
    schema.ModelT,
    version=3,
    operatorCodes=[code],
    subgraphs=[graph],
    buffers=[schema.BufferT(), table(schema.BufferT, data=weights)],
)
builder = flatbuffers.Builder()
builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
Path(path).write_bytes(builder.Output())
