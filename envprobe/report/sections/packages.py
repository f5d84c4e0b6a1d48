"""What is installed for the interpreter, and what a list of versions would hide."""

from typing import Literal

from envprobe.report.base import Listing, Model, Section, Verbatim
from envprobe.report.sections.python import PathKind


class Origin(Model):
    """Where a distribution came from, if not from an index (`direct_url.json`)."""

    kind: Literal["archive", "directory", "editable", "vcs"]
    url: str
    commit: Verbatim | None = None


class FileSample(Model):
    """How many files are in some state, and the few that matter most."""

    count: int
    code: int
    """How many of them the package needs in order to run: modules and libraries, not tests."""
    examples: list[str]


class Distribution(Model):
    name: str
    """Normalised: lower case, with hyphens."""
    version: Verbatim | None = None
    location: str | None = None
    """The entry of `sys.path` that holds it."""
    location_kind: PathKind | None = None
    shadowed: bool | None = None
    """True if another copy is the one that gets imported."""
    tags: list[Verbatim] | None = None
    build: Verbatim | None = None
    installer: Verbatim | None = None
    installed_at: int | None = None
    """When it was installed, in seconds since 1970."""
    origin: Origin | None = None
    requires_python: Verbatim | None = None
    requires: list[str] | None = None
    """Normalised names of what it requires on this interpreter, without extras."""
    bounds: list[str] | None = None
    """Those of its requirements that limit the version, as in `numpy<2.3,>=2`."""
    modules: list[str] | None = None
    """Its top-level modules and packages."""
    native: bool | None = None
    """Whether it holds compiled code."""
    missing_files: FileSample | None = None
    resized_files: FileSample | None = None
    """Files of another size than RECORD says, apart from those that an overlap explains."""
    broken_metadata: list[str] | None = None
    """Its METADATA or RECORD, if they are missing, empty or garbled."""
    unread: bool | None = None
    """True if its files or its origin could not be checked, so they may have faults not listed."""


class CondaPackage(Model):
    name: str
    version: Verbatim | None = None
    build: Verbatim | None = None
    channel: str | None = None
    subdir: Verbatim | None = None


class Overlap(Model):
    """Two distributions in one folder list the same files with different contents."""

    distributions: list[str]
    versions: list[Verbatim | None]
    files: FileSample
    on_disk: list[int]
    """For each of the distributions, how many of the disputed files on disk are its own."""
    modules: list[str]


class HiddenModule(Model):
    """A module that is imported in place of an installed or standard one of the same name."""

    module: str
    path: str
    location_kind: PathKind
    owner: str | None = None
    """The distribution that installed the file in front, if any did."""
    hides: str | None = None
    """The distribution whose module is hidden; absent if it is the standard library's."""
    hidden_path: str
    lacks: list[str] | None = None
    """For a user's script: names that the project's scripts take from the module, but that it does
    not define. Those scripts therefore mean the hidden module."""
    scripts_import: list[str] | None = None
    """For a user's script: the installed modules that the project's scripts import."""


class UnmetRequirement(Model):
    distribution: str
    requirement: str
    """As the distribution states it, without its marker: `numpy<2,>=1.16`."""
    name: str
    installed: Verbatim | None = None
    """The version that is there instead; absent if none is."""


class ForeignWheel(Model):
    """A distribution whose compiled code, or stated Python range, does not fit the interpreter."""

    distribution: str
    mismatch: Literal["python", "arch", "system", "libc", "libc-version", "requires-python"]
    built_for: Verbatim


class DeclaredPackage(Model):
    """One entry of a dependency file. A package may have several, for different machines."""

    name: str
    """Normalised, unless it is conda's."""
    specifier: Verbatim = ""
    """The versions that it allows, as PEP 440 writes them: `==1.26.4`, `>=2,<3`, or any."""
    marker: str | None = None
    """The machines that it is for, as PEP 508 writes them."""
    optional: bool | None = None
    """True if it need not be installed: a constraint, or a package of an extra or a group."""
    origin: Literal["archive", "directory", "editable", "vcs"] | None = None
    """Set if it does not come from an index. The address is not kept."""
    conda: bool | None = None
    """True if the name is that of a conda package."""
    distribution: str | None = None
    """For a conda package: the Python distribution that it installs, if that is known."""
    file: str | None = None
    """The included file that has the entry; absent for the file that was named."""
    line: int


class Dependency(Model):
    """An edge of uv.lock's graph. A node is a position in `packages`, as `3` or `3[extra]`."""

    parent: Verbatim | None = None
    """Absent where the project itself is the parent."""
    child: Verbatim
    marker: str | None = None
    optional: bool | None = None


class UnusedLine(Model):
    """A line of a dependency file that could not be used. Its text is not kept."""

    file: str | None = None
    line: int
    reason: Verbatim


class Declaration(Model):
    """What a dependency file asks for. It does not say what any machine has installed."""

    format: Literal[
        "requirements", "uv.lock", "pylock.toml", "poetry.lock", "Pipfile.lock", "environment.yml"
    ]
    complete: bool = False
    """True for a lock file that was read whole: the project needs no package that it omits."""
    python: Verbatim | None = None
    """The versions of Python that it allows, as a PEP 440 specifier."""
    environments: list[str] = []
    """Markers. If there are any, the file is only for machines that match one."""
    names_index: bool | None = None
    """True if a requirements file says where to look for packages. The address is not kept."""
    packages: list[DeclaredPackage] = []
    dependencies: list[Dependency] = []
    """If there are any, a package applies only to machines on which they lead to it."""
    unused: list[UnusedLine] = []

    @property
    def title(self) -> str:
        return "the requirements file" if self.format == "requirements" else self.format

    def unused_lines(self) -> dict[str, str]:
        """The reason for each group of lines, as in `lines 3, 8 of base.txt`."""
        groups: dict[tuple[str | None, str], list[str]] = {}
        for each in self.unused:
            groups.setdefault((each.file, each.reason), []).append(str(each.line))
        return {
            f"line{'s' * (len(lines) > 1)} {', '.join(lines)}"
            + (f" of {file}" if file else ""): why
            for (file, why), lines in groups.items()
        }


class Packages(Section):
    distributions: Listing[Distribution] = Listing[Distribution]()
    conda: Listing[CondaPackage] = Listing[CondaPackage]()
    overlaps: Listing[Overlap] = Listing[Overlap]()
    hidden_modules: Listing[HiddenModule] = Listing[HiddenModule]()
    unmet_requirements: Listing[UnmetRequirement] = Listing[UnmetRequirement]()
    unmet_extras: list[UnmetRequirement] = []
    """Optional requirements of which an excluded version is installed."""
    foreign_wheels: Listing[ForeignWheel] = Listing[ForeignWheel]()
    declared: Declaration | None = None
    """Only in a report that was read from a dependency file, which lists nothing as installed."""

    def active(self) -> dict[str, Distribution]:
        """The copy of each distribution that gets imported, by name."""
        return {d.name: d for d in reversed(self.distributions.items) if not d.shadowed}

    def shadowed(self) -> dict[str, list[Distribution]]:
        """The copies that are not imported, by name."""
        copies: dict[str, list[Distribution]] = {}
        for distribution in self.distributions.items:
            if distribution.shadowed:
                copies.setdefault(distribution.name, []).append(distribution)
        return copies
