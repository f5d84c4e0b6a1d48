"""Make a report smaller, least useful part first.

What goes becomes unknown and never absent: a list that loses an item stops being complete, and
the section says what it lost. A value is dropped whole or not at all.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

from envprobe.report.document import Report

Json = dict[str, Any]

SHED = "left out of the block for its size"

# The fields of report/libraries.py that hold positions in `files`.
_POSITIONS = frozenset(
    (
        *("file", "files", "needed_by", "listed_by", "inside", "roots"),
        *("provider", "found_in", "after", "winner", "loser"),
    )
)
_FAULTS = ("damage", "executable_stack", "static_tls")
_OUTPUT_KEPT = 4000
_FEWEST_HALVED = 16


def is_listing(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"complete", "items"}


def lighter(data: Json, needed: set[str]) -> Iterator[tuple[Json, list[str]]]:
    """`data`, a report's JSON, whole and then after each loss, with the losses so far in words."""
    shed: list[str] = []
    yield data, shed
    owners = (file.get("owner", {}) for file in data["libraries"]["files"]["items"])
    needed = needed | {owner.get("name", "") for owner in owners if owner.get("kind") == "conda"}
    for name, what in _losses(data, needed | _troubled_packages(data["packages"])):
        section = data.get(name)
        if what not in shed:
            shed.append(what)
            if isinstance(section, dict) and "gaps" in section:
                section["gaps"].append(f"{SHED}: {what}")
                if section["status"] == "collected":
                    section["status"] = "partial"
        yield data, shed


def _losses(data: Json, needed: set[str]) -> Iterator[tuple[str, str]]:
    """Each step changes `data`, and names the section and what it lost."""
    libraries, packages = data["libraries"], data["packages"]

    def is_needed(file: Json) -> bool:
        owner = file.get("owner", {})
        return owner.get("kind") != "wheel" or owner.get("name") in needed

    far_files = [file for file in libraries["files"]["items"] if not is_needed(file)]
    far_packages = [d for d in packages["distributions"]["items"] if d["name"] not in needed]
    if _forget(far_files, "build_id", "digest", "compiler"):
        yield "libraries", "build ids of libraries that no runtime needs"
    if _prune_libraries(libraries, is_needed):
        yield "libraries", "faultless libraries that no runtime needs"
    if _forget(far_packages, "tags", "build", "installer", "requires_python", "modules"):
        yield "packages", "details of packages that no runtime needs"
    while _heaviest(data) == "packages" and (what := _spare_packages(packages, needed)):
        yield "packages", what
    if _keep_end(data["run"], "output"):
        yield "run", "all but the end of the command's output"
    if _forget(libraries["files"]["items"], "build_id", "digest", "compiler"):
        yield "libraries", "build ids of the other libraries"
    if _prune_libraries(libraries, lambda file: False):
        yield "libraries", "the other faultless libraries"
    if sum(_keep(runtime["libraries"], []) for runtime in data["runtimes"]["runtimes"]["items"]):
        yield "runtimes", "the libraries that each runtime loaded"
    # Halving a list that is not the weight would lose it for nothing.
    while (name := _heaviest(data)) is not None:
        spared = _spare_packages(packages, needed) if name == "packages" else None
        yield name, spared or _halve(data, name) or _drop(data, name)


def _forget(items: list[Json], *fields: str) -> bool:
    return bool([item.pop(field) for item in items for field in fields if field in item])


def _keep(listing: Json, items: list[Any]) -> bool:
    if len(items) == len(listing["items"]):
        return False
    listing.update(complete=False, items=items)
    return True


def _keep_end(holder: Json, field: str) -> bool:
    if len(holder.get(field, "")) <= _OUTPUT_KEPT:
        return False
    holder[field] = holder[field][-_OUTPUT_KEPT:]
    return True


def _troubled_packages(packages: Json) -> set[str]:
    """Those that a recorded fault is about."""
    names: set[str] = set()
    for each in packages["distributions"]["items"]:
        if any(map(each.get, ("shadowed", "missing_files", "resized_files", "origin"))):
            names.add(each["name"])
    for overlap in packages["overlaps"]["items"]:
        names.update(overlap["distributions"])
    for key in ("hidden_modules", "unmet_requirements", "foreign_wheels"):
        for each in packages[key]["items"]:
            names.update(filter(None, map(each.get, ("distribution", "name", "owner", "hides"))))
    return names


def _prune_libraries(libraries: Json, is_needed: Callable[[Json], bool]) -> bool:
    """Drop the roots that nothing is wrong with, and the files and links that only they use."""
    files, links, roots = (libraries[key]["items"] for key in ("files", "links", "roots"))
    others = {k: v for k, v in libraries.items() if k not in ("files", "links", "roots", "trials")}
    trials = libraries["trials"]["items"]
    if not all(
        0 <= at < len(files) for at in _positions([others, links, roots, trials])
    ) or not all(0 <= at < len(links) for root in roots for at in root["links"]):
        return False
    faulty = {*_positions([others, [trial for trial in trials if "failure" in trial]])}
    faulty.update(
        at
        for at, file in enumerate(files)
        if any(map(file.get, _FAULTS)) or file.get("numpy_abi", "2") != "2"
    )
    faulty.update(
        root["file"]
        for root in roots
        if any("file" not in links[at] or "passed_over" in links[at] for at in root["links"])
    )
    wanted = faulty | {at for at, file in enumerate(files) if is_needed(file)}
    wanted.update(r["file"] for r in roots if r["kind"] in ("interpreter", "program", "library"))
    # A root's links leave out what the root that it is inside has loaded already.
    hosts = {root["file"]: root.get("inside") for root in roots}
    for host in list(map(hosts.get, wanted)):
        while host is not None and host not in wanted:
            wanted.add(host)
            host = hosts.get(host)
    if not _keep(libraries["roots"], [root for root in roots if root["file"] in wanted]):
        return False
    # A trial that passed can disprove a fault, so it stays with the roots that it tried.
    _keep(libraries["trials"], [trial for trial in trials if wanted.intersection(trial["roots"])])
    roots, trials = libraries["roots"]["items"], libraries["trials"]["items"]
    used = sorted({at for root in roots for at in root["links"]})
    _keep(libraries["links"], [links[at] for at in used])
    link_at = {old: new for new, old in enumerate(used)}
    for root in roots:
        root["links"] = [link_at[at] for at in root["links"]]
    referring = [others, libraries["links"]["items"], roots, trials]
    used = sorted(wanted.union(_positions(referring)))
    _keep(libraries["files"], [files[at] for at in used])
    file_at = {old: new for new, old in enumerate(used)}
    for holder, key in _references(referring):
        value = holder[key]
        holder[key] = [file_at[at] for at in value] if isinstance(value, list) else file_at[value]
    return True


def _references(value: Any) -> Iterator[tuple[Json, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _references(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _POSITIONS:
                yield value, key
            else:
                yield from _references(item)


def _positions(value: Any) -> Iterator[int]:
    for holder, key in _references(value):
        yield from holder[key] if isinstance(holder[key], list) else [holder[key]]


def _weight(value: Any) -> int:
    return len(json.dumps(value))


def _heaviest(data: Json) -> str | None:
    weights = {name: _weight(value) for name, value in data.items()}
    name = max(weights, key=weights.__getitem__)
    # An emptied section, with its lists and its reason, weighs less than this.
    return name if weights[name] > 600 else None


def _spare_packages(packages: Json, needed: set[str]) -> str | None:
    """Drop a quarter of those that nothing needs, from the longer list."""
    spare = {
        key: [at for at, item in enumerate(packages[key]["items"]) if item["name"] not in needed]
        for key in ("distributions", "conda")
    }
    key, places = max(spare.items(), key=lambda pair: len(pair[1]))
    gone = set(places[len(places) * 3 // 4 :] if len(places) > _FEWEST_HALVED else places)
    if not _keep(
        packages[key], [d for at, d in enumerate(packages[key]["items"]) if at not in gone]
    ):
        return None
    return f"some {'conda packages' if key == 'conda' else 'packages'} that no runtime needs"


def _halve(data: Json, name: str) -> str | None:
    """Halve the lists that are most of a section's weight, if it has any."""
    if name == "libraries":
        # Its lists refer to one another.
        return None
    long: dict[str, list[Json]] = {}
    for key, listing in _listings(data[name], name):
        if len(listing["items"]) > _FEWEST_HALVED:
            long.setdefault(key, []).append(listing)
    # The innermost first: a model's operators go before the model does.
    for key, listings in reversed(long.items()):
        if _weight(listings) > _weight(data[name]) / 3:
            for listing in listings:
                _keep(listing, listing["items"][: len(listing["items"]) // 2])
            return f"some of the {key.replace('_', ' ')} in the {name} section"
    if name == "variables" and data[name]["values"]:
        values = data[name]["values"]
        longest = max(map(len, values.values()))
        kept = {key: value for key, value in values.items() if len(value) < longest / 2}
        data[name].update(values=kept, complete=False)
        return "the variables with the longest values"
    return None


def _listings(value: Any, key: str) -> Iterator[tuple[str, Json]]:
    if is_listing(value):
        yield key, value
        yield from _listings(value["items"], key)
    elif isinstance(value, dict):
        for inner, item in value.items():
            yield from _listings(item, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _listings(item, key)


def _drop(data: Json, name: str) -> str:
    section = Report().sections().get(name)
    if section is None:
        del data[name]
        return f"the field {name}"
    data[name] = {**section.model_dump(mode="json", exclude_none=True), "status": "failed"}
    return f"the whole {name} section"
