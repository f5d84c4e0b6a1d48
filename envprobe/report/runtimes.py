"""ML runtimes, each as a child process found it."""

from typing import Literal

from envprobe.report.base import Failure, Listing, Model, Section, Verbatim


class RuntimeDevice(Model):
    name: Verbatim
    description: Verbatim | None = None
    precision: Verbatim | None = None
    """What it computes in unless told otherwise."""


class Runtime(Model):
    name: Verbatim
    """Its top-level module: `openvino`, `tflite_runtime`."""
    distribution: str | None = None
    version: Verbatim | None = None
    build: Verbatim | None = None
    outcome: Literal["ok", "failed", "not probed"] = "not probed"
    failure: Failure | None = None
    devices: Listing[RuntimeDevice] = Listing[RuntimeDevice]()
    libraries: Listing[str] = Listing[str]()
    """Paths of the libraries that the probe had loaded when it ended."""


class Runtimes(Section):
    runtimes: Listing[Runtime] = Listing[Runtime]()
