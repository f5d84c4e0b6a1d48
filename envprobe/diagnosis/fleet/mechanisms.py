"""The rules' findings on single machines, counted across a fleet."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from envprobe.diagnosis.causes import Found, Identity
from envprobe.diagnosis.engine import explain
from envprobe.diagnosis.fleet.census import Census
from envprobe.diagnosis.fleet.search import LEAST_RATE
from envprobe.diagnosis.fleet.table import Machines, positions_in
from envprobe.diagnosis.result import Finding
from envprobe.report.document import Report

_MOST_MECHANISMS = 8
_MOST_WORKING = 3
_MOST_NEIGHBOURS = 500


@dataclass(frozen=True)
class Mechanism:
    finding: Finding
    holds: Machines
    known: Machines


def _only_restates(found: Found) -> bool:
    """Where it crashed is the same wherever it fails, and says nothing of why there."""
    return found.problem.cause == "crash"


def own_problems(census: Census, known_issues: bool) -> tuple[list[Mechanism], list[str]]:
    """The serious problems of failing machines, and the titles of those that working ones share."""
    suffering: dict[Identity, list[int]] = defaultdict(list)
    titles: dict[Identity, str] = {}
    for at, examined in sorted(census.examined.items()):
        if census.fails >> at & 1:
            for lead in examined.causes:
                if lead.strength and not _only_restates(lead):
                    suffering[lead.identity].append(at)
                    titles.setdefault(lead.identity, lead.problem.title)
    known = census.set_of(census.examined)
    # The sides are examined in other proportions than they have.
    scale = {
        side: side.bit_count() / max(1, (side & known).bit_count())
        for side in (census.works, census.fails)
    }
    found: list[Mechanism] = []
    shared = []
    for identity, failing in sorted(suffering.items(), key=lambda pair: -len(pair[1])):
        having = (at for at, each in census.examined.items() if identity in each.faults)
        spared = census.set_of(having) & census.works
        bad, good = len(failing) * scale[census.fails], spared.bit_count() * scale[census.works]
        rate = census.fails.bit_count() / (census.works | census.fails).bit_count()
        if spared and bad < max(LEAST_RATE, (1 + rate) / 2) * (bad + good):
            shared.append(titles[identity])
        elif len(found) < _MOST_MECHANISMS:
            works = nearest(census, failing[0], census.works & known & ~spared, 1)
            told = explain(works, census.members[failing[0]].load(), known_issues=known_issues)
            # Against a working machine, a rule that needs both sides may take the lead.
            same = (finding for lead, finding in told if lead.identity == identity)
            finding = next(same, None) or next((f for _, f in told), None)
            if finding and finding.confidence != "possible":
                found.append(Mechanism(finding, census.set_of(failing) | spared, known))
    return found, shared


def by_comparison(
    census: Census, failing: Machines, working: Machines, most: int, known_issues: bool
) -> Iterator[Mechanism]:
    """What a few failing machines show against a few working ones, and not by themselves."""
    tried = list(positions_in(failing))
    tried = tried[:: -(-len(tried) // most)] if tried and working else []
    findings: dict[Identity, Finding] = {}
    holds: dict[Identity, list[int]] = defaultdict(list)
    works = nearest(census, tried[0], working, _MOST_WORKING) if tried else []
    for at in tried:
        for lead, finding in explain(works, census.members[at].load(), known_issues=known_issues):
            if lead.strength and not (_only_restates(lead) and lead.code != "native-crash"):
                findings.setdefault(lead.identity, finding)
                holds[lead.identity].append(at)
    for identity, finding in findings.items():
        yield Mechanism(finding, census.set_of(holds[identity]), census.set_of(tried) | working)


def crashes(census: Census, failing: Machines) -> list[str]:
    """Where these machines crash, as lines of evidence."""
    titles = Counter(
        lead.problem.title
        for at, examined in census.examined.items()
        if failing >> at & 1
        for lead in examined.causes
        if _only_restates(lead)
    )
    return [f"fails: {title} ({count}) [run.crash]" for title, count in titles.most_common(2)]


def nearest(census: Census, machine: int, among: Machines, count: int) -> list[Report]:
    """The reports of those that have the most in common with a machine."""
    shared = dict.fromkeys(list(positions_in(among))[:_MOST_NEIGHBOURS], 0)
    bit, pool = 1 << machine, census.set_of(shared)
    for column in census.traits().values():
        alike = next((have for have in column.values.values() if have & bit), column.absent)
        for other in positions_in(alike & pool) if alike & bit else ():
            shared[other] += 1
    return [census.members[at].load() for at in sorted(shared, key=lambda at: -shared[at])[:count]]
