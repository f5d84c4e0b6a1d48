"""From reports to findings: facts, differences, rules and ranking."""
