"""Model files."""

from envprobe.report.base import Section


class Models(Section):
    pass
