"""Any saved text as a report: a block, JSON, or failing those, other tools' output."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from envprobe.pasted.blocks import find_blocks
from envprobe.pasted.blocks_json import MOST_REPORTS, find_documents
from envprobe.pasted.sources import Message, as_thread, unwrap
from envprobe.report.block import Allowance, OverLimit, read_block
from envprobe.report.document import Report
from envprobe.report.files import NotAReport, ReportError, is_ours, loads, validate
from envprobe.report.frames import VERSION, Frame

_UNREADABLE = "its block is damaged or cut off, and nothing in it can be read"


@dataclass
class Reading:
    """One report in a text."""

    report: Report
    warnings: list[str] = field(default_factory=list)
    beside: str = ""
    """What its author wrote around it, without anything that envprobe wrote."""


def read_reports(text: str) -> list[Reading]:
    """The distinct reports in `text`, in order. There is at least one, or a `ReportError`."""
    if (report := _whole_document(text)) is not None:
        return [Reading(report)]
    rests: list[Message] = []
    frames: dict[bytes, list[Frame]] = {}
    # Each report, or the id of its block, with the message in which it first appears.
    found: list[tuple[int, bytes | Reading]] = []
    errors: list[ReportError] = []
    versions: set[int] = set()
    summary = False
    for number, message in enumerate(unwrap(text)):
        sighting = find_blocks(message.text)
        for frame in sighting.frames:
            if frame.block not in frames:
                found.append((number, frame.block))
            frames.setdefault(frame.block, []).append(frame)
        documents = find_documents(sighting.rest)
        doubt = ["its JSON was re-wrapped, so spaces in it may be wrong"] * documents.rewrapped
        found += ((number, Reading(report, [*doubt])) for report in documents.reports)
        if len(found) > MOST_REPORTS:
            raise OverLimit(f"it holds over the limit of {MOST_REPORTS} reports")
        errors += documents.errors
        if VERSION in sighting.versions and not sighting.frames:
            errors.append(ReportError(_UNREADABLE))
        versions.update(sighting.versions)
        summary |= sighting.summary
        rests.append(Message(documents.rest, message.author))
    if max(versions, default=0) > VERSION and not frames:
        raise ReportError(
            f"its block is of format {max(versions)}, and this envprobe reads up to {VERSION}; "
            "upgrade envprobe"
        )
    placed = list(_distinct(found, frames, errors))
    for number, reading in placed:
        others = {other for other, each in placed if each is not reading}
        reading.beside = _beside(rests, number, others)
        reading.warnings += dict.fromkeys(f"another report was passed over: {e}" for e in errors)
    return [reading for _, reading in placed] or [_from_dumps(text, rests, errors, summary)]


def log_text(text: str) -> str:
    """A log, or a thread that holds one, without the reports and replies in it."""
    messages = unwrap(text)
    return as_thread(
        [
            Message(find_documents(find_blocks(each.text).rest).rest, each.author)
            for each in messages
        ]
    )


def _whole_document(text: str) -> Report | None:
    """The usual case, in which nothing needs undoing."""
    try:
        data = json.loads(text) if text.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None
    if data and data.keys() >= {"verdict", "findings"}:
        # It is refused, before the errors that it quotes can be taken for a log.
        return loads(text)
    return validate(data) if data and "schema_version" in data and is_ours(data) else None


def _distinct(
    found: list[tuple[int, bytes | Reading]],
    frames: dict[bytes, list[Frame]],
    errors: list[ReportError],
) -> Iterator[tuple[int, Reading]]:
    allowance = Allowance()
    seen: list[Report] = []
    for number, each in found:
        try:
            reading = each if isinstance(each, Reading) else _unpack(frames[each], allowance)
        except OverLimit:
            raise
        except ReportError as error:
            errors.append(error)
            continue
        if reading.report not in seen:
            seen.append(reading.report)
            yield number, reading


def _unpack(frames: list[Frame], allowance: Allowance) -> Reading:
    report, lost, damaged = read_block(frames, allowance)
    if not damaged:
        return Reading(report)
    what = f"; lost, wholly or in part: {', '.join(lost)}" if lost else ""
    return Reading(report, [f"its block is damaged or cut off{what}"])


def _beside(rests: list[Message], number: int, others: set[int]) -> str:
    """A traceback joined to the wrong report would turn a diagnosis round, so doubt joins none."""
    if number in others:
        return ""
    if others:
        return rests[number].text
    author = rests[number].author
    # `gh issue view --json body,comments` does not say who wrote the opening post.
    own = [
        each
        for at, each in enumerate(rests)
        if at == number or (author and each.author == author) or (at == 0 and not each.author)
    ]
    return "\n".join(each.text for each in own)


def _from_dumps(
    text: str, rests: list[Message], errors: list[ReportError], summary: bool
) -> Reading:
    from envprobe.pasted.dumps import read_dumps

    if summary and not errors:
        errors.append(
            ReportError(
                "it has envprobe's summary but not the block under it; "
                "save the comment's source, or unfold it before copying"
            )
        )
    report = read_dumps(as_thread(rests)) if text.strip() else None
    if report is not None:
        return Reading(report, [f"{error}; read the text around it" for error in errors[:1]])
    if errors:
        raise errors[0]
    # It says what the text is instead.
    with contextlib.suppress(NotAReport):
        loads(text.lstrip()[:100_000])
    raise NotAReport(
        "it is not an envprobe report, and holds no output that envprobe knows (a traceback, "
        "pip list, collect_env, lscpu, nvidia-smi...); make a report with `envprobe collect`"
    )
