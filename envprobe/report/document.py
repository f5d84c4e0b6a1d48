"""The report as a whole."""

from datetime import datetime

from envprobe.report.base import Model, Section, Verbatim
from envprobe.report.display import Displayed
from envprobe.report.sections.accelerators import Accelerators
from envprobe.report.sections.baseline import Baseline
from envprobe.report.sections.cpu import Cpu
from envprobe.report.sections.libraries import Libraries
from envprobe.report.sections.limits import Limits
from envprobe.report.sections.models import Models
from envprobe.report.sections.packages import Packages
from envprobe.report.sections.provenance import Provenance
from envprobe.report.sections.python import Python
from envprobe.report.sections.run import Run
from envprobe.report.sections.runtimes import Runtimes
from envprobe.report.sections.system import System
from envprobe.report.sections.variables import Variables

SCHEMA_VERSION = 1


class Report(Displayed, Model):
    """One machine, as one process sees it."""

    schema_version: int = SCHEMA_VERSION
    envprobe_version: Verbatim | None = None
    created: datetime | None = None
    redacted: bool = False
    baseline: Baseline | None = None
    """Present in a report from `collect --stable`."""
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


def lost_connection(report: Report) -> str | None:
    """The gap that a lost connection left in the report, if there is one."""
    gaps = (gap for section in report.sections().values() for gap in section.gaps)
    return next((gap for gap in gaps if gap.startswith("the connection was lost")), None)
