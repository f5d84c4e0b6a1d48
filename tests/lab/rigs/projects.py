"""A user's project: its scripts, and a virtualenv of its own that `envprobe fix` may change.

Unlike a side, it can reach the user's package index, since `fix` needs the dates of releases.
"""

import hashlib
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from .cache import RigError
from .pythons import base_python

TODAY = "2026-12-01"
PYTHONS = ("3.9", "3.10", "3.11", "3.12", "3.13")
DEADLINE_SECONDS = 1800

VARIABLES = {
    "UV_EXCLUDE_NEWER": TODAY,
    "UV_PYTHON_DOWNLOADS": "never",
    # The environments are built by uv, so `fix` should see the indexes that uv does.
    "PIP_CONFIG_FILE": os.devnull,
    # A printed `pip install` must not reach a Python outside the project.
    "PIP_REQUIRE_VIRTUALENV": "1",
    "CI": "true",  # openvino-telemetry's switch
    "DO_NOT_TRACK": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
NOT_INHERITED = ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "PIP_FIND_LINKS", "CONDA_PREFIX")


@dataclass(frozen=True)
class Project:
    root: Path
    """Holds the project's folder, and beside it the programs on its PATH and its caches."""

    @classmethod
    def create(cls, root, python, files):
        """A project with these files, and an empty virtualenv of a Python such as "3.11"."""
        project = cls(root.resolve())
        project.folder.mkdir(parents=True)
        programs = project.root / "bin"
        programs.mkdir()
        (programs / "uv").symlink_to(find_uv_bin())
        for version in PYTHONS:
            (programs / f"python{version}").symlink_to(base_python(version))
        project.write(files)
        project.do("uv", "venv", "--no-project", "--python", base_python(python), project.venv)
        return project

    @property
    def folder(self):
        return self.root / "project"

    @property
    def venv(self):
        return self.folder / ".venv"

    @property
    def variables(self):
        """Those of a shell in which the virtualenv is active."""
        return {
            **{name: value for name, value in os.environ.items() if name not in NOT_INHERITED},
            **VARIABLES,
            "VIRTUAL_ENV": str(self.venv),
            "PATH": f"{self.venv}/bin:{self.root}/bin:/usr/bin:/bin",
            "HF_HOME": str(self.root / "huggingface"),
        }

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def start(self, *command, **streams):
        words = [str(word) for word in command]
        return subprocess.Popen(
            words, cwd=self.folder, env=self.variables, stdin=subprocess.DEVNULL, **streams
        )

    def run(self, *command):
        """Run a command in the project, and return how it ended."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with self.start(*command, **streams, text=True, errors="replace") as process:
            try:
                stdout, stderr = process.communicate(timeout=DEADLINE_SECONDS)
            except BaseException:
                process.kill()
                raise
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def do(self, *command):
        """Run a step that must succeed, and return its output."""
        done = self.run(*command)
        if done.returncode != 0:
            output = (done.stdout + done.stderr)[-4000:]
            raise RigError(f"`{shlex.join(done.args)}` exited with {done.returncode}:\n{output}")
        return done.stdout

    def install(self, *arguments, on=TODAY):
        """Install wheels as the index was on a date."""
        self.do("uv", "pip", "install", "--only-binary=:all:", f"--exclude-newer={on}", *arguments)

    def versions(self):
        return versions_in(self.do("uv", "pip", "freeze"))

    def contents(self):
        """A hash of each file in the project and its virtualenv, but for Python's own caches."""
        found = {}
        for folder, folders, files in os.walk(self.folder):
            # Old releases of pytest, which a search may try, keep their cache here.
            if Path(folder) == self.folder / ".cache/v/cache":
                continue
            folders[:] = [name for name in folders if name not in ("__pycache__", ".pytest_cache")]
            for path in (Path(folder, name) for name in [*folders, *files]):
                name = str(path.relative_to(self.folder))
                if path.is_symlink():
                    found[name] = os.readlink(path)
                elif path.is_file():
                    found[name] = hashlib.sha256(path.read_bytes()).hexdigest()
        return found

    def follow(self, diagnosis, *then):
        """Type the first remedy's commands into one shell, and then some lines more."""
        steps = diagnosis["findings"][0]["remedies"][0]["steps"]
        lines = [step["command"] for step in steps if step.get("command")]
        return self.run("bash", "-e", "-c", "\n".join([*lines, *then]))


def versions_in(freeze):
    pins = (line.partition("==") for line in freeze.splitlines())
    return {canonicalize_name(name): version for name, _, version in pins}


def fix_command(*arguments):
    return [sys.executable, "-m", "envprobe", "fix", "--yes", "--format", "json", *arguments]
