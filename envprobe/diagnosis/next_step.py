"""What to do when no finding explains the failure."""

from collections.abc import Sequence

from envprobe.diagnosis.result import Finding
from envprobe.report.document import Report


def next_step(findings: Sequence[Finding], fails: Sequence[Report], compared: bool) -> str | None:
    if any(finding.confidence != "possible" for finding in findings):
        return None
    where = " on both machines" if compared else ""
    runtimes = [runtime for report in fails for runtime in report.runtimes.runtimes.items]
    if any(runtime.outcome == "not probed" for runtime in runtimes):
        return f"The runtimes were not tried. Run `envprobe collect` without --no-probe{where}."
    if not runtimes and all(report.python.known for report in fails):
        return (
            "The Python that was inspected has no ML runtime. If the workload runs in another, "
            "run `envprobe collect --python PATH`; for a compiled program, `--binary PATH`."
        )
    if not any(report.models.known for report in fails):
        return f"To try the model itself, run `envprobe collect --model PATH`{where}."
    if not compared:
        return "Collect on a machine where it works, and run `envprobe diff works.json fails.json`."
    return "The environment may not be to blame. Compare the code, its settings and its input data."
