"""Say which test failed. pytest prints that on standard output, which a report does not hold."""

import re
from pathlib import Path

from envprobe.experiments.scratch.run_command import end_of
from envprobe.report.colour_codes import without_colour
from envprobe.report.sections.run import Run

_READ = 128 * 1024
# The summary cuts the error at the width of the terminal, so that is taken from the `E` lines.
_SUMMARY = re.compile(r"(?m)^(?:FAILED|ERROR) (\S+\.py(?:::\S+)?)(?: .*)?$")
_ERROR = re.compile(r"(?m)^E {3,}(\S.*)")


def failed_test(run: Run, stdout: Path) -> str | None:
    """As a predicate: `failed in test_io.py::test_load, with KeyError: 0`."""
    if run.outcome != "failed" or run.signal or run.exception:
        return None
    text = without_colour(end_of(stdout, _READ))
    tests, errors = _SUMMARY.findall(text), _ERROR.findall(text)
    if not tests:
        return None
    if len(tests) > 1:
        return f"failed in {tests[0]} and {len(tests) - 1} more" + (
            f", first with {errors[0]}" if errors else ""
        )
    return f"failed in {tests[0]}" + (f", with {errors[0]}" if errors else "")
