"""Sources for a library in two releases, and a check of a finding against a real failure."""

import re

from envprobe.diagnosis import rules
from envprobe.diagnosis.engine import check
from envprobe.diagnosis.problem import Problem
from tests.verdicts import alarms

OLD = "int start() { return 0; }"
NEW = OLD + "int spawn() { return 0; }"
CALLS_SPAWN = "int spawn(); int main() { return spawn(); }"


def explained(report, outcome, code, confidence="likely"):
    """The only alarm, having seen that its signs match how the real process ended."""
    assert outcome.returncode != 0
    (finding,) = alarms(check(report))
    assert (finding.code, finding.confidence) == (code, confidence), finding
    said = outcome.stderr + ("SIGBUS" if outcome.returncode == -7 else "")
    problems = [p for rule in rules.RULES if rule.code == code for p in rule.find(report)]
    signs = [sign for each in problems if isinstance(each, Problem) for sign in each.signs]
    assert any(re.search(sign, said) for sign in signs), said
    return finding
