"""TensorFlow. It opens the GPU's driver before it computes anything, even on the CPU."""

import re
from typing import Any, Dict, Optional

from envprobe.probes.runtimes import steps, tflite, trial
from envprobe.probes.runtimes.steps import optional


def main(arguments: Dict[str, Any]) -> None:
    trial.probe_or_try(arguments, probe, lambda path, _, how: tflite.load("tensorflow", path, how))


def probe() -> None:
    steps.stage("import")
    import tensorflow as tf

    built = optional(lambda: tf.sysconfig.get_build_info()) or {}
    steps.facts(
        version=tf.__version__,
        build=optional(lambda: tf.version.GIT_VERSION),
        cuda_version=_release(built.get("cuda_version")),
        cudnn_version=_release(built.get("cudnn_version")),
        gpu_architectures=sorted(built.get("cuda_compute_capabilities", [])),
    )
    if not tf.executing_eagerly():
        raise steps.Unsupported("it does not execute eagerly, as TensorFlow 2 does")
    with steps.asking_drivers():
        cards = tf.config.experimental.list_physical_devices("GPU")
        for index, card in enumerate(cards):
            _describe(tf, "GPU:{}".format(index), card)
    steps.stage("infer")
    _compute(tf, "CPU:0")
    steps.device("CPU:0", kind="cpu", precision="f32", starts=True)
    steps.all_listed()
    steps.works()
    tf.config.set_soft_device_placement(False)
    for index in range(len(cards)):
        with steps.trying("GPU:{}".format(index)):
            _compute(tf, "GPU:{}".format(index))


def _release(stated: Optional[str]) -> Optional[str]:
    """Windows builds state the end of a DLL's name: `64_112` for CUDA 11.2, `64_8` for cuDNN 8."""
    found = re.fullmatch(r"64_(\d\d?)(\d?)", stated or "")
    return ".".join(filter(None, found.groups())) if found else stated


def _compute(tf: Any, device: str) -> None:
    with tf.device("/" + device):
        steps.check(tf.abs(tf.matmul(tf.constant(steps.INPUT), tf.constant(steps.WEIGHTS))).numpy())


def _describe(tf: Any, name: str, card: Any) -> None:
    details = optional(lambda: tf.config.experimental.get_device_details(card)) or {}
    capability = details.get("compute_capability")
    allowed = optional(lambda: tf.config.experimental.tensor_float_32_execution_enabled())
    steps.device(
        name,
        kind="gpu",
        description=details.get("device_name"),
        architecture="sm_{}{}".format(*capability) if capability else None,
        precision="tf32" if allowed and capability and capability[0] >= 8 else "f32",
    )
