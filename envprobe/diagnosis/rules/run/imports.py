"""Modules and names that the command asked for, and that are not there."""

import re
from typing import NamedTuple

from envprobe.diagnosis.ending import Ending, same_job
from envprobe.diagnosis.problem import Evidence, Problem, Results, pair_rule, rule
from envprobe.diagnosis.result import Confidence
from envprobe.diagnosis.rules.packages.provenance import (
    DISTRIBUTION_OF,
    install,
    located,
    pin,
    titled,
)
from envprobe.diagnosis.rules.packages.versions import REMOVED_MODULES
from envprobe.diagnosis.rules.run.symptom import backtrace, seen
from envprobe.diagnosis.wording import clipped
from envprobe.report.document import Report
from envprobe.report.packages import Distribution

_ABSENT_NAME = (
    r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'",
    r"module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'",
    r"No module named '(?P<module>\w+(?:\.\w+)*)\.(?P<name>\w+)'",
    r"`(?P<module>np)\.(?P<name>\w+)` was removed",
)
_SAYS_REMOVED = re.compile(r"was removed|has been removed|was a deprecated alias")
_ABSENT_PARAMETER = re.compile(
    r"(?P<name>\w+)\(\) got an unexpected keyword argument '(?P<parameter>\w+)'"
)


@rule("missing-package")
def missing_package(report: Report) -> Results:
    """With no working machine to compare, a module that the command could not import is likely
    when an installed package asks for it, or when it is a well-known one. Any other name may be a
    slip, or a module of the project's own that is not on the path, and is possible."""
    ending = Ending(report)
    module = ending.missing_module
    if module is None or ending.places.providers(module):
        return
    name = DISTRIBUTION_OF.get(module)
    user = ending.places.packages(ending.python_site.file) if ending.python_site else []
    certain = name is not None or bool(user)
    python = report.python.executable
    if module in REMOVED_MODULES:
        yield _removed(report, ending, module, user[0] if user else "The script")
        return
    yield seen(
        report,
        *backtrace(ending),
        subject=name or module,
        confidence="likely" if certain else "possible",
        title=f"{name or module} is not installed"
        + (f", and {user[0]} imports it" if user else ""),
        explanation=f"Nothing on the path of {python or 'this Python'} provides {module}. It may "
        "have been installed for another Python.",
        remedy=install(report, name)
        if name
        else f"Install the package that provides {module}, or put its folder on PYTHONPATH.",
        cause=f"module:{module}",
        covers=(f"package:{name or module.lower().replace('_', '-')}",),
        symptom=ending.text,
    )


def _removed(report: Report, ending: Ending, module: str, who: str) -> Problem:
    last = REMOVED_MODULES[module]
    return seen(
        report,
        *backtrace(ending),
        subject=module,
        confidence="likely",
        title=f"{who} imports {module}, which left the standard library after Python {last}",
        explanation="It was written for an older Python.",
        remedy=f"Use Python {last}, or a newer release of the code that imports it."
        + (f" Or: {install(report, 'setuptools')}" if module == "distutils" else ""),
        contrast=("python.version",),
        cause="python",
        symptom=ending.text,
    )


class _Lack(NamedTuple):
    provider: Distribution
    name: str
    user: Distribution | None
    """Absent if it is the user's own code that asks."""
    removed: bool


def _lack(report: Report, ending: Ending) -> _Lack | None:
    installed = report.packages.active()

    def distribution(name: str) -> Distribution:
        return installed.get(name) or Distribution(name=name)

    for raised in report.run.exceptions if report.run.failed else ():
        matches = (re.search(pattern, raised.message[:1000]) for pattern in _ABSENT_NAME)
        if (match := next(filter(None, matches), None)) is None:
            continue
        module = "numpy" if match["module"] == "np" else match["module"]
        top = module.partition(".")[0]
        providers = ending.places.providers(top)
        # Several packages fill a namespace such as `google`, so none of them is to blame.
        if len(providers) != 1:
            continue
        # The innermost frames may be the provider's own __getattr__.
        callers = [
            frame.file
            for frame in reversed(raised.frames)
            if not ending.places.is_standard(frame.file) and frame.function != "__getattr__"
        ]
        users = ending.places.packages(callers[0]) if callers else []
        if providers[0] not in users:
            user = distribution(users[0]) if users else None
            removed = bool(_SAYS_REMOVED.search(raised.message))
            return _Lack(distribution(providers[0]), f"{module}.{match['name']}", user, removed)
    return None


@rule("changed-interface")
def changed_interface(report: Report) -> Results:
    """Code asks a package for a name that the installed version does not have.

    Releases add and remove names, and few packages state the upper bounds that would keep them
    apart. It is likely when the one that asks is an installed package, since those are not released
    with such slips, or when the error says that the name was removed.

    Install the version that the code was written for, or a release of the code that fits.
    """
    lack = _lack(report, Ending(report))
    if lack and (lack.user or lack.removed):
        yield _problem(report, lack, "likely", None)


@pair_rule("changed-interface")
def interface_of_other_version(works: Report, fails: Report) -> Results:
    """In `diff` the finding names the working versions. When it is the user's own code that asks,
    it is likely only if the same script and arguments ran there with another version."""
    ending, there = Ending(fails), works.packages.active()
    lack = _lack(fails, ending) or _lacking_parameter(fails, ending)
    if lack is None:
        return
    for ours in filter(None, (lack.provider, lack.user)):
        theirs = there.get(ours.name)
        if theirs and theirs.version and ours.version and theirs.version != ours.version:
            certain = lack.user or lack.removed or same_job(works, fails)
            yield _problem(fails, lack, "likely" if certain else "possible", theirs)
            return


def _lacking_parameter(report: Report, ending: Ending) -> _Lack | None:
    """The error names no module. A decorator's frame does, if the function has one."""
    raised = report.run.exception
    match = _ABSENT_PARAMETER.search(raised.message[:1000]) if raised else None
    provider = report.packages.active().get(ending.path[0]) if ending.path else None
    if match is None or provider is None:
        return None
    return _Lack(provider, f"{match['name']}({match['parameter']}=...)", None, False)


def _problem(
    report: Report, lack: _Lack, confidence: Confidence, working: Distribution | None
) -> Problem:
    provider, user = lack.provider, lack.user
    who = titled(user) if user else "The script"
    if working:
        remedy = install(report, pin(working))
    else:
        fix = f"upgrade {user.name}" if user else "change the script"
        remedy = f"Install the version of {provider.name} that it was written for, or {fix}."
    evidence: list[Evidence] = [*backtrace(Ending(report)), located(provider)]
    return seen(
        report,
        *evidence,
        subject=user.name if user else "script",
        culprit=provider.name,
        confidence=confidence,
        title=f"{who} uses {clipped(lack.name, 80)}, which {titled(provider)} does not have",
        explanation=f"It was written for another version of {provider.name}."
        + (f" The working machine has {titled(working)}." if working else "")
        + (" It may also be a slip in the script." if confidence == "possible" else ""),
        remedy=remedy,
        cause=f"package:{provider.name}",
        contrast=(f"packages.{provider.name}", *([f"packages.{user.name}"] if user else [])),
        symptom=Ending(report).text,
        affects=(provider.name, *([user.name] if user else [])),
        weight=9 if working else 8,
    )
