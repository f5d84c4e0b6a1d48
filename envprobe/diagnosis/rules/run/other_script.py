from envprobe.diagnosis.confidence import Basis
from envprobe.diagnosis.context import Context
from envprobe.diagnosis.remedies.steps import Manual
from envprobe.diagnosis.rule import Evidence, Mechanism, Priority, Results, Text, rule


@rule("other-script")
def other_script(here: Context, works: Context | None) -> Results:
    """The two machines did not run the same script.

    `envprobe run` records a hash of the Python script that it starts. When the hashes differ, the
    code is a suspect ahead of any version. Line endings alone change the hash, and modules that the
    script imports are not hashed, so this is possible only.

    Run the same version of the script on both machines.
    """
    ours, theirs = here.report.run.script_sha256, works.report.run.script_sha256 if works else None
    if ours and theirs and ours != theirs and here.report.run.failed:
        text = Text(
            title="The script is not the one that ran on the working machine",
            explanation="The two runs differ in their code, as well as in their environment.",
            remedies=[Manual("Get the version of the script that works, and run that")],
            evidence=[Evidence(f"script's SHA-256: {ours[:12]}", "run.script_sha256")],
            contrast=["run.script_sha256"],
        )
        priority = Priority.HIGHEST if here.outcome.in_own_code else Priority.NORMAL
        yield Mechanism(
            subject="script", basis=Basis.DIFFERENCE, text=text, priority=priority, from_run=True
        )
