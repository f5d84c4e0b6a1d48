"""What `envprobe run` adds to a command, apart from collecting the report.

    python -m benchmarks.run_overhead [ROUNDS] [--trace-files | --sampling]

Each round runs a workload bare and recorded, in alternating order. The figures are the medians of
the rounds' ratios. Processor time includes the tracer's own, and means more than the clock does on
a busy machine. The workloads need the lab's cache, for ONNX Runtime and PyTorch.

With --sampling, steady workloads are recorded with and without the profiler. The last column is the
processor time that envprobe itself then adds, as a share of the workload's. Load hardly changes it.
"""

import argparse
import functools
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from unittest import mock

from envprobe.collectors.target.target import Target
from envprobe.hosts.local.local import LocalHost
from envprobe.tracing.record import record
from envprobe.tracing.timing import profiler
from tests.lab.rigs.pythons import reference_python, venv
from tests.lab.sides import BASE_VARIABLES

FILES = 100_000

MAKE_MODEL = """
import numpy as np, onnx
from onnx import TensorProto, helper, numpy_helper
random = np.random.default_rng(0)
weights = [random.normal(0, 0.04, (64, 64, 3, 3)).astype("f4") for _ in range(12)]
x = [f"x{n}" for n in range(13)]
nodes = [helper.make_node("Conv", [x[n], f"w{n}"], [x[n + 1]], pads=[1] * 4) for n in range(12)]
ends = [[helper.make_tensor_value_info(x[n], TensorProto.FLOAT, [1, 64, 56, 56])] for n in (0, 12)]
tensors = [numpy_helper.from_array(w, f"w{n}") for n, w in enumerate(weights)]
graph = helper.make_graph(nodes, "net", *ends, tensors)
opsets = [helper.make_opsetid("", 17)]
onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), "m.onnx")
"""
INFER = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 2
options.add_session_config_entry("session.intra_op.allow_spinning", "0")
session = onnxruntime.InferenceSession(sys.argv[1], options)
for _ in range(int(sys.argv[2])):
    session.run(None, {"x0": numpy.ones((1, 64, 56, 56), "f4")})
"""
THREADS = """
import threading
for _ in range(200):
    thread = threading.Thread(target=int)
    thread.start()
    thread.join()
"""
LOADER = """
import os
for folder, _, names in os.walk("data"):
    for name in names:
        with open(os.path.join(folder, name), "rb") as file:
            file.read()
"""
# Each has the greatest ratio that a default run may have, if there is one.
WORKLOADS = {
    "200 inferences": (1.05, INFER, "m.onnx", "200"),
    "import torch": (1.25, "import torch"),
    f"{FILES:,} files": (1.25, LOADER),
    "1 inference": (None, INFER, "m.onnx", "1"),
    "200 threads": (None, THREADS),
}
PYTHON = """
def descend(depth):
    return descend(depth - 1) if depth else sum(n * n for n in range(20_000))
for _ in range(3000):
    descend(40)
"""
POOL = """
import hashlib, threading
def work(data=bytes(2**22)):
    for _ in range(25):
        hashlib.sha256(data)
for _ in range(64):
    threading.Thread(target=work).start()
"""
STEADY = {
    "200 inferences": (INFER, "m.onnx", "200"),
    "plain Python": (PYTHON,),
    "64 threads": (POOL,),
}
SAMPLING_TARGET = 1.03


def clocks():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    own, children = (usage.ru_utime + usage.ru_stime for usage in usages)
    return time.perf_counter(), own + children, own


def timed(way, command):
    before = clocks()
    way(command)
    return [after - then for after, then in zip(clocks(), before, strict=True)]


def bare(command):
    subprocess.run(command, env=BASE_VARIABLES, check=True)


def recorded(command, trace_files):
    target = Target(LocalHost(), environ=BASE_VARIABLES, cwd=os.getcwd())
    with record(command, target, None, True, trace_files=trace_files) as recording:
        assert recording.run.outcome == "ok" and not recording.run.gaps, recording.run


class NoProfiler(profiler.Profiler):
    def __init__(self, tree):
        super().__init__(tree)
        self.close()


def unsampled(command):
    with mock.patch("envprobe.tracing.process.supervisor.Profiler", NoProfiler):
        recorded(command, False)


def measure(command, rounds, *ways):
    """Seconds in the first way, the ratios of elapsed and of processor time, the processor time
    added, and the part of that which is envprobe's own, as a share of the whole."""
    pairs = []
    for number in range(rounds + 1):
        times = {way: timed(way, command) for way in ways[:: 1 if number % 2 else -1]}
        pairs.append([times[way] for way in ways])
    rows = [
        (a[0], b[0] / a[0], b[1] / a[1], b[1] - a[1], (b[2] - a[2]) / a[1]) for a, b in pairs[1:]
    ]
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def make_files():
    for number in range(FILES):
        os.makedirs(f"data/{number // 1000}", exist_ok=True)
        with open(f"data/{number // 1000}/{number}.jpg", "wb") as file:
            file.write(bytes(2048))


def measure_sampling(python, rounds):
    print(f"{'':16}{'unsampled':>10}{'elapsed':>9}{'CPU':>9}{'target':>9}{'own':>8}")
    sampled, is_over = functools.partial(recorded, trace_files=False), False
    for name, words in STEADY.items():
        figures = measure([python, "-c", *words], rounds, unsampled, sampled)
        seconds, elapsed, processor, _, own = figures
        ratios = f"{elapsed:8.3f}x{processor:8.3f}x{SAMPLING_TARGET:8.2f}x"
        print(f"{name:16}{seconds:9.2f}s{ratios}{own:8.2%}", flush=True)
        is_over |= processor > SAMPLING_TARGET
    return int(is_over)


def main(rounds, trace_files, sampling):
    requirements = ["--compile-bytecode", "onnxruntime==1.20.1", "onnx==1.17.0", "numpy==1.26.4"]
    usual = str(venv("3.11", requirements))
    is_over = False
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        bare([usual, "-c", MAKE_MODEL])
        if sampling:
            return measure_sampling(usual, rounds)
        with_torch, watched = (
            str(reference_python()),
            functools.partial(recorded, trace_files=trace_files),
        )
        make_files()
        print(f"{'':16}{'bare':>9}{'elapsed':>9}{'CPU':>9}{'CPU added':>11}{'target':>9}")
        for name, (target, *words) in WORKLOADS.items():
            command = [with_torch if "torch" in name else usual, "-c", *words]
            seconds, elapsed, processor, added, _ = measure(command, rounds, bare, watched)
            row = f"{name:16}{seconds:8.2f}s{elapsed:8.3f}x{processor:8.3f}x{1000 * added:8.0f} ms"
            print(row + (f"{target:8.2f}x" if target and not trace_files else ""), flush=True)
            is_over |= bool(target and processor > target)
    return int(is_over and not trace_files)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rounds", type=int, nargs="?", default=11)
    parser.add_argument("--trace-files", action="store_true", help="measure the slower mode")
    parser.add_argument("--sampling", action="store_true", help="measure the profiler alone")
    sys.exit(main(**vars(parser.parse_args())))
