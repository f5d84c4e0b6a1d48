"""The real loader's answer beside the predicted one."""

import os

from envprobe.hosts.local import LocalHost
from envprobe.linker.files import Files
from envprobe.linker.policy import Surroundings
from envprobe.linker.process import open_library
from envprobe.linker.programs import start_program
from tests.natives import run


def predict(program, *opened, cwd=None, **variables):
    """The load of the program, then of each library that it opens."""
    files = Files(LocalHost())
    path = os.path.realpath(program)
    files.look([path, *map(str, opened)])
    environ = {name: str(value) for name, value in variables.items()}
    loads = [start_program(files, path, Surroundings(environ, cwd and str(cwd)))]
    for each in opened:
        loads += files.run([open_library(loads[-1].process, str(each))])
    return loads


def within(top, paths, cwd=None):
    real = (os.path.realpath(os.path.join(cwd or "/", path)) for path in paths)
    return [
        os.path.relpath(path, top)
        for path in real
        if path.startswith(f"{top}/") and os.path.exists(path)
    ]


def loaded(top, program, *opened, cwd=None, **variables):
    """The files under `top` that the real loader takes, in order, or None if it fails.

    It is asserted that the prediction is the same.
    """
    outcome = run(program, *opened, cwd=cwd, **variables)
    loads = predict(program, *opened, cwd=cwd, **variables)
    assert all(load.complete for load in loads) == (outcome.returncode == 0), outcome.stderr
    if outcome.returncode != 0:
        return None
    real = within(top, outcome.stdout.split("\n")[1:-1], cwd)
    process = loads[-1].process
    added = [each for load in loads for each in load.added if process.usable(each.binary)]
    assert within(top, [each.path for each in added[1:]]) == real
    return real
