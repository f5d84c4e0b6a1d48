"""Tiny ONNX models, written straight as protobuf. Field numbers are from onnx.proto."""

import struct
from typing import List, Optional, Union

from envprobe.probes.runtimes.steps import INT8_DEPTH, WEIGHTS

_FLOAT, _UINT8, _INT8, _INT32 = 1, 2, 3, 6


def product(ir_version: int = 4, opset: int = 10, then: Optional[str] = None) -> bytes:
    """`then` names an operator to apply to the product."""
    weights = _initializer(_FLOAT, [4, 2], struct.pack("<8f", *(w for row in WEIGHTS for w in row)))
    given, result = _value("x", _FLOAT, [1, 4]), _value("y", _FLOAT, [1, 2])
    nodes = (
        _node("MatMul", "xw", "p") + _node(then, "p", "y") if then else _node("MatMul", "xw", "y")
    )
    return _model(nodes, weights, given, result, ir_version, opset)


def int8_product() -> bytes:
    weights = _initializer(_INT8, [INT8_DEPTH, 16], b"\x7f" * INT8_DEPTH * 16)
    given, result = _value("x", _UINT8, [4, INT8_DEPTH]), _value("y", _INT32, [4, 16])
    return _model(_node("MatMulInteger", "xw", "y"), weights, given, result, 5, 10)


def _model(
    nodes: bytes, weights: bytes, given: bytes, result: bytes, ir_version: int, opset: int
) -> bytes:
    graph = nodes + _field(2, "probe") + _field(5, weights)
    graph += _field(11, given) + _field(12, result)
    return _field(1, ir_version) + _field(7, graph) + _field(8, _field(1, "") + _field(2, opset))


def _node(operator: str, inputs: str, output: str) -> bytes:
    """Each tensor's name is one letter."""
    given = b"".join(_field(1, name) for name in inputs)
    return _field(1, given + _field(2, output) + _field(4, operator))


def _initializer(element: int, shape: List[int], data: bytes) -> bytes:
    dimensions = b"".join(_field(1, size) for size in shape)
    return dimensions + _field(2, element) + _field(8, "w") + _field(9, data)


def _value(name: str, element: int, shape: List[int]) -> bytes:
    dimensions = b"".join(_field(1, _field(1, size)) for size in shape)
    return _field(1, name) + _field(2, _field(1, _field(1, element) + _field(2, dimensions)))


def _field(number: int, value: Union[int, str, bytes]) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    if value < 0x80:
        return bytes([value])
    return bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
