"""Every fact that is known on both sides and separates them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from envprobe.diagnosis.context import Context
from envprobe.diagnosis.facts.fact import Fact, Facts
from envprobe.diagnosis.paste_warnings import NOT_DECLARED
from envprobe.diagnosis.result import Difference
from envprobe.diagnosis.wording import listed
from envprobe.report.document import Report
from envprobe.report.sections.provenance import agree

_SECTIONS = list(Report.model_fields)
# These always differ between two operating systems.
_FACTS_OF_ONE_SYSTEM = re.compile(
    r"libraries:(?:wheels|bundled)\..*|libraries[.:].*/(?:build|compiler|C\+\+ ABI|source|path)"
    r"|packages\..*/wheel|packages:conda\.(?:.*/build|ucrt|vc|vc\d+_runtime|vcomp\d+|vs\d+_runtime)"
    r"|os\.(?:kernel|locale|page_size)|limits\.rlimits\..*|accelerators\..*kernel_driver.*"
    r"|variables\.(?:(?:LD|DYLD|GLIBC|MALLOC|LC)_\w+|LANG|TMPDIR)"
)


def find_differences(working: Sequence[Context], failing: Sequence[Context]) -> list[Difference]:
    works, fails = ([each.facts for each in side] for side in (working, failing))
    workloads = [each.workload for each in (*failing, *working)]
    examples = {key: fact for facts in (*works, *fails) for key, fact in facts.known.items()}
    return separating_facts(
        examples,
        lambda key: (_seen(works, key), _seen(fails, key)),
        lambda owner: max(workload.relevance([owner]) for workload in workloads),
        lambda key: any(key in facts.approximate for facts in (*works, *fails)),
    )


def with_variables(
    differences: Sequence[Difference], names: Iterable[str], works: Report, fails: Report
) -> list[Difference]:
    """Add those of these variables whose values no report holds, but that only one run had set."""
    found = {each.key: each for each in differences}
    for name in names:
        good, bad = _use_of(name, works), _use_of(name, fails)
        if (good == "set") != (bad == "set") and "unknown" not in (good, bad):
            key = f"variables.{name}"
            added = Difference(section="variables", key=key, label=name, works=good, fails=bad)
            found.setdefault(key, added)
    return sorted(found.values(), key=lambda each: _place_of(each.section))


def _use_of(name: str, report: Report) -> str | None:
    """None if the command found it unset."""
    used = report.run.variables
    is_set = [each.is_set for each in used.items if each.name == name]
    if name in report.variables.values or any(is_set):
        return "set"
    return None if is_set else "not set, or not read" if used.complete else "unknown"


def _place_of(section: str) -> int:
    return _SECTIONS.index(section) if section in _SECTIONS else len(_SECTIONS)


def separating_facts(
    examples: Mapping[str, Fact],
    seen: Callable[[str], tuple[list[Fact | None], list[Fact | None]]],
    relevance_of: Callable[[str], int],
    is_approximate: Callable[[str], bool] = lambda key: False,
) -> list[Difference]:
    """A fact separates two groups if no value that it has in one is seen in the other."""
    separating = {}
    for key in examples:
        left, right = seen(key)
        if left and right and not _values(left) & _values(right):
            if is_approximate(key) and _alike(left, right):
                continue
            separating[key] = left, right

    def order(key: str) -> tuple[int, int, bool, str]:
        fact = examples[key]
        section = _place_of(fact.section)
        if not fact.owner:
            return section, -9, False, ""
        relevance = relevance_of(fact.owner)
        seen = (fact for side in separating[key] for fact in side)
        return (
            section,
            -relevance,
            any(not fact or fact.value == NOT_DECLARED for fact in seen),
            key,
        )

    return [
        _difference(examples[key], *separating[key])
        for key in sorted(separating, key=order)
        if examples[key].detail_of not in separating
        if not (
            "os.system" in separating and _always_differs_between_systems(key, *separating[key])
        )
    ]


def _always_differs_between_systems(
    key: str, left: Sequence[Fact | None], right: Sequence[Fact | None]
) -> bool:
    """Each system has its own builds, and its own way to name a file and write its version."""
    if _FACTS_OF_ONE_SYSTEM.fullmatch(key):
        return True
    if not key.startswith("libraries."):
        return False
    texts = [fact.text for fact in (*left, *right) if fact]
    # Debian writes 1:1.2.13.dfsg-1. A library without a version is shown by its file name.
    stated = [re.match(r"(?:\d+:)?(\d+(?:\.\d+){0,2})", text) for text in texts]
    versions = {match and re.sub(r"(\.0){1,8}$", "", match[1]) for match in stated}
    return "not found" not in texts and (len(versions) == 1 or None in versions)


def _alike(left: Sequence[Fact | None], right: Sequence[Fact | None]) -> bool:
    these, those = ({fact.text for fact in side if fact} for side in (left, right))
    # `ldd` gives a library's name, where a collector gives its version.
    kinds = [{".so" in text for text in side if text != "not found"} for side in (these, those)]
    if all(kinds) and kinds[0] != kinds[1]:
        return True
    return any(agree(one, other, approximate=True) for one in these for other in those)


def _seen(group: Sequence[Facts], key: str) -> list[Fact | None]:
    """The fact on each machine where it is known; None where it is known to be absent."""
    return [facts.known.get(key) for facts in group if key in facts.known or facts.absent(key)]


def _values(seen: Sequence[Fact | None]) -> set[object]:
    return {
        fact and (frozenset(_members(fact)) if fact.kind == "set" else fact.value) for fact in seen
    }


def _members(fact: Fact | None) -> tuple[str, ...]:
    if not fact or not isinstance(fact.value, tuple):
        return ()
    return tuple(member for member in fact.value if member not in fact.not_compared)


def _difference(example: Fact, left: list[Fact | None], right: list[Fact | None]) -> Difference:
    works, fails = _text(left), _text(right)
    if example.key.startswith("packages:declared."):
        works, fails = works or NOT_DECLARED, fails or NOT_DECLARED
    if example.kind == "set" and None not in (*left, *right):
        works, fails = _surplus(left, right), _surplus(right, left)
    elif works == fails and example.kind == "bytes":
        works, fails = (f"{side[0].value} bytes" if side[0] else None for side in (left, right))
    return Difference(
        section=example.section, key=example.key, label=example.label, works=works, fails=fails
    )


def _text(seen: Sequence[Fact | None]) -> str | None:
    if not any(seen):
        return None
    return listed(sorted(fact.text if fact else "absent" for fact in seen))


def _surplus(these: Sequence[Fact | None], those: Sequence[Fact | None]) -> str:
    """The members of a set that the other side lacks."""
    theirs = {member for fact in those for member in _members(fact)}
    ours = sorted({member for fact in these for member in _members(fact)} - theirs)
    return "+" + " +".join(ours) if ours else "nothing more"
