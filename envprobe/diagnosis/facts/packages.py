"""Facts about packages."""

from envprobe.diagnosis.fact import FactStream
from envprobe.report.document import Report


def facts(report: Report) -> FactStream:
    return ()
