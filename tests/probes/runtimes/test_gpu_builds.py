"""What the probes make of answers that only a GPU build gives, from fakes of those builds."""

import pytest

from tests.support.fake_runtimes import add_runtime, probed


def probe_of(env, name, source):
    # The fake ONNX Runtime brings NumPy along.
    add_runtime(env).install(name, "1.0", {f"{name}/__init__.py": f"__version__ = '1.0'\n{source}"})
    return probed(env).runtimes.named(name)


TENSORRT = """
import ctypes, functools, operator
from types import SimpleNamespace

def count(pointer):
    pointer._obj.value = 1

ctypes.CDLL = lambda name: SimpleNamespace(
    cuInit=lambda _: 0, cuDeviceGetCount=count, cuDeviceGetName=lambda *_: 0
)

class Logger(int):
    WARNING = 2

# As with compiled bindings, the error has no frame of its own.
Builder = functools.partial(operator.add, type("nullptr", (), {})())
"""

JAX = """
import numpy
from types import SimpleNamespace

config = SimpleNamespace(jax_default_matmul_precision=None)
local_devices = lambda: [
    SimpleNamespace(platform="gpu", id=n, device_kind="card", compute_capability=capability)
    for n, capability in enumerate(["7.5", "8.6"])
]
device_put = lambda arrays, device: arrays
jit = lambda function: function
"""

TENSORFLOW = """
from types import SimpleNamespace

stated = {"cuda_version": "64_112", "cudnn_version": "64_8"}
sysconfig = SimpleNamespace(get_build_info=lambda: stated)
"""


def test_tensorrt_that_cannot_start_cuda_is_no_gap_of_ours(env):
    [device] = probe_of(env, "tensorrt", TENSORRT).devices.items
    assert device.starts is False
    assert "could not make a builder" in device.error


def test_jax_uses_tf32_from_ampere_on(env):
    devices = probe_of(env, "jax", JAX).devices.items
    assert [(each.architecture, each.precision, each.starts) for each in devices] == [
        ("sm_75", "f32", True),
        ("sm_86", "tf32", True),
    ]


def test_tensorflow_for_windows_is_not_built_for_cuda_64(env):
    runtime = probe_of(env, "tensorflow", TENSORFLOW)
    assert (runtime.cuda_version, runtime.cudnn_version) == ("11.2", "8")


def test_a_provider_starts_only_if_one_of_its_own_kernels_runs(env):
    only_blas_works = """
        if provider != CPU and b"Abs" in model:
            raise RuntimeError("CUDA error cudaErrorNoKernelImageForDevice")
    """
    add_runtime(env, listed="providers = ['CUDAExecutionProvider', CPU]", computed=only_blas_works)
    providers = probed(env).runtimes.named("onnxruntime").providers.items
    starts = {each.name: each.starts for each in providers}
    assert starts == {"CUDAExecutionProvider": False, "CPUExecutionProvider": True}


@pytest.mark.parametrize(("number", "version"), [(8906, "8.9.6"), (91002, "9.10.2")])
def test_jax_states_the_cudnn_that_it_was_built_with(env, number, version):
    stated = f"""
import sys
versions = SimpleNamespace(cudnn_build_version=lambda: {number})
sys.modules["jax._src.lib"] = SimpleNamespace(cuda_versions=versions)
"""
    assert probe_of(env, "jax", JAX + stated).cudnn_version == version
