"""Each system's own words and ways. Rules are written in Linux's."""

import re
from dataclasses import replace

from envprobe.diagnosis.problem import Problem
from envprobe.report.document import Report

_WORDS = {
    "Darwin": (
        (r"\bLD_LIBRARY_PATH\b", "DYLD_LIBRARY_PATH"),
        (r"\bLD_PRELOAD\b", "DYLD_INSERT_LIBRARIES"),
        (r"(?<![\w/-])aarch64(?![\w/-])", "arm64"),
    ),
    "Windows": ((r"\bLD_LIBRARY_PATH\b", "PATH"),),
}
_CMD = (
    # cmd.exe knows only double quotes, and takes a bare < for a redirection.
    (r"(?<= )'([\w.-]+[<>=!~][\w.<>=!~,*+-]+)'", r'"\1"'),
    (r"^export (\w+=[\w.,:/-]*)$", r'set "\1"'),
    (r"^unset (\w+)$", r'set "\1="'),
)

# Between two systems these always differ, so they count only once an error shows their signs.
_RULES_OF_ONE_SYSTEM = ("library-version", "page-size", "tighter-limit", "seccomp", "other-libc")
_VARIABLES_OF_ONE_SYSTEM = r"(?:LD|DYLD|GLIBC|MALLOC|LC)_\w+|LANG|TMPDIR"
FACTS_OF_ONE_SYSTEM = re.compile(
    r"libraries:wheels\..*|libraries[.:].*/(?:build|compiler|C\+\+ ABI|source|path)"
    r"|packages\..*/wheel|packages:conda\.(?:.*/build|ucrt|vc|vc\d+_runtime|vcomp\d+|vs\d+_runtime)"
    r"|os\.(?:kernel|locale|page_size)|limits\.rlimits\..*|accelerators\..*kernel_driver.*"
    rf"|variables\.(?:{_VARIABLES_OF_ONE_SYSTEM})"
)


def system_of(report: Report) -> str | None:
    loader = report.libraries.loader
    return {"windows": "Windows", "dyld": "Darwin"}.get(
        loader.kind if loader else "", report.os.system
    )


def spoken(text: str, report: Report) -> str:
    for pattern, word in _WORDS.get(system_of(report) or "", ()):
        text = re.sub(pattern, word, text)
    return text


def in_dialect(problem: Problem, report: Report) -> Problem:
    for pattern, words in _CMD if system_of(report) == "Windows" else ():
        problem = replace(problem, remedy=re.sub(pattern, words, problem.remedy))
    # A problem with a variable names the one that is really set.
    if system_of(report) not in _WORDS or problem.cause.startswith("variable:"):
        return problem
    return replace(
        problem,
        title=spoken(problem.title, report),
        explanation=spoken(problem.explanation, report),
        remedy=spoken(problem.remedy, report),
        covers=tuple(spoken(each, report) for each in problem.covers),
        contrast=tuple(spoken(each, report) for each in problem.contrast),
    )


def across_systems(code: str, problem: Problem, works: Report, fails: Report) -> Problem:
    """A difference that is merely the other system's way is no suspect."""
    systems = {system_of(works), system_of(fails)}
    own_way = code in _RULES_OF_ONE_SYSTEM or (
        code == "variable" and re.fullmatch(_VARIABLES_OF_ONE_SYSTEM, problem.subject)
    )
    if own_way and len(systems - {None}) == 2:
        return replace(problem, confidence="possible", only_if_seen=True)
    return problem
