"""Usage: make_openvino.py KIND FILE"""

import sys
from pathlib import Path

import numpy as np
from openvino.runtime import Model, serialize
from openvino.runtime import opset9 as ops


def weights(*shape):
    return ops.constant(np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32))


def dense():
    x = ops.parameter([1, 512], np.float32, name="x")
    return Model([ops.matmul(x, weights(512, 512), False, False)], [x])


def mvn():
    x = ops.parameter([1, 16, 100], np.float32, name="x")
    axes = ops.constant(np.array([2], np.int64))
    return Model([ops.mvn(x, axes, True, 1e-5, "inside_sqrt")], [x])


def upsample():
    """ConvTranspose1d with kernel 20, stride 10 and padding 5."""
    x = ops.parameter([1, 16, 32], np.float32, name="x")
    y = ops.convolution_backprop_data(x, weights(16, 16, 20), [10], pads_begin=[5], pads_end=[5])
    return Model([y], [x])


kind, path = sys.argv[1:]
model = {"dense": dense, "mvn": mvn, "upsample": upsample}[kind]()
serialize(model, path, str(Path(path).with_suffix(".bin")))
