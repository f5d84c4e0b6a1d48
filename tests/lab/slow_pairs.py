"""Pairs of sides on which one job succeeds, and the second is clearly slower."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from .rigs.cache import LAB, cached, execute, tool
from .rigs.debian import LIBRARIES, unpacked
from .rigs.pythons import venv
from .rigs.systems import HASWELL, on_x86
from .sides import Side, script, wrapper

NUMPY = "numpy==1.26.4"
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


class Pair(NamedTuple):
    sides: Callable[[], tuple[Side, Side]]
    code: str
    """Of the first finding."""
    words: str
    """What its title must hold."""
    confidence: str = "likely"


PAIRS: dict[str, Pair] = {}


def pair(*expected):
    def register(sides):
        PAIRS[sides.__name__.replace("_", "-")] = Pair(sides, *expected)

    return register


def job(name, *requirements, **fields):
    python = venv("3.11", *([["--compile-bytecode", *requirements]] if requirements else []))
    return Side(python=python, arguments=script("timed_jobs", name), **fields)


def setting(side, **variables):
    return replace(side, variables={**side.variables, **variables})


def on_one_cpu(side):
    return replace(side, wrapper=("taskset", "-c", min(os.sched_getaffinity(0))))


def without_perf(side):
    return replace(side, wrapper=(*side.wrapper, sys.executable, LAB / "wrappers/without-perf.py"))


def sentence_encoder():
    fetch = "import huggingface_hub as hub, sys; "
    fetch += (
        "hub.hf_hub_download('Xenova/all-MiniLM-L6-v2', 'onnx/model.onnx', local_dir=sys.argv[1])"
    )

    def build(folder):
        execute(venv("3.11", ["huggingface-hub==0.26.2"]), "-c", fetch, folder)

    return cached("model", [fetch], build) / "onnx/model.onnx"


@pair("narrow-instruction-set", "ONEDNN_MAX_CPU_ISA")
def capped_isa():
    side = job("convolutions", "openvino==2024.6.0", NUMPY)
    return side, setting(side, ONEDNN_MAX_CPU_ISA="SSE41")


@pair("too-many-threads", "OMP_NUM_THREADS=64")
def oversubscribed():
    side = job("trees", "lightgbm==4.5.0", NUMPY)
    return on_one_cpu(side), on_one_cpu(setting(side, OMP_NUM_THREADS="64"))


@pair("fewer-cpus", "1 CPU")
def fewer_cpus():
    side = job("embeddings", "onnxruntime==1.20.1", NUMPY, model=sentence_encoder())
    return side, on_one_cpu(side)


@pair("slow-variable", "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION")
def protobuf_in_python():
    side = job("messages", "protobuf==5.28.3")
    return side, setting(side, PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION="python")


@pair("python-fallback", "yaml")
def yaml_without_libyaml():
    """The second is what pip builds from source where libyaml's headers are missing."""
    side = job("settings", "pyyaml==6.0.2")

    def build(folder):
        execute(sys.executable, "-m", "uv", "venv", "--python", side.python, folder)
        execute(
            *(sys.executable, "-m", "uv", "pip", "install", "--python", folder / "bin/python"),
            *("--no-cache", "--compile-bytecode", "--no-binary=pyyaml", "pyyaml==6.0.2"),
            variables={"PYYAML_FORCE_LIBYAML": "0"},
        )

    return side, replace(side, python=cached("venv", ["pyyaml, plain"], build) / "bin/python")


@pair("slow-library", "BLAS")
def reference_blas():
    """Debian's NumPy, with each of the two BLAS libraries that it accepts."""
    packages = ("python3-numpy", "libblas3", "liblapack3", "libopenblas0-pthread", "libgfortran5")
    root = unpacked(*packages, "libquadmath0", dependencies=False)
    variables = {**ONE_THREAD, "PYTHONPATH": root / "usr/lib/python3/dist-packages"}
    side = replace(job("products", variables=variables), python=Path("/usr/bin/python3"))
    paths = (
        ":".join(str(root / LIBRARIES / name) for name in (*names, ""))
        for names in (["openblas-pthread"], ["blas", "lapack"])
    )
    return tuple(setting(side, LD_LIBRARY_PATH=path) for path in paths)


@pair("narrow-instruction-set", "OPENBLAS_CORETYPE")
def old_blas_kernels():
    side = job("products", NUMPY, variables=ONE_THREAD)
    return side, setting(side, OPENBLAS_CORETYPE="Prescott")


@pair("emulation", "QEMU")
def emulated():
    side = job("records")
    return side, on_x86(HASWELL, side)


@pair("tighter-limit", "quota")
def cpu_quota():
    side = job("products", NUMPY)
    limit = wrapper("limit-cpu", 10_000)
    return side, replace(side, binary="sh", arguments=(*limit[1:], *side.workload))


@pair("no-bytecode-cache", "compil")
def no_bytecode():
    side = job("first_answer", "sympy==1.13.3")

    def build(folder):
        ignored = shutil.ignore_patterns("__pycache__")
        source = side.python.parents[1]
        shutil.copytree(source, folder, symlinks=True, ignore=ignored, dirs_exist_ok=True)

    bare = cached("venv", [side.python, "without bytecode"], build) / "bin/python"
    return side, setting(replace(side, python=bare), PYTHONDONTWRITEBYTECODE="1")


@pair("slow-variable", "PYTHONTRACEMALLOC")
def traced_allocations():
    side = job("records")
    return side, setting(side, PYTHONTRACEMALLOC="1")


@pair("slow-variable", "NUMBA_DISABLE_JIT")
def jit_switched_off():
    side = job("kernel", "numba==0.60.0", NUMPY)
    return side, setting(side, NUMBA_DISABLE_JIT="1")


@pair("paging", "memory")
def model_larger_than_memory():
    side = job("mapped_weights")
    limit = wrapper("limit-memory", 96 * 2**20)
    return side, replace(side, binary="sh", arguments=(*limit[1:], *side.workload))


@pair("slow-library", "libnearest.so", "possible")
def debug_build():
    """Nothing in a report says how a library was optimised, so this stays a suspect."""
    source = LAB / "native/nearest.c"

    def built(*flags):
        def build(folder):
            compiler = tool("cc", "to build a library")
            execute(compiler, "-shared", "-fPIC", *flags, source, "-o", folder / "libnearest.so")

        folder = cached("library", [source.read_text(), flags], build)
        return setting(job("search"), LD_LIBRARY_PATH=folder)

    return built("-O3", "-ffast-math"), built("-O0")
