"""JAX. It starts all of its backends at once, the GPU's among them."""

import importlib
import re
from typing import Any, Dict

from envprobe.probes.runtimes import steps
from envprobe.probes.runtimes.steps import optional


def main(arguments: Dict[str, Any]) -> None:
    steps.run(probe, arguments)


def probe() -> None:
    steps.stage("import")
    import jax
    import numpy

    jaxlib = optional(lambda: "jaxlib " + jax.lib.__version__)
    steps.facts(version=jax.__version__, build=jaxlib, cudnn_version=optional(_built_for_cudnn))
    with steps.asking_drivers():
        others = [each for each in jax.local_devices() if each.platform != "cpu"]
        # JAX_PLATFORMS can leave the CPU out.
        processors = optional(lambda: jax.devices("cpu")) or []

    def compute(device: Any) -> None:
        arrays = [numpy.array(each, "float32") for each in (steps.INPUT, steps.WEIGHTS)]
        steps.check(numpy.asarray(jax.jit(jax.numpy.matmul)(*jax.device_put(arrays, device))))

    if processors:
        steps.stage("infer")
        compute(processors[0])
        steps.device("cpu", kind="cpu", precision="f32", starts=True)
    steps.works()
    named = [("{}:{}".format(each.platform, each.id), each) for each in others]
    for name, device in named:
        kind = "npu" if device.platform == "tpu" else "gpu"
        steps.device(name, kind=kind, description=device.device_kind, **_nvidia(jax, device))
    steps.all_listed()
    for name, device in named:
        with steps.trying(name):
            compute(device)


def _nvidia(jax: Any, device: Any) -> Dict[str, str]:
    found = re.fullmatch(r"(\d+)\.(\d)", str(optional(lambda: device.compute_capability)))
    if found is None:
        return {}
    # From Ampere on, products use TF32 unless more is asked for.
    exact = optional(lambda: jax.config.jax_default_matmul_precision) in ("float32", "highest")
    tf32 = int(found.group(1)) >= 8 and not exact
    return {"architecture": "sm_" + "".join(found.groups()), "precision": "tf32" if tf32 else "f32"}


def _built_for_cudnn() -> str:
    """8.9.6 is numbered 8906, and 9.1.0 is 90100."""
    number = importlib.import_module("jax._src.lib").cuda_versions.cudnn_build_version()
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)
    return "{}.{}.{}".format(major, *divmod(rest, 100))
