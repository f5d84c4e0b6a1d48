"""How a probe answers: one marked line of JSON per record, written at once.

Whatever a probe said before it crashed has arrived, and what `sitecustomize`, a wrapper script or
a runtime prints cannot be mistaken for it.
"""

import json
import os
from typing import Any

MARKER = b"@envprobe@"

_descriptor = 1


def take_stdout() -> None:
    """Keep standard output for records, and send everyone else's to standard error."""
    global _descriptor
    _descriptor = os.dup(1)
    os.dup2(2, 1)


def emit(**record: Any) -> None:
    send(b"\n" + MARKER + json.dumps(record, default=str).encode("ascii") + b"\n")


def send(data: bytes) -> None:
    while data:
        data = data[os.write(_descriptor, data) :]


def descriptor() -> int:
    return _descriptor


def stage(name: str) -> None:
    """Say what is about to be tried, so that a death can be put down to it."""
    emit(stage=name)
