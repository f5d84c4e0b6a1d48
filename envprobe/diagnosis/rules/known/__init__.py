"""Known issues: faults that others have reported, and that no mechanism here can observe."""

from envprobe.diagnosis.problem import SingleRule
from envprobe.diagnosis.rules.known import issues

RULES: tuple[SingleRule, ...] = (issues.known_issue,)
