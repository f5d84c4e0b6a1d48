"""Every rule. Of several results with one cause, the earlier rule's leads the finding."""

from functools import cache

from envprobe.diagnosis.data_files import read_data
from envprobe.diagnosis.rule import Rule
from envprobe.messages.entries import entries


@cache
def all_rules() -> list[Rule]:
    from envprobe.diagnosis.rules import (
        accelerators,
        known,
        libraries,
        machine,
        messages,
        models,
        packages,
        run,
        runtimes,
        speed,
    )

    families = (models, packages, libraries, accelerators, machine, runtimes, run, speed, known)
    return [*(rule for family in families for rule in family.RULES), *messages.message_rules()]


def explanations() -> dict[str, str]:
    """What `envprobe explain` prints for each code."""
    findings = filter(None, (entry.finding for entry in reversed(entries())))
    texts = {each.code: each.explain.strip() for each in findings if each.explain}
    texts.update((rule.code, rule.text) for rule in reversed(all_rules()) if rule.text)
    texts.update(read_data("rules/explanations.toml"))
    return texts
