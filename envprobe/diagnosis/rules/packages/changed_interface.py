"""A module, a name or a parameter that the installed version of a package does not have."""

import builtins
import re
import sys
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from envprobe.diagnosis.confidence import OTHER_JOB, Basis
from envprobe.diagnosis.context import Context
from envprobe.diagnosis.remedies.steps import Install, Manual, Remedy, Remove, SearchVersions
from envprobe.diagnosis.rule import Cause, Expect, Mechanism, Priority, Results, Text, rule
from envprobe.diagnosis.rules.packages.shared.expected_errors import import_errors
from envprobe.diagnosis.versions import release
from envprobe.diagnosis.views.modules import DISTRIBUTION_OF, DROPPED_IN, dropped_by, is_published
from envprobe.diagnosis.views.outcome import other_job, same_inputs, same_job
from envprobe.diagnosis.views.packages import located, pin, titled
from envprobe.diagnosis.views.pointers import strongest
from envprobe.diagnosis.views.run_evidence import backtrace, run_mechanism, run_symptom
from envprobe.diagnosis.wording import clipped, listed
from envprobe.messages.scan import Message, scan
from envprobe.report.sections.packages import Distribution
from envprobe.report.sections.run import PythonFrame, Raised

_DECORATOR = re.compile(r"(?i)wrap|inner|decorat|new_f|deprecat|^_?(?:fn|func)$")
_WRONG_USE = {"no-attribute", "no-module-attribute", "unexpected-keyword", "wrong-argument-count"}
_NAMESPACES = ("google", "azure", "nvidia", "src", "utils", "scripts", "transformers_modules")
# Several distributions provide each of these, and a paste does not say which is there.
_PROJECT_OF = {"cv2": "opencv", "cuda": "cuda-python"}
_from_run = partial(run_mechanism, priority=Priority.HIGHEST)


class _Absent(NamedTuple):
    provider: Distribution
    name: str
    user: Distribution | None = None
    """None if it is the user's own code that asks."""
    was_removed: bool = False
    near: str | None = None
    """A name of a similar spelling that the provider has."""
    of: Literal["module", "object", "function"] = "module"
    """A package may have had a wrong keyword from the script, and the same script may meet
    another kind of object if its data differs."""
    in_library: bool = False
    """An imported module asks for it, though not one that is known to be installed."""


@rule("changed-interface")
def changed_interface(here: Context, works: Context | None) -> Results:
    """The code uses something that the installed version of a package has removed or renamed.

    Releases add and remove names, and few packages state upper bounds on the versions that they
    need. It is likely when an installed package asks for the name, or when the error says that the
    name was removed. A whole module can go too, as pkg_resources did from setuptools 82. And
    protobuf 4 and later refuse code that a protoc older than 3.19 generated.

    If your own line asks for the name or the keyword argument, the version is only a possible
    cause, since a typing error looks the same. The finding suggests any near spelling.

    In `diff` the finding names the working version. For your own line, it is likely when the same
    script and arguments ran there with another version. `diff` also finds a module that comes from
    another project than on the working machine, as with PyJWT and jwt.

    `envprobe fix` searches for a version that has the name. Changing the code is the lasting fix.
    """
    yield from _old_generated_code(here)
    yield from _namesake(here)
    if absent := _absent_name(here) or _absent_member(here):
        yield from _other_version(here, works, absent)
    elif works and not other_job(works, here):
        yield from _unknown_provider(here, works)
    if not absent and here.report.partial and here.report.run.failed:
        yield from _own_files_disagree(here)
    if module := here.outcome.missing_module:
        yield from _dropped_module(here, works, module)
    if works and here.report.run.failed and works.report.packages.distributions.complete:
        yield from _other_project(here, works)


def _messages(raised: Raised | None) -> dict[str, Message]:
    """The first of each kind."""
    return {each.kind: each for each in reversed(scan(raised.message[:1000] if raised else ""))}


def _name_asked_for(said: dict[str, Message]) -> str:
    """With its module, as in `numpy.float`."""
    if "partly-imported" in said or "not-a-package" in said:
        return ""
    if found := said.get("cannot-import-name") or said.get("no-module-attribute"):
        return f"{found.module}.{found.name}"
    if (found := said.get("no-module")) and "." in (found.module or ""):
        return found.module or ""
    return f"numpy.{found.name}" if (found := said.get("numpy-name-removed")) else ""


def _absent_name(here: Context) -> _Absent | None:
    owners = here.file_owners
    for raised in here.errors.exceptions if here.report.run.failed else ():
        name = _name_asked_for(said := _messages(raised))
        providers = owners.providers(top := name.partition(".")[0])
        # The innermost frames may be the provider's own __getattr__.
        files = [frame.file for frame in raised.frames if frame.function != "__getattr__"]
        callers = [file for file in files if not owners.is_standard(file)]
        users = owners.packages(callers[-1]) if callers else []
        in_library = False
        if here.report.partial and name:
            providers = providers or _provider_in_paste(top, raised, bool(users))
            # A paste's packages are often checkouts, whose files look like the user's own.
            is_own = any(top in re.split(r"[/\\]", file)[:-1] for file in callers[-1:])
            is_import = "no-module-attribute" not in said
            is_quoted = not callers and "names-installed-file" in said
            in_library = is_import and (is_quoted or len(set(callers)) > 1)
            if is_own:
                continue
        # Several packages fill a namespace such as `google`, so none of them is to blame.
        if name and len(providers) == 1 and providers[0] not in users:
            both = [here.installed.get(n) or Distribution(name=n) for n in providers + users[:1]]
            near = raised.lacking.near if raised.lacking else None
            user = both[1] if users else None
            removed = "name-removed" in said
            return _Absent(both[0], name, user, removed, near, in_library=in_library)
    return None


def _provider_in_paste(top: str, raised: Raised, asked_by_package: bool) -> list[str]:
    """A paste seldom lists every package, so the module's name has to stand for it."""
    if top in sys.stdlib_module_names or top in _NAMESPACES or top.startswith("_"):
        return []
    is_installed = f"-packages/{top}" in raised.message.replace("\\", "/")
    if not (is_installed or asked_by_package or is_published(top)):
        return []
    name = _PROJECT_OF.get(top) or DISTRIBUTION_OF.get(top)
    return [name or top.lower().replace("_", "-")]


def _own_files_disagree(here: Context) -> Results:
    """In a paste, a package that lacks a name which its own code uses."""
    raised = here.report.run.exception
    said = _messages(raised)
    found = said.get("cannot-import-name") or said.get("no-module-attribute")
    found = found or said.get("no-module")
    site = here.outcome.python_site
    if not found or not site or not here.errors.while_importing:
        return
    top = (found.module or "").partition(".")[0]
    is_cycle = "partly-imported" in said and found.kind == "cannot-import-name"
    if is_cycle or top not in re.split(r"[/\\]", site.file)[:-1] or not is_published(top):
        return
    name = clipped(".".join(filter(None, (found.module, found.name))), 80)
    text = Text(
        title=f"{top} lacks {name}, which its own code uses",
        explanation="Its files may be of two releases, as after an interrupted upgrade, a stale "
        "build, or two distributions that share a folder. It may also be a bug in this release.",
        remedies=[Manual(f"Uninstall every package that provides {top}, and install one again")],
        evidence=backtrace(here),
    )
    yield run_symptom(here, text, [Cause("module", name)], subject=top, basis=Basis.SUSPECTED)


def _absent_member(here: Context) -> _Absent | None:
    """An attribute of a class, or a keyword argument. The error seldom names its module."""
    raised, owners = here.report.run.exception, here.file_owners
    said = _messages(raised)
    keyword = said.get("unexpected-keyword")
    found = keyword or said.get("no-attribute")
    if raised and raised.lacking and not found and "wrong-argument-count" in said:
        return _other_arguments(here, raised, raised.lacking.module)
    if raised is None or found is None or not found.symbol or not here.report.run.failed:
        return None
    frames = [frame for frame in raised.frames if not owners.is_standard(frame.file)]
    passed: list[str] = []
    while frames and not owners.is_users(frames[-1].file) and _passes_on(frames[-1]):
        passed += owners.packages(frames.pop().file)
    # Without the record of the run, a decorator's frame or a compiled class's name gives the owner.
    top, dot, _ = found.symbol.partition(".")
    module = raised.lacking.module if raised.lacking else top if dot else None
    providers = owners.providers(module) if module else passed[:1]
    users = owners.packages(frames[-1].file) if frames else []
    # A package that asks an object for a name may have been given the wrong object.
    is_unsure = users and not keyword and not raised.lacking
    if len(providers) != 1 or providers[0] in users or is_unsure:
        return None
    both = [here.installed.get(n) or Distribution(name=n) for n in providers + users[:1]]
    name = f"{found.symbol}.{found.name}"
    if keyword:
        function = raised.message.partition("(")[0].removesuffix(".__init__")
        name = f"{found.symbol if ' ' in function else function}({found.name}=...)"
    near = raised.lacking.near if raised.lacking else None
    user = both[1] if users else None
    return _Absent(both[0], name, user, near=near, of="function" if keyword else "object")


def _other_arguments(here: Context, raised: Raised, module: str) -> _Absent | None:
    providers = here.file_owners.providers(module)
    users = here.file_owners.packages(raised.frames[-1].file) if raised.frames else []
    if len(providers) != 1 or providers[0] in users or not here.report.run.failed:
        return None
    name = f"a form of {raised.message.partition('(')[0].removesuffix('.__init__')}()"
    user = here.installed.get(users[0]) if users else None
    return _Absent(here.installed[providers[0]], name, user, of="function")


def _passes_on(frame: PythonFrame) -> bool:
    return frame.function == "__getattr__" or bool(_DECORATOR.search(frame.function or ""))


def _works_with(works: Context | None, ours: Distribution | None) -> Distribution | None:
    """The working side's copy, if it has another version."""
    theirs = works.installed.get(ours.name) if works and ours and ours.version else None
    return theirs if ours and theirs and theirs.version not in (None, ours.version) else None


def _other_version(here: Context, works: Context | None, absent: _Absent) -> Results:
    provider, name, user, was_removed, near, of, in_library = absent
    certain = was_removed or in_library or bool(user and of == "module")
    who = titled(user) if user else "The code" if in_library else "The script"
    explanation = f"It was written for another version of {provider.name}."
    remedies: list[Remedy] = [
        SearchVersions(f"Install a version of {provider.name} that has it"),
        Manual(f"Upgrade {user.name}" if user else f"Change {who.lower()}"),
    ]
    basis = Basis.PREDICTED
    if works and (working := _works_with(works, provider) or _works_with(works, user)):
        # A patch release seldom changes an interface.
        is_far = release(working.version)[:2] != release(here.installed[working.name].version)[:2]
        certain = certain or (same_inputs(works, here) and of != "object" and is_far)
        remedies = [Install(pin(working))]
        basis = Basis.PREDICTED if certain else Basis.DIFFERENCE
        explanation += f" {works.side.sentence(titled(working))}"
        explanation += "" if certain else " It may also be a slip in the script."
    elif not certain:
        if works and provider.name in works.installed:
            return
        basis = Basis.SUSPECTED
        explanation = f"The version of {provider.name} is a possible cause, since releases add, "
        explanation += "rename and remove names. It may also be a mistake in the script."
    if provider.name.startswith("opencv") and name.startswith("cv2.") and here.report.partial:
        basis = Basis.SUSPECTED
        explanation = "Many modules and functions are only in opencv-contrib-python, whose files "
        explanation += "opencv-python overwrites if both are installed. Releases also rename some."
        contrib = "Uninstall every opencv package, and install opencv-contrib-python alone"
        remedies.insert(0, Manual(contrib))
    if near and not certain and not user:
        explanation += f" Did you mean {clipped(near, 80)}?"
        remedies.insert(0, Manual(f"Try {clipped(near, 80)} in its place"))
    names = [each.name for each in (provider, user) if each]
    text = Text(
        title=f"{who} uses {clipped(name, 80)}, which {titled(provider)} does not have",
        explanation=explanation,
        remedies=remedies,
        evidence=[*backtrace(here), located(provider)],
        contrast=[f"packages.{each}" for each in names],
    )
    # A mere suspicion is not joined with the package's other faults, which would hide it.
    cause = Cause("module", name) if basis is Basis.SUSPECTED else Cause("package", provider.name)
    subject, causes = user.name if user else "script", [cause]
    if basis is Basis.DIFFERENCE and of == "object":
        yield _from_run(here, text, subject=subject, basis=basis, causes=causes, affects=names)
        return
    seen = run_symptom(here, text, subject=subject, culprit=provider.name, basis=basis)
    yield replace(seen, causes=causes, affects=names, priority=Priority.HIGHEST)


def _unknown_provider(here: Context, works: Context) -> Results:
    """The error names a class or a function. The suspects are the imported packages that differ."""
    run, ours, theirs = here.report.run, here.installed, works.installed
    if run.exception is None or run.exception.type not in ("AttributeError", "TypeError"):
        return
    said = _messages(run.exception)
    owner = said["no-attribute"].symbol or "" if "no-attribute" in said else ""
    used = dict.fromkeys(n for top in run.modules.items for n in here.file_owners.providers(top))
    changed = [name for name in used if _works_with(works, ours[name])]
    is_built_in = owner == "NoneType" or hasattr(builtins, owner)
    if not changed or is_built_in or _WRONG_USE.isdisjoint(said):
        return
    pointers = {name: found for name in changed if (found := here.pointers.package(name))}
    weights = {name: pointers[name].weight if name in pointers else 0 for name in changed}
    changed = strongest(sorted(pointers or changed, key=lambda name: -weights[name]), weights.get)
    if not changed:
        return
    there = works.side.there
    versions = (f"{n} ({ours[n].version} here, {theirs[n].version} {there})" for n in changed)
    text = Text(
        title=f"The error is what another version of {' or '.join(changed)} would give",
        explanation="Releases rename and remove methods and parameters, and the error does not say "
        f"whose this one is. The command imported {listed(versions)}."
        + (f" {pointers[changed[0]].sentence}" if pointers else ""),
        remedies=[Install(*(pin(theirs[name]) for name in changed))],
        evidence=backtrace(here),
        contrast=[f"packages.{name}" for name in changed],
    )
    basis, causes = Basis.DIFFERENCE, [Cause("package", changed[0])]
    yield _from_run(here, text, subject="interface", basis=basis, causes=causes, affects=changed)


def _dropped_module(here: Context, works: Context | None, module: str) -> Results:
    wanted = {}
    if works and not here.file_owners.providers(module):
        for ours in map(here.installed.get, works.file_owners.providers(module)):
            if ours and ours.modules and (theirs := _works_with(works, ours)):
                wanted[ours.name] = pin(theirs)
    if known := dropped_by(here, module):
        wanted[known.name] = f"{known.name}<{DROPPED_IN[module]}"
    for name, requirement in wanted.items():
        provider = here.installed[name]
        text = Text(
            title=f"{module} is imported, but {titled(provider)} does not have that module",
            explanation=f"Other releases of {name} provide it.",
            remedies=[Install(requirement), Manual("Upgrade the code that imports it")],
            evidence=[*backtrace(here), located(provider)],
            contrast=[f"packages.{name}"],
        )
        basis, causes = Basis.PREDICTED, [Cause("module", module), Cause("package", name)]
        yield _from_run(here, text, subject=module, culprit=name, basis=basis, causes=causes)


def _other_project(here: Context, works: Context) -> Results:
    for name in here.outcome.named:
        ours = here.installed[name]
        wanted = [each for top in ours.modules or () for each in works.file_owners.providers(top)]
        shown = any(expect(said) for expect in import_errors(ours) for said in here.errors.ended)
        if name in works.installed or not (wanted and shown) or wanted[0] in here.installed:
            continue
        theirs = works.installed[wanted[0]]
        # A script can ask for a name that neither has.
        certain = same_job(works, here) or not here.outcome.in_own_code
        text = Text(
            title=f"{titled(ours)} is installed in place of {theirs.name}",
            explanation="They are two distributions with one module name, and this one lacks what "
            f"the code asks for. The working machine has {titled(theirs)}.",
            remedies=[(Remove(name), Install(pin(theirs)))],
            evidence=[*backtrace(here), located(ours)],
            contrast=[f"packages.{theirs.name}"],
        )
        yield _from_run(
            here,
            text,
            subject=theirs.name,
            culprit=name,
            basis=Basis.PREDICTED if certain else Basis.DIFFERENCE,
            causes=[Cause("package", name), Cause("package", theirs.name)],
            doubts=[OTHER_JOB] * other_job(works, here),
        )


def _namesake(here: Context) -> Results:
    """A distribution that has a module's name, where the known module comes from another."""
    is_import = here.errors.while_importing or here.errors.final("no-module-attribute")
    names = [*here.outcome.named, *here.outcome.path[:1]] if is_import else []
    for name in dict.fromkeys(names) if here.report.run.failed else ():
        ours = here.installed.get(name)
        modules = [top for top in (ours and ours.modules) or () if top.lower() == name]
        wanted = next(filter(None, map(DISTRIBUTION_OF.get, modules)), name)
        if ours and wanted != name and wanted not in here.installed:
            text = Text(
                title=f"{titled(ours)} is installed, where {wanted} is probably meant",
                explanation=f"Code that imports {modules[0]} is usually written for {wanted}.",
                remedies=[(Remove(name), Install(wanted))],
                evidence=[*backtrace(here), located(ours)],
            )
            causes = [Cause("package", name), Cause("package", wanted)]
            # A script can ask for a name that neither has.
            basis = Basis.PREDICTED if name in here.outcome.path else Basis.SUSPECTED
            yield _from_run(here, text, subject=wanted, basis=basis, causes=causes)


def _old_generated_code(here: Context) -> Results:
    protobuf = here.installed.get("protobuf") or Distribution(name="protobuf")
    kind, errors = "protobuf-old-generated-code", here.errors
    ended = here.report.run.failed and errors.final(kind)
    said = errors.printed(kind) if here.report.partial else ended
    if not said or (0,) < release(protobuf.version) < (4,):
        return
    generated = [frame.file for frame in errors.python_frames if frame.file.endswith("_pb2.py")]
    owners = here.file_owners.packages(generated[-1]) if generated else []
    who = next(iter(owners), "the code that is imported")
    yield Mechanism(
        subject=who,
        culprit="protobuf",
        basis=Basis.PREDICTED,
        text=Text(
            title=f"{titled(protobuf)} is too new for {who}",
            explanation="From version 4 on, protobuf refuses code from a protoc older than 3.19.",
            remedies=[Install("protobuf<3.21"), Manual(f"Upgrade {who}")],
            contrast=["packages.protobuf"],
        ),
        causes=[Cause("package", "protobuf")],
        expects=[Expect(kind)],
        priority=Priority.HIGH,
    )
