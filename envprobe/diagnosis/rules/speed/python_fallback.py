import re
from collections.abc import Sequence

from envprobe.diagnosis.context import Context
from envprobe.diagnosis.remedies.steps import Install, Manual, Remedy, Unset
from envprobe.diagnosis.rule import (
    Cause,
    Evidence,
    Results,
    rule,
)
from envprobe.diagnosis.rules.speed.shared.slow_variables import is_on, selects, slow_variables
from envprobe.diagnosis.views.read_variables import has_variable, read_variables
from envprobe.diagnosis.views.slowdown import (
    MORE_WORK,
    Slowdown,
    judged_alone,
    slow_mechanism,
    slowdown_on_cpu,
)
from envprobe.diagnosis.views.time_profile import stem, time_profile
from envprobe.diagnosis.wording import listed
from envprobe.messages.process import file_name
from envprobe.report.sections.timing import TimeShare

_FALL_BACKS = re.compile(
    r"/(google/protobuf/internal/(python_message|decoder|encoder|containers)"
    r"|yaml/(scanner|reader|parser|emitter)|msgpack/fallback)\.py$"
)


@rule("python-fallback")
def python_fallback(here: Context, works: Context | None) -> Results:
    """A package is slow because it runs plain Python code in place of its compiled extension.

    Many packages fall back to plain Python with no warning: PyYAML without libyaml, protobuf,
    msgpack, simplejson, and mpmath without gmpy2. That happens when an optional package is missing,
    or when pip finds no wheel and cannot compile the extension. Some packages also have a variable
    that turns their extension off, such as MSGPACK_PUREPYTHON.

    Unset the variable that the finding names. If the extension is missing, reinstall the package
    from a wheel, or install the missing optional package.
    """
    found, own = slowdown_on_cpu(here, works), time_profile(here.report)
    if found and found.grown and found.grown[0].kind in ("package", "script"):
        yield from _lost_extension(found, found.grown[0])
    elif own and judged_alone(here, works):
        variables = [row for row in slow_variables() if is_on(row, here)]
        for share in filter(own.is_large, own.shares.values()):
            if any(selects(row, share) for row in variables):
                # `slow-variable` reports it, and reinstalling would change nothing.
                continue
            if share.kind == "package" and _FALL_BACKS.search(share.path or ""):
                yield from _in_fallback(here, share, own.evidence(share))


def _in_fallback(here: Context, share: TimeShare, time: Evidence) -> Results:
    names = here.file_owners.packages(share.path or "")
    variables, is_intact = _variables_of(names, here), _is_intact(names, here)
    remedies: list[Remedy] = [*map(Unset, variables), *([] if is_intact else [_from_wheel(names)])]
    if variables:
        why = f"The command read {listed(variables)}, which may turn that version off."
    elif is_intact:
        why = "That version did not load, or your program does not ask for it."
    else:
        why = "That version is not installed, or your program does not ask for it."
    yield slow_mechanism(
        share.name,
        likely=False,
        causes=[MORE_WORK],
        title=f"Much of the run is spent in the plain Python version of {share.name}",
        explanation="The package has a compiled version of this code, which is many times "
        f"faster. {why}",
        remedies=[*remedies, Manual("Make your program use the compiled version")],
        evidence=[time, *map(_is_set, variables)],
    )


def _lost_extension(found: Slowdown, share: TimeShare) -> Results:
    here, works = found.here, found.works
    loaded, top = here.report.run.libraries, share.name.partition(".")[0]
    sampled = [each.path or "" for each in found.fast.shares.values() if each.kind == "library"]
    ours = {
        *map(stem, loaded.items),
        *(name for kind, name in found.slow.shares if kind == "library"),
    }
    theirs = [*works.report.run.libraries.items, *sampled]
    if not loaded.complete:
        # A paste lists few of the loaded libraries. So an extension counts as lost only if the
        # faster run spent time in it, or if the package has no compiled code here.
        packages = [here.installed.get(name) for name in here.file_owners.providers(top)]
        is_plain = bool(packages) and all(each and each.native is False for each in packages)
        known = theirs if is_plain else sampled
        theirs = [path for path in known if works.file_owners.module(path) == top]
    busy = set(map(stem, sampled))
    lost = [
        path
        for path in theirs
        if (module := works.file_owners.module(path)) and stem(path) not in ours
        if (module == top or stem(path) in busy) and not file_name(path).startswith("lib")
    ]
    if not lost:
        return
    path = max(lost, key=lambda each: stem(each) in busy)
    names = works.file_owners.packages(path)
    missing = [name for name in names if name not in here.installed]
    # Between releases, a package may rename an extension or stop needing it.
    is_same_release = all(
        here.installed[name].version == works.installed[name].version
        for name in names
        if name in here.installed and name in works.installed
    )
    subject = share.name or "The program"
    likely = stem(path) in busy or is_same_release
    title = f"{subject} runs as plain Python here, without the compiled {stem(path)}"
    is_intact = _is_intact(names, here)
    # If the extension is not there, unsetting a variable cannot bring it back.
    may_be_there = not any(_lacks_compiled_code(name, here) for name in names)
    own = _variables_of(names, here) if may_be_there else []
    variables = [name for name in own if not has_variable(works, name)]
    remedies: list[Remedy]
    if variables:
        title += f", and {listed(variables)} {'is' if len(variables) == 1 else 'are'} set"
        why = (
            f"The slower run read {listed(variables)}. A package can have such a variable to turn "
            "its extension off."
        )
        likely = likely and has_variable(works, variables[0]) is False
        remedies = [*map(Unset, variables)]
    elif is_intact:
        why = (
            "The package's compiled code is installed and intact. So a setting may turn the "
            "extension off, or the extension may fail to load."
        )
        likely = False
        remedies = [
            Manual(f"Import {stem(path)} from {works.file_owners.module(path)} to see if it loads"),
            Manual("Look for a setting that turns it off"),
        ]
    else:
        why = (
            "Packages fall back to Python with no warning if their extension is missing or does "
            "not load."
        )
        remedies = [Install(*missing) if missing == names else _from_wheel(names)]
    yield slow_mechanism(
        share.name or "script",
        likely=likely,
        causes=[
            MORE_WORK,
            *(Cause("package", name) for name in names),
            *(Cause("variable", name) for name in variables),
        ],
        title=title,
        explanation=f"The faster run loaded that extension of {listed(names)}, and the slower run "
        f"did not. {why}",
        remedies=remedies,
        evidence=found.evidence(),
        contrast=[f"packages.{name}" for name in names[:1] if missing or not is_same_release],
    )


def _variables_of(packages: Sequence[str], here: Context) -> list[str]:
    return [each.name for each in read_variables(here) if {*each.packages} & {*packages}]


def _is_set(name: str) -> Evidence:
    return Evidence(f"{name} is set", "run.variables")


def _lacks_compiled_code(name: str, here: Context) -> bool:
    """Whether it is known to be absent, damaged, or built for another platform."""
    package = here.installed.get(name)
    if package is None or package.native is False or package.missing_files or package.resized_files:
        return True
    return any(each.distribution == name for each in here.report.packages.foreign_wheels.items)


def _is_intact(names: Sequence[str], here: Context) -> bool:
    """Whether these packages hold compiled code, and no fault was found in their files."""
    return bool(names) and all(
        not _lacks_compiled_code(name, here) and here.installed[name].native for name in names
    )


def _from_wheel(names: list[str]) -> Remedy:
    return Manual(
        f"Reinstall {listed(names)} from a wheel, or build it with its compiled extension"
    )
