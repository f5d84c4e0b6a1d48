"""One machine of a case: what runs there, under which variables, inside which namespaces."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from .rigs.cache import LAB, RigError, tool

DEADLINE_SECONDS = 900

# A side inherits nothing from the shell that started the lab.
BASE_VARIABLES = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "CI": "true",  # openvino-telemetry's switch
    "ORT_DISABLE_TELEMETRY": "1",
}


def script(name, *arguments):
    """The arguments with which a Python runs one of the scripts in workloads/."""
    return (LAB / "workloads" / f"{name}.py", *arguments)


def wrapper(name, *arguments):
    """The words that put a command inside one of the scripts in wrappers/."""
    return ("sh", LAB / "wrappers" / f"{name}.sh", *arguments)


@dataclass(frozen=True)
class Side:
    python: Path | None = None
    binary: Path | None = None
    arguments: tuple = ()
    """What follows the binary, or else the Python, in the workload's command."""
    variables: Mapping = field(default_factory=dict)
    wrapper: tuple = ()
    """Goes before every command. It runs as root of new user, mount and network namespaces."""
    model: Path | None = None
    """A file that is copied, with those beside it, into the working folder: runs may damage it."""
    names_model: bool = False
    """Whether envprobe is given the model, with --model."""
    envprobe_python: Path = Path(sys.executable)
    cwd: Path | None = None

    @property
    def workload(self):
        return [str(word) for word in (self.binary or self.python, *self.arguments)]

    @property
    def target(self):
        """The options with which a user points envprobe at this side."""
        program = ["--binary", str(self.binary)] if self.binary else ["--python", str(self.python)]
        return [*program, "--model", self.model.name] if self.names_model else program

    @property
    def models(self):
        return [self.cwd / self.model.name] if self.model else []

    def at(self, folder):
        """This side with a working folder, which is also its home, and a fresh model in it."""
        folder.mkdir(parents=True, exist_ok=True)
        if self.model:
            shutil.copytree(self.model.parent, folder, dirs_exist_ok=True)
        return replace(self, cwd=folder.resolve())

    @property
    def entrance(self):
        """The words that put any command on this side."""
        variables = {**BASE_VARIABLES, "HOME": self.cwd, **self.variables}
        unshare = tool("unshare", "to keep the runtimes off the network")
        words = [
            *(unshare, "--user", "--map-root-user", "--mount", "--net", f"--wd={self.cwd}"),
            *("env", "-i", *(f"{name}={value}" for name, value in variables.items())),
            *self.wrapper,
        ]
        return [str(word) for word in words]

    def run(self, *command):
        """Run a command on this side, and return how it ended."""
        words = [*self.entrance, *(str(word) for word in command)]
        with subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=DEADLINE_SECONDS)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        if stderr.startswith(("unshare:", "mount:", "lab:")):
            raise RigError(f"This machine refuses to set up the side: {stderr}")
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)

    def envprobe(self, *arguments):
        return self.run(self.envprobe_python, "-m", "envprobe", *arguments)
