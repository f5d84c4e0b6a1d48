"""The variables that hide every GPU from CUDA or from ROCm."""

import re
from collections.abc import Mapping

from envprobe.diagnosis.context import Context

_CUDA, _HIP, _ROCR = "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"
_ANY_NUMBER = 10_000


def hiding_variable(here: Context, api: str | None) -> str | None:
    if api == "cuda":
        return _CUDA if _hides_from_cuda(here) else None
    return _hiding_from_rocm(here.report.variables.values, _radeons(here)) if api == "hsa" else None


def repeats_a_gpu(value: str) -> bool:
    """CUDA refuses such a list as a whole (PyTorch's `_parse_visible_devices` does the same)."""
    words = [word.strip() for word in value.partition("-1")[0].split(",") if word.strip()]
    return len(set(words)) < len(words)


def _hides_from_cuda(here: Context) -> bool:
    section, value = here.report.accelerators, here.report.variables.values.get(_CUDA)
    if value is None or section.driver("cuda").devices.items:
        return False
    if value in ("", "-1") or repeats_a_gpu(value):
        return True
    # A list that begins with a GPU that is there cannot hide them all.
    first = re.match(r"\s*(\d{1,4})\s*(,|$)", value)
    count = max(1, len(section.driver("nvml").devices.items))
    found_none = section.driver("cuda").error == "CUDA_ERROR_NO_DEVICE"
    return found_none and not (first and int(first[1]) < count)


def _hiding_from_rocm(variables: Mapping[str, str], count: int) -> str | None:
    """The HSA runtime applies its list first (amd_filter_device.cpp). HIP then chooses among what
    is left (rocdevice.cpp), so HSA still lists a GPU that HIP hides. An empty list selects none."""
    for name in (_ROCR, _HIP if _HIP in variables else _CUDA):
        if name in variables and not (count := _selected(variables[name], count)):
            return name
    return None


def _selected(value: str, count: int) -> int:
    """How many GPUs the list names before the first that does not exist. UUIDs are trusted."""
    chosen = set()
    for word in (word.strip().upper() for word in value.strip('"').split(",")):
        if not (word.startswith("GPU-") or (re.fullmatch(r"\d{1,4}", word) and int(word) < count)):
            break
        chosen.add(word)
    return len(chosen)


def _radeons(here: Context) -> int:
    """At most this many are numbered. ROCm skips a GPU that was not given to the process."""
    devices = here.report.accelerators.devices
    given = [
        device
        for device in devices.items
        if (device.vendor, device.kind) == ("AMD", "gpu")
        and all(node.access not in ("missing", "withheld") for node in device.nodes or ())
    ]
    return len(given) if devices.complete and given else _ANY_NUMBER
