"""Run every collector on a target, and put the report together."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from envprobe.collectors.background import in_background
from envprobe.collectors.head_start import get_head_start
from envprobe.collectors.target import Target

if TYPE_CHECKING:
    from envprobe.report.document import Report

Progress = Callable[[str], None]


def assemble(target: Target, chosen_because: str, progress: Progress) -> "Report":
    """The report, not yet redacted."""
    progress("Asking the interpreter")
    head_start = in_background(lambda: get_head_start(target, chosen_because))
    # Importing the other collectors takes long enough for the first children to be well under way.
    from envprobe.collectors.sections import collect_sections

    return collect_sections(target, head_start, progress)
