"""GPUs and other accelerators, and their drivers."""

from envprobe.report.base import Section


class Accelerators(Section):
    pass
