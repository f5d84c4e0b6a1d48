"""Other tools' output, as a partial report."""

from envprobe.report.document import Report


def read_dumps(text: str) -> Report | None:
    """What the text says of one machine. None if nothing in it is recognised."""
    return None


def join(report: Report, text: str) -> Report:
    """`report`, with the traceback, backtrace or log in `text`. Its own facts are never changed."""
    return report
