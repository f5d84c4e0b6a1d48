"""NVIDIA's libraries that the container toolkit mounts from the host."""

import re

from envprobe.diagnosis.context import Context

_FROM_HOST = re.compile(
    r"lib(cuda|nvcuvid|nvoptix|nvidia-[\w-]+|cudadebugger|dxcore|nvrm\w*|nvdla\w*)\.so"
)


def is_mounted_at_start(here: Context, name: str) -> bool:
    """An image or a stopped container lacks the file, or has only its empty mount point."""
    return bool(_FROM_HOST.match(name)) and here.report.cpu.status == "skipped"
