"""In a stable report's file, libraries refer to each other by name and not by position.

Otherwise one more library would change most of the lines that follow it.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

Json = dict[str, Any]

_LISTINGS = ("links", "roots", "unmet", "clashes", "overrides", "trials", "process")
_FILES = frozenset(
    "file files roots needed_by listed_by inside provider found_in after winner loser".split()  # noqa: SIM905
)


def with_names(libraries: Json) -> Json:
    files = libraries["files"]["items"]
    order = sorted(range(len(files)), key=lambda at: files[at]["path"])
    ordered = [files[at] for at in order]
    names = dict(zip(order, _file_names(ordered), strict=True))
    own = {name: libraries[name] for name in _LISTINGS if name in libraries}
    named = _converted(own, _FILES, lambda at: names.get(at, at))
    links = dict(enumerate(_link_names(named["links"]["items"])))
    named["roots"] = _converted(named["roots"], {"links"}, lambda at: links.get(at, at))
    rest = {name: value for name, value in libraries.items() if name not in own}
    return {**rest, "files": {**libraries["files"], "items": ordered}, "by_name": named}


def with_positions(libraries: Json) -> Json:
    """Raises `KeyError` for a name that the file does not hold."""
    named = dict(libraries["by_name"])
    links = {name: at for at, name in enumerate(_link_names(named["links"]["items"]))}
    files = {name: at for at, name in enumerate(_file_names(libraries["files"]["items"]))}
    named["roots"] = _converted(named["roots"], {"links"}, links.__getitem__)
    return {**libraries, **_converted(named, _FILES, files.__getitem__)}


def _file_names(files: list[Json]) -> list[str]:
    return _numbered(each["path"].rpartition("/")[2] for each in files)


def _link_names(links: list[Json]) -> list[str]:
    return _numbered(
        each["name"] + (f" for {each['needed_by']}" if "needed_by" in each else "")
        for each in links
    )


def _numbered(names: Iterable[str]) -> list[str]:
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return unique


def _converted(
    value: Any, keys: frozenset[str] | set[str], convert: Callable[[Any], Any], key: str = ""
) -> Any:
    if isinstance(value, dict):
        return {name: _converted(item, keys, convert, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_converted(item, keys, convert, key) for item in value]
    return convert(value) if key in keys else value
