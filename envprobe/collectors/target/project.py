"""The folders that a stable report names by their role."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from envprobe.probes.loaded_libraries import slashed
from envprobe.report.document import Report
from envprobe.report.stable import ENVIRONMENT, PROJECT

_MARKS = ("pyproject.toml", ".git", "requirements.txt", "environment.yml")


def projects_around(path: str) -> Iterator[Path]:
    """The nearest first. The search ends at the top of a repository."""
    start = Path(os.path.abspath(path))
    for folder in (start, *start.parents):
        if folder == folder.parent or str(folder) == os.path.expanduser("~"):
            return
        if any(os.path.lexists(folder / mark) for mark in _MARKS):
            yield folder
        if os.path.lexists(folder / ".git"):
            return


def project_of(report: Report, named: Iterable[str]) -> str | None:
    """Found from the report's own paths, so that the working folder does not matter."""
    origins = (each.origin for each in report.packages.distributions.items if each.origin)
    paths = [
        *named,
        *_environment(report),
        *(each.url.removeprefix("file://") for each in origins),
        *(part for value in report.variables.values.values() for part in value.split(os.pathsep)),
    ]
    # pyenv and Homebrew keep their Pythons in repositories of their own.
    base = Path(report.python.base_prefix or "/")
    is_conda = report.python.environment == "conda"
    for path in filter(os.path.isabs, paths):
        for folder in projects_around(path):
            if is_conda or not base.is_relative_to(folder):
                return slashed(str(folder))
    return None


def folder_names(report: Report, project: str | None) -> dict[str, str]:
    names = dict.fromkeys(filter(None, [project]), PROJECT)
    names |= dict.fromkeys(_environment(report), ENVIRONMENT)
    return {slashed(os.path.realpath(folder)): name for folder, name in names.items()} | names


def _environment(report: Report) -> list[str]:
    python = report.python
    return [python.prefix] if python.prefix and python.environment in ("venv", "conda") else []
