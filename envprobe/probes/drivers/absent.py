"""Which interfaces have no library at all, and so need no child of their own.

With RTLD_NOLOAD glibc searches as usual and says so if it finds nothing, but runs no driver's code.
Where a loader gives another answer, nothing is taken to be absent.
"""

import ctypes
import os
import sys
from typing import Any

from envprobe.probes.channel import emit
from envprobe.probes.drivers import cuda, gles, hsa, level_zero, nvml, opencl, vulkan
from envprobe.probes.drivers.loading import is_absent


def main(arguments: Any) -> None:
    if sys.platform == "linux":
        drivers = (cuda, gles, hsa, level_zero, nvml, opencl, vulkan)
        absent = [each for each in drivers if all(map(_is_not_found, each.NAMES["linux"]))]
        emit(not_found=[each.__name__.rpartition(".")[2] for each in absent])


def _is_not_found(name: str) -> bool:
    try:
        ctypes.CDLL(name, os.RTLD_NOLOAD)
    except OSError as error:
        return is_absent(name, str(error))
    return False
