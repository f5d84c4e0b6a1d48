"""Scratch environments: the user's own files, with some packages or the Python exchanged.

Nothing is installed or uninstalled in one. uv puts each wheel into a folder of its own, and a
mirror shows the right files, so a damaged or unpublished package is carried over as it is.
"""

import os
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envprobe.diagnosis.wording import listed
from envprobe.diagnosis.workload import Workload
from envprobe.experiments import vetting
from envprobe.experiments.bisect.changes import Change, fixed_because
from envprobe.experiments.bisect.mirror import Files, Mirror, files_under, owned_files, source_of
from envprobe.experiments.bisect.search import Changes
from envprobe.experiments.consent import ExperimentError, Progress
from envprobe.experiments.uv import Unavailable, Uv
from envprobe.experiments.vetting import Pin
from envprobe.report.document import Report
from envprobe.report.packages import Distribution

_SITES = ("user-site", "site", "system-site")
_NOT_CARRIED = re.compile(
    r"bin|lib|lib64|conda-meta|pyvenv\.cfg|\..*|CACHEDIR\.TAG"
    r"|bin/(?:(?:python|pypy)[\d.t]*|[Aa]ctivate.*|deactivate.*)|lib/(?:python|pypy)[\d.t]*"
)


class Scratch:
    """For one Python."""

    def __init__(self, folder: Path, python: str, fails: Report, uv: Uv) -> None:
        self.prefix = folder / "env"
        self.python = str(self.prefix / "bin/python")
        self._folder, self._uv = folder, uv
        uv.venv(python, self.prefix)
        site = next(self.prefix.glob("lib/*/site-packages"))
        self._mirror = Mirror(self.prefix)
        self._stock = _beside_the_packages(fails)
        self._owned: dict[str, set[str]] = {}
        self._wheels: dict[Pin, Files | str] = {}
        entries = [e for e in fails.python.path.items if e.kind in _SITES and os.path.isdir(e.path)]
        main = next((entry for entry in entries if entry.kind == "site"), None)
        before: list[str] = []
        after: list[str] = []
        for number, entry in enumerate(entries):
            place = str(site.relative_to(self.prefix)) if entry is main else f"sites/{number}"
            if entry is not main:
                first = main is not None and number < entries.index(main)
                (before if first else after).append(str(self.prefix / place))
            self._stock |= files_under(entry.path, place)
            for name, paths in owned_files(entry.path, place).items():
                self._owned.setdefault(name, set()).update(paths)
        if before or after:
            (site / "zz-envprobe.pth").write_text(_search_path(str(site), before, after))

    def fetch(self, pins: Iterable[Pin], progress: Progress) -> dict[Pin, str]:
        """Returns those that cannot be had, with the reason."""
        pins = list(pins)
        if new := [pin for pin in pins if pin not in self._wheels]:
            progress(f"Fetching {listed(map(str, new))}")
            pool = ThreadPoolExecutor(4)
            try:
                self._wheels |= zip(new, pool.map(self._fetch, new), strict=True)
            finally:
                pool.shutdown(cancel_futures=True)
        return {pin: why for pin in pins if isinstance(why := self._wheels[pin], str)}

    def arrange(self, without: set[str], pins: Iterable[Pin]) -> None:
        gone = {path for name in without for path in self._owned.get(name, ())}
        # A file that two distributions claim stays as long as one of them does.
        gone.difference_update(*(v for name, v in self._owned.items() if name not in without))
        files = {path: at for path, at in self._stock.items() if source_of(path) not in gone}
        for pin in sorted(pins):
            wheel = self._wheels[pin]
            files |= {} if isinstance(wheel, str) else wheel
        self._mirror.become(files)

    def _fetch(self, pin: Pin) -> Files | str:
        folder = self._folder / "wheels" / f"{pin.name}-{pin.version}"
        try:
            self._uv.install([pin], self.python, folder)
        except Unavailable as error:
            return str(error)
        files = files_under(str(folder), "")
        files.pop(".lock", None)
        return files


class Scratches:
    """Says which sets of changes can be installed, and arranges them."""

    def __init__(
        self, folder: Path, fails: Report, changes: Sequence[Change], uv: Uv, progress: Progress
    ) -> None:
        self.unavailable: dict[Change, str] = {}
        self._folder, self._fails, self._uv, self._progress = folder, fails, uv, progress
        self._packages = {change.name: change for change in changes if change.kind == "package"}
        self._python = next((change for change in changes if change.kind == "python"), None)
        try:
            self._own = Scratch(folder / "own", fails.python.executable or "", fails, uv)
        except Unavailable as error:
            raise ExperimentError(f"cannot make a scratch environment: {error}") from None
        self._other: Scratch | None = None
        self._rebuilt: list[Pin] = []
        """The user's own versions of compiled packages, for the other Python."""
        self._unfit: set[str] = set()
        self._forced: set[Change] = set()

    def complete(self, changes: Changes) -> Changes:
        pins = {change.pin: change for change in changes if change.pin}
        python = self._python
        if not (python in changes and self._open_other()):
            lacking = self._own.fetch(pins, self._progress)
            abi = [pin for pin, reason in lacking.items() if "Python" in reason]
            other = self._open_other() if abi else None
            if not other or len(other.fetch(abi, self._progress)) == len(abi):
                self.unavailable |= {pins[pin]: reason for pin, reason in lacking.items()}
                return changes - {python, *map(pins.__getitem__, lacking)}
        assert self._other and python
        lacking = self._other.fetch(pins, self._progress)
        self.unavailable |= {pins[pin]: reason for pin, reason in lacking.items()}
        kept = changes - {*map(pins.__getitem__, lacking)}
        moved = {change.name for change in kept if change.kind == "package"}
        return kept | {python} | {change for change in self._forced if change.name not in moved}

    def afresh(self, change: Change, rest: Changes) -> list[Change]:
        """The user's own versions of the packages whose files a change replaces."""
        scratch = self.scratch_for(rest)
        if change == self._python:
            workload, moved = Workload(self._fails), {other.name for other in rest}
            used = (pin for pin in self._rebuilt if workload.touches([pin.name]) is not False)
            pins = [pin for pin in used if pin.name not in moved]
        else:
            own = vetting.vetted_pin(change.name, change.was) if change.pin else None
            fetched = own == change.pin or (scratch is self._other and own in self._rebuilt)
            pins = [own] if own and not fetched else []
        lacking = scratch.fetch(pins, self._progress)
        fresh = {pin: Change("package", pin.name, pin.version, pin.version) for pin in pins}
        self.unavailable |= {fresh.pop(pin): reason for pin, reason in lacking.items()}
        return list(fresh.values())

    def arrange(self, changes: Changes) -> Scratch:
        """For a completed set."""
        without = {change.name for change in changes if change.kind == "package"}
        pins = [change.pin for change in changes if change.pin]
        scratch = self.scratch_for(changes)
        if scratch is not self._own:
            pins += [pin for pin in self._rebuilt if pin.name not in without]
            without |= self._unfit
        scratch.arrange(without, pins)
        return scratch

    def scratch_for(self, changes: Changes) -> Scratch:
        return self._other if self._other and self._python in changes else self._own

    def _open_other(self) -> Scratch | None:
        python = self._python
        if python and python.to and not self._other and python not in self.unavailable:
            self._progress(f"Looking for {python}")
            try:
                path = self._uv.python(python.to, exactly=True)
                scratch = Scratch(self._folder / "other", path, self._fails, self._uv)
                self._refit(scratch, python.to)
                self._other = scratch
            except Unavailable as error:
                self.unavailable[python] = str(error)
        return self._other

    def _refit(self, scratch: Scratch, version: str) -> None:
        """Compiled packages keep their versions if they can, or else take the working side's."""
        unfit = unfit_for(self._fails, version)
        self._unfit = set(unfit)
        pins = (vetting.vetted_pin(n, d.version) for n, d in unfit.items() if not fixed_because(d))
        wanted = [pin for pin in pins if pin]
        lacking = scratch.fetch(wanted, self._progress)
        self._rebuilt = [pin for pin in wanted if pin not in lacking]
        workload = Workload(self._fails)
        for name in sorted(self._unfit - {pin.name for pin in self._rebuilt}):
            change = self._packages.get(name)
            if change and not (change.pin and scratch.fetch([change.pin], self._progress)):
                self._forced.add(change)
            elif workload.touches([name]) is not False:
                raise Unavailable(f"the command uses {name}, which cannot be had for it")


def unfit_for(fails: Report, version: str) -> dict[str, Distribution]:
    """The installed packages that another Python cannot use as they are."""
    if vetting.minor(version) == vetting.minor(fails.python.version or ""):
        return {}

    def fits(distribution: Distribution) -> bool:
        tags = distribution.tags or ["?"]
        if distribution.native and not all(tag.startswith("py") for tag in tags):
            return False
        try:
            latest = f"{vetting.minor(version)}.99"
            return SpecifierSet(distribution.requires_python or "").contains(latest)
        except InvalidSpecifier:
            return True

    return {name: d for name, d in fails.packages.active().items() if not fits(d)}


def _beside_the_packages(fails: Report) -> Files:
    """Scripts, and the libraries that conda's and Intel's extensions find by a relative path."""
    prefix = fails.python.prefix
    if not prefix or fails.python.environment == "system":
        return {}
    paths = (path for pattern in ("*", "bin/*", "lib/*") for path in Path(prefix).glob(pattern))
    files = {str(path.relative_to(prefix)): str(path) for path in paths}
    return {path: source for path, source in files.items() if not _NOT_CARRIED.fullmatch(path)}


def _search_path(site: str, before: list[str], after: list[str]) -> str:
    """A `.pth` line that adds the copies of the user's and the system's folders, in their order."""
    return (
        f"import site, sys; list(map(site.addsitedir, {before + after!a})); "
        f"sys.path[:] = [p for p in sys.path if p not in {before!a}]; "
        f"sys.path[sys.path.index({site!a}):sys.path.index({site!a})] = {before!a}\n"
    )
