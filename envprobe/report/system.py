"""The operating system."""

from envprobe.report.base import Section


class System(Section):
    pass
