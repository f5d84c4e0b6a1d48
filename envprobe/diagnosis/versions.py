"""Versions of packages, libraries and drivers, which follow no one standard."""

import re

_RELEASE = re.compile(r"\d{1,18}(?:\.\d{1,18}){0,7}")


def release(version: str | None) -> tuple[int, ...]:
    """The first run of dotted numbers: (2, 1, 0) of `2.1.0+cpu`. Empty if there is none."""
    match = _RELEASE.search(version or "")
    return tuple(map(int, match[0].split("."))) if match else ()


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
