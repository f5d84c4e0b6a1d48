"""The names that `fix` may install. One that is only in an error's text is never among them."""

from collections.abc import Mapping

from packaging.utils import canonicalize_name

from envprobe.diagnosis.views.modules import BACKPORT_OF, DISTRIBUTION_OF
from envprobe.experiments.fix.installed import Installed
from envprobe.experiments.fix.project import Project

_TABLE = {**BACKPORT_OF, **DISTRIBUTION_OF}


class KnownNames:
    def __init__(self, project: Project, installed: Mapping[str, Installed]) -> None:
        required = {r.name for each in installed.values() for r in each.requirements if not r.url}
        local = project.requirements.keys() - project.from_index
        self._declared = (project.from_index | required) - local
        self._project, self._trusted = project, {*project.from_index, *installed}
        self._all = {*self._declared, *installed, *_TABLE.values()} - (local - installed.keys())

    def __contains__(self, name: str) -> bool:
        if name in self._trusted:
            return True
        # The missing module may be the project's own, and only be off the search path.
        return name in self._all and not self._project.has_module(name.replace("-", "_"))

    def provider(self, module: str) -> str | None:
        """The distribution that a missing module belongs to."""
        top = module.partition(".")[0]
        for name in (canonicalize_name(module), canonicalize_name(top)):
            if name in self._declared and name in self:
                return name
        found = _TABLE.get(module) or _TABLE.get(top)
        return found if found and found in self else None
