"""The commands that are printed for a cure in a project, and for a cure with another Python."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.specifiers import SpecifierSet

from envprobe.diagnosis.remedies.render import render
from envprobe.experiments.fix.holds import Holds
from envprobe.experiments.fix.installed import read_installed
from envprobe.experiments.fix.newest_release import Newest
from envprobe.experiments.fix.project import Project
from envprobe.experiments.fix.refine import Cure
from envprobe.experiments.fix.remedy import steps_of
from envprobe.experiments.scratch.changes import Change

CORE, LINT = Change("package", "core", "3.1", "2.1"), Change("package", "lint", "2.0", "1.0")
PYTHON = Change("python", "Python", "3.12", "3.11")
NEWEST = {"core": Newest("2.1", "3.0.0"), "lint": Newest("1.0", "2.0")}


def remedy(env, changes, tool=None, fixed=(), along=()):
    report = env.install("core", "3.1").install("lint", "2.0").report()
    python = report.python.model_copy(update={"project": tool})
    report = report.model_copy(update={"python": python})
    holds = Holds(dict.fromkeys(fixed, "it is local"), set(), {"core": SpecifierSet()})
    outcome = SimpleNamespace(
        first=SimpleNamespace(report=report),
        project=Project(Path(env.cwd), "pyproject.toml" if tool else None, {}, set()),
        environments=SimpleNamespace(
            holds=holds, installed=read_installed(report), interpreters={}
        ),
    )
    (env.cwd / "pyproject.toml").touch()
    newest = {c.name: NEWEST[c.name] for c in changes if c.pin}
    cure = Cure(tuple(changes), frozenset([*changes, *along]), newest)
    return render([steps_of(cure, outcome)], report)[0].steps


def commands(*arguments, **keywords):
    return [step.command for step in remedy(*arguments, **keywords) if step.command]


@pytest.mark.parametrize(
    "table, option",
    [("dependency-groups", "--group"), ("project.optional-dependencies", "--optional")],
)
def test_a_package_of_a_group_stays_in_that_group(env, table, option):
    (env.cwd / "pyproject.toml").write_text(f'[{table}]\ndev = ["Lint>=1"]\n')
    assert commands(env, [CORE, LINT], "uv") == ["uv add 'core<3'", f"uv add {option} dev 'lint<2'"]


@pytest.mark.parametrize(
    "tool, add, install",
    [
        ("uv", "uv add --no-sync", "uv pip install"),
        ("poetry", "poetry add --lock", "poetry run pip install"),
    ],
)
def test_a_special_build_is_not_replaced_by_a_sync(env, tool, add, install):
    env.install("torch", "2.4.0+cu121")
    expected = [f"{add} 'core<3'", f"{install} 'core<3' 'lint<=1.0'"]
    assert commands(env, [CORE], tool, ["torch"], [LINT]) == expected
    (env.cwd / f"{tool}.lock").write_text('name = "torch"\nversion = "2.4.0+cu121"\n')
    assert commands(env, [CORE], tool, ["torch"], [LINT]) == [f"{tool} add 'core<3'"]


def test_with_another_python_no_local_package_is_taken_from_an_index(env):
    steps = remedy(env.install("mine", "0.1"), [PYTHON, CORE], fixed=["mine"])
    typed = [step.command for step in steps if step.command]
    assert "3.11" in typed[0] and "--no-deps 'core<3' lint==2.0" in typed[-1]
    assert not any("mine" in command for command in typed)
    assert any("Install mine there too" in (step.text or "") for step in steps)
