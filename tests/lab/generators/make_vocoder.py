"""Usage: make_vocoder.py KIND FILE. A small generator in the manner of HiFi-GAN, as an IR.

`normalised` has one MVN, in its second stage. `plain` has none. In `forked`, two operators read
each transposed convolution.
"""

import sys
from pathlib import Path

import numpy as np
from openvino.runtime import Model, serialize
from openvino.runtime import opset9 as ops

random = np.random.default_rng(0)


def weights(scale, *shape):
    return ops.constant((random.standard_normal(shape) * scale).astype(np.float32))


def convolve(x, inputs, outputs, kernel, dilation=1):
    pad = [dilation * (kernel - 1) // 2]
    filters = weights((inputs * kernel) ** -0.5, outputs, inputs, kernel)
    return ops.add(
        ops.convolution(x, filters, [1], pad, pad, [dilation]), weights(0.1, 1, outputs, 1)
    )


def leaky(x):
    return ops.prelu(x, ops.constant(np.array([0.1], np.float32)))


def residual(x, dilation):
    return ops.add(x, convolve(leaky(convolve(leaky(x), 16, 16, 3, dilation)), 16, 16, 3))


def upsample(x, stride):
    filters, pad = weights(0.2, 16, 16, 2 * stride), [stride // 2]
    return ops.convolution_backprop_data(leaky(x), filters, [stride], pads_begin=pad, pads_end=pad)


kind, path = sys.argv[1:]
mel = ops.parameter([1, 20, 8], np.float32, name="mel")
x = convolve(mel, 20, 16, 7)
for stage, stride in enumerate((10, 2)):
    x = upsample(residual(x, 1), stride)
    if kind != "forked":
        x = convolve(x, 16, 16, 1)
    if stage == 1 and kind == "normalised":
        x = ops.mvn(
            x, ops.constant(np.array([2], np.int64)), True, 1e-5, "inside_sqrt", name="norm"
        )
    for dilation in (1, 3, 5):
        x = residual(x, dilation)
audio = ops.tanh(convolve(leaky(x), 16, 1, 7))
serialize(Model([audio], [mel]), path, str(Path(path).with_suffix(".bin")))
