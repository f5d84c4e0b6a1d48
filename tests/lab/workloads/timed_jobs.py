"""Jobs that take a second or two on a healthy machine. The first argument names one."""

import sys


def convolutions():
    import numpy as np
    import openvino as ov
    from openvino.runtime import opset13 as ops

    node = source = ops.parameter([1, 64, 56, 56], np.float32)
    for _ in range(12):
        weights = ops.constant(np.full((64, 64, 3, 3), 0.002, np.float32))
        node = ops.convolution(node, weights, [1, 1], [1, 1], [1, 1], [1, 1])
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    model = ov.Core().compile_model(ov.Model([node], [source]), "CPU", settings)
    for _ in range(50):
        model(np.ones((1, 64, 56, 56), np.float32))


def trees():
    import lightgbm
    import numpy as np

    rows = np.random.default_rng(0).normal(size=(5000, 20))
    lightgbm.train({"verbose": -1}, lightgbm.Dataset(rows, np.sin(rows).sum(axis=1)), 100)


def embeddings():
    import numpy as np
    import onnxruntime

    # Left to choose, it pins its threads to the machine's cores, and so escapes `taskset`.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    session = onnxruntime.InferenceSession("model.onnx", options)
    for _ in range(8):
        session.run(None, {each.name: np.ones((8, 128), "i8") for each in session.get_inputs()})


def messages():
    from google.protobuf import descriptor_pb2

    data = descriptor_pb2.DESCRIPTOR.serialized_pb
    for _ in range(800):
        descriptor_pb2.FileDescriptorProto.FromString(data).SerializeToString()


def settings():
    import yaml

    text = "".join(f"layer{n}: {{size: {n}, names: [a, b, c]}}\n" for n in range(500))
    for _ in range(20):
        yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def products():
    import numpy as np

    square = np.ones((1000, 1000))
    for _ in range(16):
        square @ square


def records():
    import json

    for _ in range(12):
        json.loads(json.dumps([{"id": n, "tags": [str(n)] * 3} for n in range(20000)]))


def first_answer():
    import sympy

    print(sympy.Symbol("x") + 1)


def kernel():
    import numba

    @numba.njit
    def total(count):
        value = 0.0
        for n in range(count):
            value += (n % 7) * 0.5
        return value

    total(70_000_000)


def mapped_weights():
    import mmap
    import os

    with open("weights.bin", "w+b") as file:
        for _ in range(160):
            file.write(bytes(2**20))
            os.fsync(file.fileno())
        os.remove("weights.bin")
        with mmap.mmap(file.fileno(), 0) as weights:
            weights.madvise(mmap.MADV_RANDOM)
            for _ in range(4):
                weights[::4096]


def search():
    import ctypes

    ctypes.CDLL("libnearest.so").nearest(3000)


globals()[sys.argv[1]]()
