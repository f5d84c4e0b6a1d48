"""How a stable report was collected, so that `diff` can ask for the same options."""

from envprobe.report.base import Model


class Baseline(Model):
    """The options of `collect --stable`. A path in the project begins with `<project>`."""

    python: str | None = None
    binaries: list[str] = []
    models: list[str] = []
    inputs: list[str] = []
    probe: bool = True
    driver_timeout: float | None = None
    runtime_timeout: float | None = None
    host: bool = False
    """Whether `--host` was given. Its address is not kept."""
    pid: bool = False
    """Whether `--pid` was given."""
