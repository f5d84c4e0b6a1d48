"""Advice in the words of the machine that it is for. Rules are written in Linux's."""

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
    "Windows": (
        (r"\bLD_LIBRARY_PATH\b", "PATH"),
        # cmd.exe knows only double quotes, and takes a bare < for a redirection.
        (r"(?<= )'([\w.-]+[<>=!~][\w.<>=!~,*+-]+)'", r'"\1"'),
    ),
}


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
