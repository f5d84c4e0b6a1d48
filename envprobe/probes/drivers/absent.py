"""Which interfaces have no library at all, and so need no child of their own.

With RTLD_NOLOAD glibc searches as usual and says so if it finds nothing, but runs no driver's code.
Where a loader gives another answer, nothing is taken to be absent.
"""

import ctypes
import os
import sys
from typing import Any

from envprobe.probes.channel import emit
from envprobe.probes.drivers.loading import is_absent
from envprobe.probes.drivers.names import NAMES


def main(arguments: Any) -> None:
    if sys.platform == "linux":
        emit(not_found=[each for each in NAMES if all(map(_is_not_found, NAMES[each]["linux"]))])


def _is_not_found(name: str) -> bool:
    try:
        ctypes.CDLL(name, os.RTLD_NOLOAD)
    except OSError as error:
        return is_absent(name, str(error))
    return False
