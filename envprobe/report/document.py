"""The report as a whole."""

from datetime import datetime

from envprobe.report.accelerators import Accelerators
from envprobe.report.base import Model, Section, Verbatim
from envprobe.report.cpu import Cpu
from envprobe.report.display import Displayed
from envprobe.report.libraries import Libraries
from envprobe.report.limits import Limits
from envprobe.report.models import Models
from envprobe.report.packages import Packages
from envprobe.report.provenance import Provenance
from envprobe.report.python import Python
from envprobe.report.run import Run
from envprobe.report.runtimes import Runtimes
from envprobe.report.system import System
from envprobe.report.variables import Variables

SCHEMA_VERSION = 1


class Report(Displayed, Model):
    """One machine, as one process would find it."""

    schema_version: int = SCHEMA_VERSION
    envprobe_version: Verbatim | None = None
    created: datetime | None = None
    redacted: bool = False
    cpu: Cpu = Cpu()
    os: System = System()
    limits: Limits = Limits()
    variables: Variables = Variables()
    python: Python = Python()
    packages: Packages = Packages()
    libraries: Libraries = Libraries()
    accelerators: Accelerators = Accelerators()
    runtimes: Runtimes = Runtimes()
    models: Models = Models()
    run: Run = Run()
    provenance: Provenance | None = None
    """Present if any of it was read from pasted text."""

    @property
    def partial(self) -> bool:
        """Whether it was pieced together from other tools' output."""
        return self.provenance is not None and self.provenance.partial

    def sections(self) -> dict[str, Section]:
        return {name: value for name, value in self if isinstance(value, Section)}
