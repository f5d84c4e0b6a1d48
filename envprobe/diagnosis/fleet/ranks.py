"""The processes of one parallel job: how each ended, and which failed first.

Clocks of nodes differ, so the order comes from the way in which each process ended. Times are
compared only within one node.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from envprobe.diagnosis.context import Context
from envprobe.diagnosis.result import Ending
from envprobe.diagnosis.wording import clipped, listed
from envprobe.messages.scan import scan
from envprobe.report.sections.run import Rank, Run

# What a program raises because it was told to stop.
_ASKED_TO_STOP = re.compile(r"KeyboardInterrupt|SystemExit|Signal|SIGTERM|Cancelled")
# A rank that waits for the others spins in these.
_WAITS_IN = re.compile(r"lib(?:mpi|open-pal|pmix|uc[pstm]|fabric|nccl|rccl|gloo|cuda\.)|mca_")
_LAST_LINES = 30


class Process(NamedTuple):
    """What is kept of one rank's report."""

    rank: Rank
    node: str | None
    """From the file's name, since a report holds no host name."""
    created: float
    ending: Ending
    description: str
    is_whole: bool
    seconds: dict[str, float]
    """`ran`, `computed` and `waited for a CPU`, where they are known."""


def process_of(name: str, here: Context) -> Process | None:
    report, run = here.report, here.report.run
    if run.rank is None or run.rank.size < 2:
        return None
    run_as_failure = Context(report.model_copy(update={"run": as_failure(run)}))
    return Process(
        run.rank,
        _node(name, run.rank),
        report.created.timestamp() if report.created else 0.0,
        _ending(as_failure(run)),
        run_as_failure.outcome.description or "",
        report.packages.known or report.libraries.known,
        _seconds(run),
    )


def as_failure(run: Run) -> Run:
    """A process may be stopped while it is already shutting down after an error of its own."""
    if (
        run.outcome == "interrupted"
        and run.exception
        and not _ASKED_TO_STOP.search(run.exception.type)
    ):
        return run.model_copy(update={"outcome": "failed", "signal": None})
    return run


def _ending(run: Run) -> Ending:
    if not run.failed:
        return "ok" if run.outcome == "ok" else "stopped" if run.outcome else "unfinished"
    if run.exception:
        text = "\n".join(f"{each.type}: {each.message[:4000]}" for each in run.exceptions)
    else:
        text = "\n".join((run.output or "").splitlines()[-_LAST_LINES:])
    if any(message.kind == "peer-lost" for message in scan(text)):
        return "lost-peer"
    if run.outcome == "timeout":
        return "timeout"
    # A launcher may signal the command without signalling envprobe.
    return "stopped" if run.signal == "SIGTERM" else "failed"


def _node(name: str, rank: Rank) -> str | None:
    name = re.sub(r"(?:\.restart\d+)?(?:\.rank\d+(?:\.\d+)?)?(?:\.json)?$", "", name, count=1)
    name = name.removeprefix("envprobe-run-")
    own = rf"(?:rank[-_]?)?{rank.number}"
    host, found = re.subn(rf"(?:^|[-_./\\]){own}$", "", name)
    if not found:
        host = re.sub(rf"^{own}[-_.]", "", name)
    return host or None


def _seconds(run: Run) -> dict[str, float]:
    seconds = {"ran": run.duration}
    if (timing := run.timing) and timing.processor_seconds is not None:
        aside = (s.seconds for s in timing.shares if s.kind == "imports" or _WAITS_IN.match(s.name))
        seconds["ran"] = run.duration and run.duration - (timing.startup_seconds or 0.0)
        seconds["computed"] = timing.processor_seconds - sum(aside)
        seconds["waited for a CPU"] = timing.cpu_wait_seconds
    return {name: value for name, value in seconds.items() if value is not None}


def latest_job(processes: Sequence[Process]) -> list[int]:
    """The positions of one report for each rank: of the newest job, before any restart."""
    newest = max(processes, key=lambda each: each.created).rank
    chosen: dict[int, int] = {}
    order = sorted(enumerate(processes), key=lambda pair: (pair[1].rank.attempt, -pair[1].created))
    for at, each in order:
        if (each.rank.job, each.rank.size) == (newest.job, newest.size):
            chosen.setdefault(each.rank.number, at)
    return [chosen[number] for number in sorted(chosen)]


def with_nodes(processes: Sequence[Process]) -> list[Process]:
    """Use the launcher's numbers where the files' names do not tell the nodes apart."""
    numbers = defaultdict(set)
    for each in processes:
        numbers[each.node].add(each.rank.node)
    if len(numbers) == 1:
        # A name that all the files share may not be a host's.
        processes = [each._replace(node=None) for each in processes]
        numbers = defaultdict(set, {None: set().union(*numbers.values())})
    return [
        each._replace(node=f"node {each.rank.node}")
        if each.rank.node is not None and len(numbers[each.node]) > 1
        else each
        for each in processes
    ]


def with_first_failure(processes: Sequence[Process]) -> list[Process]:
    failed = [each for each in processes if each.ending == "failed"]
    # Without a host in the files' names, only the launcher can say that two ranks share a clock.
    nodes = {each.rank.node for each in failed}
    shares_clock = len(nodes) == 1 and None not in nodes
    if len({each.node for each in processes}) > 1:
        shares_clock = len({each.node for each in failed}) == 1
    if len(failed) > 1 and not (shares_clock and all(each.rank.ended_at for each in failed)):
        return list(processes)
    first = min(failed, key=lambda each: each.rank.ended_at or 0.0, default=None)
    return [each._replace(ending="failed-first") if each is first else each for each in processes]


def title_of(process: Process) -> str:
    """`rank 2 on gpu07`."""
    return _titles([process])


def _titles(processes: Sequence[Process]) -> str:
    nodes = {each.node for each in processes}
    place = (
        ""
        if None in nodes
        else f" on {listed(clipped(str(n), 60) for n in sorted(map(str, nodes)))}"
    )
    return _ranks(each.rank.number for each in processes) + place


def _ranks(numbers: Iterable[int]) -> str:
    names = [str(number) for number in numbers]
    return f"rank{'s' * (len(names) > 1)} {listed(names, 8)}"


def describe_job(processes: Sequence[Process]) -> Iterator[str]:
    """Sentences, with the first failure first."""
    by_ending: dict[Ending, list[Process]] = defaultdict(list)
    for each in processes:
        by_ending[each.ending].append(each)
    rank = processes[0].rank
    missing = rank.size - len(processes)
    first, failed = by_ending["failed-first"], by_ending["failed"]
    is_sure = not (missing or by_ending["unfinished"])
    for each in first:
        how = "failed first" if is_sure else "failed first of those that recorded their end"
        yield f"R{title_of(each)[1:]} {how}: it {each.description.rstrip('.')}."
    if failed and not first:
        yield (
            f"R{_titles(failed)[1:]} each had an error that does not come from a peer. They may "
            "not share a clock, so which came first is not known."
        )
    elif not first and len(by_ending["ok"]) < len(processes):
        yield "No rank recorded an error of its own."
    alike = defaultdict(list)
    for each in failed:
        alike[each.description.rstrip(".")].append(each)
    for description, group in list(alike.items())[:5]:
        yield f"R{_titles(group)[1:]} {'then ' * bool(first)}{description}."
    launcher = "the launcher" if rank.launcher == "other" else rank.launcher
    sender = f"by {launcher}" if first or failed else "by a signal"
    endings: dict[Ending, tuple[str, str]] = {
        "timeout": ("ran out of time",) * 2,
        "lost-peer": ("lost the connection to a peer",) * 2,
        "stopped": (f"was stopped {sender}", f"were stopped {sender}"),
        "unfinished": (
            "recorded no end: it was killed without warning, or is still running",
            "recorded no end: they were killed without warning, or are still running",
        ),
        "ok": ("ran to its end", "ran to their end"),
    }
    for ending, verbs in endings.items():
        if group := by_ending[ending]:
            yield f"R{_titles(group)[1:]} {verbs[len(group) > 1]}."
    if missing:
        present = {each.rank.number for each in processes}
        absent = [n for n in range(min(rank.size, len(present) + 9)) if n not in present]
        which = _ranks(absent) if missing < 9 else f"{missing} ranks"
        yield f"There is no report of {which}, of {rank.size} in all."
