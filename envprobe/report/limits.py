"""What the process may use."""

from envprobe.report.base import Section


class Limits(Section):
    pass
