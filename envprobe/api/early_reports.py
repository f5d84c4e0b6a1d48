"""Reports for a process that its launcher may kill at any moment.

mpirun sends SIGKILL within a second of SIGTERM, which is too soon to collect anything. So the
machine is read before the command starts, and the run is added to that as soon as it has ended.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from envprobe.collectors.assemble import assemble
from envprobe.collectors.machine.variables import collect_variables
from envprobe.collectors.target import choose_local
from envprobe.collectors.target.identity import find_identity
from envprobe.collectors.target.target import Target
from envprobe.hosts.local.local import LocalHost
from envprobe.report.document import Report
from envprobe.report.privacy import redaction
from envprobe.report.privacy.rewrite_strings import rewrite
from envprobe.report.privacy.secret_patterns import secrets_in
from envprobe.report.sections.run import Rank, Run
from envprobe.tracing.process.launch import locate
from envprobe.tracing.process.programs import predicted, shebang
from envprobe.tracing.result import Recording, uncollected

_UNFINISHED = "the command had not ended when this was written"


class EarlyReports:
    def __init__(
        self,
        command: Sequence[str],
        target: Target,
        rank: Rank,
        redact: bool,
        save: Callable[[Report], None],
    ) -> None:
        self._save = save
        program = predicted(
            [locate(command[0], target.environ), *command[1:]], target.environ, target.cwd
        )
        identity = find_identity(target)
        secrets = {*identity.secrets, *secrets_in(command)}
        self._identity = replace(identity, secrets=secrets) if redact else None
        started = Run(status="partial", gaps=[_UNFINISHED], source="command", rank=rank)
        self.latest = self._published(uncollected()).model_copy(update={"run": started})
        save(self.latest)

        is_direct = program is not None and not program.is_utility and not shebang(program.path)
        # Assume that a wrapper starts the active Python. `command_ended` checks that.
        python, binaries = choose_local.default_python(target.environ).python, target.binaries
        if program and is_direct:
            python = program.path if program.is_python else None
            binaries = binaries if python else (program.real_path, *binaries)
        self._python = target.python or python
        quick = replace(target, host=LocalHost(), python=self._python, binaries=binaries)
        quick = replace(quick, probe=False, models=(), inputs=())
        try:
            report = assemble(quick, "it was about to run the command", lambda step: None)
        finally:
            quick.host.close()
        self._variables = report.variables
        self._machine = self._published(report)
        # A wrapper may choose another Python, and set variables.
        known = self._machine if is_direct else _without_software(self._machine)
        self.latest = known.model_copy(update={"run": started})
        save(self.latest)

    def command_ended(self, recording: Recording) -> None:
        variables = collect_variables(recording.target)
        is_same = recording.target.python == self._python and variables == self._variables
        machine = self._machine if is_same else _without_software(self._machine)
        # There is no time to redact the whole report again.
        new = self._published(
            Report(run=recording.run, variables=variables, packages=machine.packages)
        )
        update = {"run": new.run, "variables": new.variables}
        self.latest = recording.added_to(machine).model_copy(update=update)
        self._save(self.latest)

    def _published(self, report: Report) -> Report:
        return redaction.redact(report, self._identity) if self._identity else rewrite(report, str)


def _without_software(report: Report) -> Report:
    blank = uncollected()
    names = ("variables", "python", "packages", "libraries", "runtimes")
    return report.model_copy(update={name: getattr(blank, name) for name in names})
