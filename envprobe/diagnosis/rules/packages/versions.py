"""Plain differences of version, where they lie on the workload's path."""

from envprobe.diagnosis.problem import Evidence, Problem, Results, Undecided, pair_rule
from envprobe.diagnosis.rules.packages.provenance import (
    import_signs,
    install,
    located,
    pin,
    titled,
    where,
)
from envprobe.diagnosis.versions import release
from envprobe.diagnosis.wording import listed
from envprobe.diagnosis.workload import Relevance, Workload
from envprobe.report.document import Report
from envprobe.report.packages import Distribution

_MOST_PINS = 6


@pair_rule("missing-package")
def missing_package(works: Report, fails: Report) -> Results:
    """The working machine has a package that the failing one lacks.

    Most such packages do not matter, and are only listed among the differences. A runtime is a
    suspect, and so is a package that the working machine's runtimes use. It becomes likely when an
    error says that its module was not found.

    Install it, at the working machine's version.
    """
    if not fails.packages.distributions.complete:
        if works.packages.known:
            yield Undecided("the failing machine's whole list of packages")
        return
    here, there = Workload(fails), Workload(works)
    provided = {module for d in here.installed.values() for module in d.modules or ()}
    provided |= {runtime.name for runtime in fails.runtimes.runtimes.items}
    used = there.with_dependencies(there.runtimes & here.installed.keys())
    declared = {name for d in here.installed.values() for name in d.requires or ()}
    for name, wanted in sorted(there.installed.items()):
        if name in here.installed or provided.intersection(wanted.modules or ()):
            continue
        is_runtime = name in there.runtimes
        evidence = (Evidence(f"{name} is not installed", "packages.distributions"),)
        yield Problem(
            subject=name,
            confidence="possible",
            title=f"{name} is not installed, and the working machine has {titled(wanted)}",
            explanation="Code that imports it fails, or quietly takes another path.",
            remedy=install(fails, pin(wanted)),
            evidence=evidence,
            cause=f"package:{name}",
            signs=import_signs(wanted)[:1],
            only_if_seen=not (is_runtime or (name in used and name in declared)),
            contrast=(f"packages.{name}",),
            weight=6 if is_runtime else 1,
        )


@pair_rule("package-version")
def package_version(works: Report, fails: Report) -> Results:
    """A package on the workload's path has another version on the working machine.

    No fault was found in it: this is the plain difference, kept to the runtimes, the compiled
    packages that they rest on, and the packages that build on them. It is never more than possible.
    A version of something that no runtime uses is only listed among the differences.

    Install the working machine's version, and see whether the failure goes away.
    """
    workload = Workload(fails)
    there = works.packages.active()
    changed = [
        (ours, there[name])
        for name, ours in sorted(workload.installed.items())
        if name in there and _differ(ours, there[name])
    ]
    lesser = []
    for ours, theirs in changed:
        relevance = workload.relevance([ours.name])
        if ours.name in workload.runtimes:
            yield _runtime_changed(fails, ours, theirs)
        elif relevance == Relevance.FAILING or (
            _distance(ours, theirs) and relevance and (ours.native or relevance == Relevance.NEARBY)
        ):
            lesser.append((ours, theirs))
    lesser.sort(key=lambda pair: (-workload.relevance([pair[0].name]), -_distance(*pair)))
    if lesser:
        yield _others_changed(fails, lesser)


def _differ(ours: Distribution, theirs: Distribution) -> bool:
    commits = {d.origin.commit for d in (ours, theirs) if d.origin and d.origin.commit}
    known = bool(ours.version and theirs.version)
    return (known and ours.version != theirs.version) or len(commits) > 1


def _distance(ours: Distribution, theirs: Distribution) -> int:
    """2 for another major version, 1 for another minor, else 0."""
    a, b = release(ours.version), release(theirs.version)
    return (a[:1] != b[:1]) + (a[:2] != b[:2])


def _runtime_changed(fails: Report, ours: Distribution, theirs: Distribution) -> Problem:
    other = theirs.version if theirs.version != ours.version else "another commit of it"
    return Problem(
        subject=ours.name,
        confidence="possible",
        title=f"{ours.name} is {ours.version} here, and {other} on the working machine",
        explanation="Another release of a runtime brings other kernels, defaults and bugs.",
        remedy=f"{install(fails, pin(theirs))}, and see whether the failure goes away",
        evidence=(located(ours),),
        cause=f"package:{ours.name}",
        affects=(ours.name,),
        contrast=(f"packages.{ours.name}",),
        weight=1 + _distance(ours, theirs),
    )


def _others_changed(fails: Report, pairs: list[tuple[Distribution, Distribution]]) -> Problem:
    shown = pairs[:_MOST_PINS]
    changes = listed((f"{a.name} ({b.version} to {a.version})" for a, b in pairs), 2)
    pins = install(fails, *(pin(theirs) for _, theirs in shown))
    return Problem(
        subject="dependencies",
        confidence="possible",
        title=f"Other versions on the workload's path: {changes}",
        explanation="No fault was found in them, but the runtimes use them or are used by them.",
        remedy=f"{pins}, and see whether the failure goes away",
        evidence=tuple(Evidence(titled(ours), where(ours.name)) for ours, _ in shown[:3]),
        cause=f"package:{pairs[0][0].name}" if len(pairs) == 1 else "",
        affects=tuple(ours.name for ours, _ in pairs),
        contrast=tuple(f"packages.{ours.name}" for ours, _ in shown[:3]),
        weight=_distance(*pairs[0]) - 2,
    )


@pair_rule("python-version")
def python_version(works: Report, fails: Report) -> Results:
    """The two machines run different minor versions of Python.

    Each version removes some standard modules and gets different builds of compiled packages. Most
    code does not care, so this is a weak suspect.

    Try the working machine's version.
    """
    ours, theirs = release(fails.python.version)[:2], release(works.python.version)[:2]
    if len(ours) == len(theirs) == 2 and ours != theirs:
        here, there = (".".join(map(str, version)) for version in (ours, theirs))
        # PEP 594 and PEP 632.
        removed = r"No module named '(?:distutils|imp|asyncore|cgi|imghdr|audioop|pipes|lib2to3)'"
        yield Problem(
            subject="python",
            confidence="possible",
            title=f"Python is {here} here, and {there} on the working machine",
            explanation="Its standard library differs, and so do the builds of compiled packages.",
            remedy=f"Try an environment with Python {there}",
            evidence=(Evidence(f"Python {fails.python.version}", "python.version"),),
            signs=(removed,) if ours > theirs else (),
            contrast=("python.version",),
            weight=-5,
        )
