"""The processor."""

from envprobe.report.base import Section


class Cpu(Section):
    pass
