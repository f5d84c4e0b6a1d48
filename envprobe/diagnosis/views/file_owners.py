"""Who owns a file: an installed package, the standard library, or the user."""

import re
from functools import cached_property

from envprobe.report.document import Report
from envprobe.report.sections.libraries import Library

_SITE = re.compile(r"/(?:site|dist)-packages/(?:[^/]+\.egg/)?(.+)")
_STANDARD = re.compile(r"^<frozen |/lib(?:64)?/python\d[\d.]*t?/|/Lib/|/python\d+\.zip/")
_CYTHON = (".pyx", ".pxd", ".pxi")


class FileOwners:
    def __init__(self, report: Report) -> None:
        self._report = report

    @cached_property
    def _providers(self) -> dict[str, list[str]]:
        providers: dict[str, list[str]] = {}
        for name, distribution in sorted(self._report.packages.active().items()):
            # A pasted list gives names only, and most packages are named after their module.
            for module in distribution.modules or [name.replace("-", "_")]:
                providers.setdefault(module, []).append(name)
        return providers

    @cached_property
    def _folders(self) -> list[str]:
        installed = self._report.packages.active().values()
        return sorted({d.location + "/" for d in installed if d.location})

    @cached_property
    def _libraries(self) -> dict[str, Library]:
        return {library.path: library for library in self._report.libraries.files.items}

    def providers(self, module: str) -> list[str]:
        """The distributions that install a top-level module."""
        return self._providers.get(module, [])

    def library(self, path: str | None) -> Library | None:
        return self._libraries.get(path or "")

    def packages(self, path: str) -> list[str]:
        """The distributions that a file belongs to; several where they share a folder."""
        library = self.library(path)
        owner = library.owner if library else None
        if owner and owner.kind == "wheel" and owner.name:
            return [owner.name]
        module = self.module(path)
        return self.providers(module) or [module.lower().replace("_", "-")] if module else []

    def module(self, path: str) -> str | None:
        """The installed top-level module that holds a file."""
        path = path.replace("\\", "/")
        if inside := _SITE.search(path):
            return _top(inside[1])
        # Cython gives its sources relative to the project's root.
        relative = [path] if path.endswith(_CYTHON) else []
        relative += (path.removeprefix(f) for f in self._folders if path.startswith(f))
        return next((top for top in map(_top, relative) if top in self._providers), None)

    def is_standard(self, path: str) -> bool:
        return not self.module(path) and bool(_STANDARD.search(path.replace("\\", "/")))

    def is_users(self, path: str) -> bool:
        return not (self.module(path) or self.is_standard(path) or path.endswith(_CYTHON))


def _top(relative: str) -> str:
    return relative.partition("/")[0].partition(".")[0]
