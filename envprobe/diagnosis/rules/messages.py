"""The rules that need no code: one for each finding code in the catalogue of messages."""

from collections.abc import Iterator
from functools import cache, partial

from envprobe.diagnosis.confidence import Basis, Doubt
from envprobe.diagnosis.context import Context
from envprobe.diagnosis.remedies.read_remedies import read_remedies
from envprobe.diagnosis.rule import Cause, Evidence, Expect, Mechanism, Priority, Rule, Text
from envprobe.diagnosis.wording import clipped
from envprobe.messages.entries import EntryFinding, entries
from envprobe.messages.process import ProcessErrors, file_name, read_failure
from envprobe.messages.scan import Message

_GROUPS = ("library", "symbol", "module", "name", "needed", "found")
_MAY_BE_A_MISTAKE = Doubt("A mistake in the code or its settings can give this error too.", True)


@cache
def message_rules() -> list[Rule]:
    texts: dict[str, str] = {}
    for finding in filter(None, (entry.finding for entry in entries())):
        texts[finding.code] = texts.get(finding.code) or (finding.explain or "").strip()
    return [Rule(code, partial(_find, code), text, fallback=True) for code, text in texts.items()]


def _find(code: str, here: Context, works: Context | None) -> Iterator[Mechanism]:
    seen = set()
    for errors in _processes(here):
        named = (each for each in errors.messages if each.entry.finding)
        # If several entries have the same kind, the first in the catalogue gives the text.
        for message in sorted(named, key=lambda each: entries().index(each.entry)):
            finding = message.entry.finding
            if finding and finding.code == code and message.kind not in seen:
                seen.add(message.kind)
                is_over = errors is not here.errors or here.report.run.outcome is not None
                yield _mechanism(message, finding, is_over)


def _processes(here: Context) -> Iterator[ProcessErrors]:
    yield here.errors
    runtimes = here.report.runtimes
    failures = [each.failure for each in runtimes.runtimes.items]
    failures += (each.failure for each in runtimes.trials.items)
    yield from (read_failure(each, "runtimes") for each in failures if each)


def _mechanism(message: Message, finding: EntryFinding, is_over: bool) -> Mechanism:
    """`is_over` says that the report tells how the process ended. A pasted line alone does not."""
    words = {group: clipped(getattr(message, group) or "", 100) for group in _GROUPS}
    words["library"] = clipped(file_name(message.library or ""), 100)
    return Mechanism(
        subject=finding.package or message.kind,
        culprit=message.kind,
        basis=Basis.MESSAGE if finding.basis == "message" else Basis.SUSPECTED,
        text=Text(
            title=finding.title.format(**words),
            explanation=finding.explanation.format(**words),
            remedies=read_remedies(finding.remedies, **words),
            evidence=[Evidence(message.text, message.where)],
            contrast=[f"packages.{finding.package}"] if finding.package else [],
        ),
        causes=[Cause("message", finding.code)],
        affects=[finding.package] if finding.package else [],
        expects=[Expect(message.kind)],
        effect="silent" if finding.silent else "error",
        doubts=[_MAY_BE_A_MISTAKE] * (finding.basis == "doubtful"),
        priority=Priority.HIGHEST if finding.basis == "doubtful" else Priority.HIGH,
        only_if_seen=is_over and not finding.silent,
    )
