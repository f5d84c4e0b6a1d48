"""Choose what a paste shares: as little as gives the same findings as the whole report.

Each cut is tried on the report's JSON, and is kept only if `check` still finds the same. What is
cut becomes unknown and never absent.
"""

import copy
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from envprobe.diagnosis.engine import check
from envprobe.diagnosis.remedies.installers import name_in
from envprobe.diagnosis.result import Diagnosis
from envprobe.diagnosis.views.file_owners import FileOwners
from envprobe.diagnosis.views.recent_installs import recent_installs
from envprobe.messages.printed_errors import DUMP
from envprobe.messages.process import file_name
from envprobe.messages.scan import scan
from envprobe.render.paste.trim_libraries import trim_libraries, trim_search_hints
from envprobe.report.colour_codes import without_colour
from envprobe.report.document import Report
from envprobe.report.storage.shrink import Json, keep_items, note_gap

TRIMMED = "a paste leaves out what the diagnosis does not need"

_CLOSING_LINES = 3
_MOST_KNOWN_LINES = 10
_INNER_PYTHON_FRAMES = 6
_INNER_NATIVE_FRAMES = 12
_LARGEST_SHARES = 4
_LONGEST_FUNCTION = 120
_LONGEST_LINE = 500
_MESSAGE_LINES = 6
# Each try costs one diagnosis. Lines that have not been tried by then stay.
_MOST_TRIES = 80
# More would not fit in any paste, so they are cut even if a finding then changes.
_MOST_LIBRARIES = 200

Cut = Callable[[Json], None]


def trimmed(report: Report, diagnosis: Diagnosis) -> Json:
    """`diagnosis` is what `check` finds in the whole report."""
    wanted = _outline(diagnosis)

    def is_enough(data: Json) -> bool:
        return _outline(check(Report.model_validate(data))) == wanted

    def attempt(data: Json, *cuts: Cut) -> Json:
        """A copy after the first of the cuts that keeps the findings, or else `data` itself."""
        for cut in cuts:
            smaller = copy.deepcopy(data)
            cut(smaller)
            if smaller == data or is_enough(smaller):
                return smaller
        return data

    whole = report.model_dump(mode="json", exclude_none=True)
    named, owners = _libraries_in_failure(report), FileOwners(report)
    cuts = [partial(trim_libraries, named=named, healthy=count) for count in (0, 4, None)]
    data = attempt(whole, *cuts)
    if data is whole:
        data = copy.deepcopy(whole)
        if len(report.libraries.files.items) > _MOST_LIBRARIES:
            cuts[-1](data)
            wanted = _outline(check(Report.model_validate(data)))
    data = attempt(data, trim_search_hints)
    data = attempt(data, partial(_cut_loaded_libraries, named=named, owners=owners))
    data = attempt(data, partial(_cut_frames, owners=owners))
    data = attempt(data, partial(_cut_opened, said=repr(diagnosis.findings)))
    data = attempt(data, partial(_cut_files_read, said=repr(diagnosis.findings)))
    data = attempt(data, partial(_cut_last_files, said=repr(diagnosis.findings)))
    data = attempt(data, partial(_cut_variables, said=repr(diagnosis.findings)))
    data = attempt(data, *_cuts_of_refusals(data))
    data = attempt(data, _cut_messages)
    data = attempt(data, _cut_lacking)
    data = attempt(data, _cut_timing)
    data["run"].update(own_modules=[], programs=[])
    data = attempt(data, *(partial(_cut_install_times, kept=k) for k in (set(), _dated(report))))
    data = attempt(data, partial(_cut_bounds, diagnosis=diagnosis))
    data = attempt(data, *(partial(_cut_extras, said=s) for s in ("", repr(diagnosis.findings))))
    _cut_output(data, is_enough)
    _cut_script_digest(data)
    for name in report.sections():
        if data[name] != whole[name] and TRIMMED not in data[name]["gaps"]:
            note_gap(data[name], TRIMMED)
    return data


def shared_output(report: Report) -> str:
    """The lines of the command's error output that a paste would hold."""
    return str(trimmed(report, check(report))["run"].get("output", "")) if report.run.output else ""


def _outline(diagnosis: Diagnosis) -> list[tuple[str, ...]]:
    """What must not change. A finding's explanation and evidence may become shorter."""
    found = (*diagnosis.findings, *diagnosis.other_faults)
    return [(each.code, each.confidence, each.title, each.remedy) for each in found]


def _libraries_in_failure(report: Report) -> set[str]:
    run = report.run
    frames = run.crash.frames.items if run.crash else []
    paths = [frame.library for frame in frames if frame.library]
    return {*list(dict.fromkeys(paths))[:3], *(change.path for change in run.changed_files)}


def _cut_loaded_libraries(data: Json, named: set[str], owners: FileOwners) -> None:
    """Keep the named ones, and one for each package that was used without an import."""
    for runtime in data["runtimes"]["runtimes"]["items"]:
        keep_items(runtime["libraries"], [])
    run = data["run"]
    used = {name for module in run["modules"]["items"] for name in owners.providers(module)}
    wanted = named | _extensions_of_timed_packages(run, owners)
    kept = []
    for path in run["libraries"]["items"]:
        if path in wanted or not used.issuperset(owners.packages(path)):
            used.update(owners.packages(path))
            kept.append(path)
    keep_items(run["libraries"], kept)


def _extensions_of_timed_packages(run: Json, owners: FileOwners) -> set[str]:
    """One for each package. It lets `diff` see that a slower run lacks the compiled code."""
    shares = run.get("timing", {}).get("shares", ()) if run.get("outcome") == "ok" else ()
    timed = {each["name"].partition(".")[0] for each in shares if each["kind"] == "package"}
    paths = (path for path in run["libraries"]["items"] if not file_name(path).startswith("lib"))
    by_module = {owners.module(path): path for path in paths}
    return {by_module[module] for module in timed & by_module.keys()}


def _cut_opened(data: Json, said: str) -> None:
    """Keep the files that a finding names."""
    opened = data["run"]["opened"]
    keep_items(opened, [path for path in opened["items"] if file_name(path) in said])


def _cut_files_read(data: Json, said: str) -> None:
    files = data["models"]["files_read"]
    keep_items(files, [each for each in files["items"] if file_name(each["path"]) in said])


def _cut_last_files(data: Json, said: str) -> None:
    files = data["run"]["last_files"]
    files[:] = [each for each in files if file_name(each["path"]) in said]


def _cut_variables(data: Json, said: str) -> None:
    used, words = data["run"]["variables"], set(re.findall(r"\w+", said))
    keep_items(used, [each for each in used["items"] if each["name"] in words])


def _cuts_of_refusals(data: Json) -> Iterator[Cut]:
    """Keep none, or else the one that a finding rests on."""

    def keep(items: list[Json], data: Json) -> None:
        keep_items(data["run"]["refusals"], items)

    yield partial(keep, [])
    yield from (partial(keep, [each]) for each in reversed(data["run"]["refusals"]["items"]))


def _cut_lacking(data: Json) -> None:
    for raised in data["run"]["exceptions"]:
        raised.pop("lacking", None)
        raised.pop("class_modules", None)
        raised.pop("used_modules", None)


def _cut_timing(data: Json) -> None:
    """A run that succeeded may be compared for speed, so it keeps its largest shares."""
    run = data["run"]
    if run.get("outcome") != "ok":
        run.pop("timing", None)
    elif timing := run.get("timing"):
        timing["shares"] = timing["shares"][:_LARGEST_SHARES]


def _dated(report: Report) -> set[str]:
    """The latest installation, and the packages just before it, which show that it stands out."""
    recent = recent_installs(report)
    packages = sorted(report.packages.active().values(), key=lambda each: -(each.installed_at or 0))
    return {*recent, *[each.name for each in packages if each.name not in recent][:3]}


def _cut_install_times(data: Json, kept: set[str]) -> None:
    for package in data["packages"]["distributions"]["items"]:
        if package["name"] not in kept:
            package.pop("installed_at", None)


def _cut_bounds(data: Json, diagnosis: Diagnosis) -> None:
    """A bound matters only if a remedy changes both its package and the one that it names."""
    found = (*diagnosis.findings, *diagnosis.other_faults)
    steps = (step for f in found for remedy in f.remedies for step in remedy.steps)
    changed = [set(map(name_in, step.packages)) for step in steps]
    for package in data["packages"]["distributions"]["items"]:
        bounds = package.pop("bounds", ())
        pairs = ((bound, {package["name"], name_in(bound)}) for bound in bounds)
        if kept := [bound for bound, pair in pairs if any(pair <= each for each in changed)]:
            package["bounds"] = kept


def _cut_extras(data: Json, said: str) -> None:
    unmet = data["packages"]["unmet_extras"]
    unmet[:] = [each for each in unmet if each["requirement"] in said]


def _cut_script_digest(data: Json) -> None:
    """The digest of a `-c` text would let anyone test guesses at what the reporter deleted."""
    if any(re.match(r"-[a-zA-Z]{0,5}c", word) for word in data["run"].get("command", ())):
        data["run"].pop("script_sha256", None)


def _cut_frames(data: Json, owners: FileOwners) -> None:
    run, crash = data["run"], data["run"].get("crash", {})

    def cut_python(frames: list[Json]) -> list[Json]:
        inward = [frame for frame in frames if not frame["file"].startswith("<frozen importlib")]
        sources = [owners.module(f["file"]) or owners.is_users(f["file"]) for f in inward]
        return _innermost(inward[::-1], sources[::-1], _INNER_PYTHON_FRAMES)[::-1]

    for raised in run["exceptions"]:
        raised["frames"] = cut_python(raised["frames"])
    if "python_frames" in crash:
        crash["python_frames"] = cut_python(crash["python_frames"])
    if crash:
        crash["other_threads"] = [frames[-2:] for frames in crash["other_threads"][:3]]
        frames = crash["frames"]["items"]
        libraries = [frame.get("library") for frame in frames]
        keep_items(crash["frames"], _innermost(frames, libraries, _INNER_NATIVE_FRAMES))
        for frame in crash["frames"]["items"]:
            if len(frame.get("function", "")) > _LONGEST_FUNCTION:
                frame["function"] = frame["function"][: _LONGEST_FUNCTION - 3] + "..."


def _innermost(frames: list[Json], owners: list[Any], count: int) -> list[Json]:
    """The first `count`, and the first of each owner."""
    firsts = {owner: at for at, owner in reversed(list(enumerate(owners)))}
    return [frame for at, frame in enumerate(frames) if at < count or firsts[owners[at]] == at]


def _failures(value: Any) -> Iterator[Json]:
    """Every failed probe or trial."""
    if isinstance(value, list):
        for item in value:
            yield from _failures(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("failure", "late_failure") and isinstance(item, dict):
                yield item
            else:
                yield from _failures(item)


def _cut_messages(data: Json) -> None:
    """Keep both ends of a long message. Some libraries put a page of advice before the error."""
    holders = [(raised, "message") for raised in data["run"]["exceptions"]]
    holders += ((failure, "error") for failure in _failures(data) if "error" in failure)
    for holder, key in holders:
        lines = [_shortened(line) for line in without_colour(holder[key]).split("\n")]
        filled = [at for at, line in enumerate(lines) if line.strip()]
        if len(filled) > 2 * _MESSAGE_LINES + 1:
            lines[filled[_MESSAGE_LINES] : filled[-_MESSAGE_LINES]] = ["..."]
        holder[key] = "\n".join(lines)


def _shortened(line: str) -> str:
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE + 5 else f"{line[:half]} ... {line[-half:]}"


def _cut_output(data: Json, is_enough: Callable[[Json], bool]) -> None:
    """Keep the last lines where they are the only message, and any that a finding rests on."""
    holders = [each for each in (data["run"], *_failures(data)) if "output" in each]
    outputs = [each["output"].split("\n") for each in holders]
    closing = {(n, at) for n, holder in enumerate(holders) for at in _closing_lines(holder)}
    spare = [(n, at) for n, lines in enumerate(outputs) for at in range(len(lines))]
    spare = [place for place in spare if place not in closing]
    dropped: set[tuple[int, int]] = set()

    def write(without: set[tuple[int, int]]) -> None:
        for n, holder in enumerate(holders):
            holder["output"] = "\n".join(
                line for at, line in enumerate(outputs[n]) if (n, at) not in without
            )
            if not holder["output"] and without:
                del holder["output"]

    # Try to drop them all, then each half of what could not be dropped, and so on.
    waiting = [spare] if spare else []
    for _ in range(_MOST_TRIES):
        if not waiting:
            break
        group = waiting.pop(0)
        write(dropped.union(group))
        if is_enough(data):
            dropped.update(group)
        elif group[1:]:
            waiting += [group[: len(group) // 2], group[len(group) // 2 :]]
    write(dropped)


def _closing_lines(holder: Json) -> list[int]:
    """The positions of the lines in which a program that gave up may have said why."""
    if holder.get("outcome") == "ok":
        # On the working side of a `diff`, these show that the same message does no harm.
        numbered = enumerate(holder["output"].split("\n"))
        return [at for at, line in numbered if scan(line)][-_MOST_KNOWN_LINES:]
    has_message = holder.get("exceptions") or holder.get("error")
    gave_up = holder.get("outcome", "failed") == "failed" and holder.get("kind") != "timeout"
    if has_message or not gave_up or holder.get("signal", "SIGABRT") != "SIGABRT":
        return []
    lines = re.split(DUMP, holder["output"])[0].split("\n")
    return [at for at, line in enumerate(lines) if line.strip()][-_CLOSING_LINES:]
