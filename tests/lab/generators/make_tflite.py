"""Usage: make_tflite.py KIND FILE. Both kinds are one FULLY_CONNECTED that doubles its input."""

import sys
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

OPERATOR_VERSIONS = {"dense": 1, "dense-v12": 12}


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
