"""Native libraries, and which file each name resolves to."""

from envprobe.report.base import Section


class Libraries(Section):
    pass
