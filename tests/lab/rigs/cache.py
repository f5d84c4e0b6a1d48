"""Folders that are built once per recipe, and the tools that build them."""

import fcntl
import hashlib
import json
import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

LAB = Path(__file__).resolve().parents[1]
REPOSITORY = LAB.parents[1]


class RigError(Exception):
    """Something that a case needs cannot be fetched or built on this machine."""


def cache_folder():
    chosen = os.environ.get("ENVPROBE_LAB_CACHE") or "~/.cache/envprobe-lab"
    return Path(chosen).expanduser().resolve()


@contextmanager
def locked(name):
    """Hold a lock shared by all lab processes. The kernel drops it if its holder dies."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(kind, recipe, build):
    """The folder that `build(folder)` fills, built only if no finished one has this recipe.

    Environments hold their own path, so they are built in place, and the recipe is written
    beside the folder last, as the mark of a finished build. The name is kept meaningless so
    that a path quoted in a finding cannot supply the words that a case expects.
    """
    text = json.dumps(recipe, default=str, indent=1, sort_keys=True)
    name = f"{kind}-{hashlib.sha256(text.encode()).hexdigest()[:10]}"
    folder = cache_folder() / name
    finished = cache_folder() / f"{name}.json"
    with locked(name):
        if not (finished.exists() and folder.exists()):
            finished.unlink(missing_ok=True)
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            build(folder)
            finished.write_text(text)
    return folder


def tool(name, purpose):
    search = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])
    path = shutil.which(name, path=search)
    if path is None:
        raise RigError(f"The lab needs `{name}` on PATH {purpose}.")
    return path


def execute(*command, cwd=None, variables=None):
    """Run one step of a build, with the user's own package settings, and return its output."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        cwd=cwd,
        env={**os.environ, **(variables or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        output = (done.stdout + done.stderr)[-4000:]
        raise RigError(f"`{shlex.join(words)}` exited with {done.returncode}:\n{output}")
    return done.stdout
