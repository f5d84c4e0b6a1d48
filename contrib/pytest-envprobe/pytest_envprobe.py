"""Save an envprobe report when tests fail. The outcome of the tests is never changed."""

from __future__ import annotations

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DEADLINE = 600

_MESSAGE = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("envprobe")
    group.addoption(
        "--envprobe",
        choices=("failed", "always", "never"),
        default="failed",
        help="When to save a report (default: failed). Use always to record a good machine.",
    )
    group.addoption(
        "--envprobe-report",
        metavar="FILE",
        default="envprobe-report.json",
        help="Where to save it. A name that ends in .md gets Markdown, for an issue.",
    )
    parser.addini("envprobe_options", "More options for `envprobe collect`.", type="args")


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    config = session.config
    when = config.getoption("envprobe")
    # The count includes modules that cannot be imported, which is how an environment often fails.
    wanted = when == "always" or (when == "failed" and session.testsfailed > 0)
    is_worker = hasattr(config, "workerinput")
    if wanted and not is_worker and not config.getoption("collectonly"):
        config.stash[_MESSAGE] = _save(config)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    message = terminalreporter.config.stash.get(_MESSAGE, None)
    if message:
        terminalreporter.write_line(f"envprobe: {message}")


def _save(config: pytest.Config) -> str:
    # A test may have changed the working folder.
    folder = config.invocation_params.dir
    path: Path = folder / config.getoption("envprobe_report")
    if importlib.util.find_spec("envprobe") and not shutil.which("envprobe"):
        program = [sys.executable, "-m", "envprobe"]
    else:
        program = ["envprobe"]
    form = "markdown" if path.suffix == ".md" else "json"
    arguments = ["collect", "--python", sys.executable, "--format", form, "-o", str(path)]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        done = subprocess.run(
            [*program, *arguments, *config.getini("envprobe_options")],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=DEADLINE,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"no report was saved: {error}"
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        return f"no report was saved: {reason}"
    return f"saved {path}; `envprobe check` on it looks for problems"
