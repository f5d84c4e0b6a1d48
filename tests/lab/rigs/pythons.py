"""Interpreters, and environments of real wheels and conda packages.

A step is the arguments of one `uv pip install`. An environment's steps run in order.
"""

import os
import shutil
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from .cache import REPOSITORY, cached, execute, tool


def conda(*specs, dependencies=True, steps=()):
    """The prefix of an environment of conda-forge packages."""
    options = ["--override-channels", "--channel=conda-forge", "--yes", "--quiet", "--always-copy"]
    if not dependencies:
        options.append("--no-deps")

    def build(folder):
        micromamba = tool("micromamba", f"to fetch {' '.join(specs)} from conda-forge")
        folder.rmdir()
        execute(micromamba, "create", "--prefix", folder, *options, *specs)
        install(folder / "bin/python", steps)

    return cached("conda", [specs, dependencies, steps], build)


def base_python(version):
    """An installed Python such as "3.10": pyenv's if it has one, else conda-forge's."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or "~/.pyenv").expanduser()
    installed = sorted(pyenv.glob(f"versions/{version}.*/bin/python{version}"))
    return installed[-1] if installed else conda(f"python={version}") / "bin/python"


def uv(*arguments):
    # Hard links would let a case that overwrites files damage uv's cache.
    execute(sys.executable, "-m", "uv", "--quiet", *arguments, variables={"UV_LINK_MODE": "copy"})


def install(python, steps):
    for step in steps:
        uv("pip", "install", "--python", python, *step)


def venv(base, *steps):
    """The Python of a virtualenv, made from a version such as "3.10" or from an interpreter."""
    base = base if isinstance(base, Path) else base_python(base)

    def build(folder):
        uv("venv", "--python", base, folder)
        install(folder / "bin/python", steps)

    return cached("venv", [base, steps], build) / "bin/python"


def installation(version, *steps):
    """The Python of a private copy of an installation. Unlike a venv, it reads the user site."""
    base = base_python(version).resolve()
    prefix = base.parents[1]

    def build(folder):
        stdlib = f"lib/python{version}"
        unneeded = shutil.ignore_patterns("site-packages", "test", "*.opt-?.pyc", "*.a")
        shutil.copytree(prefix / stdlib, folder / stdlib, ignore=unneeded)
        (folder / stdlib / "site-packages").mkdir()
        for library in prefix.glob("lib/*.so*"):
            (folder / "lib" / library.name).symlink_to(library)
        (folder / "bin").mkdir()
        shutil.copy(base, folder / "bin/python")
        install(folder / "bin/python", steps)

    return cached("python", [base, steps], build) / "bin/python"


def wheels(version, *requirements, into=".", platform=None):
    """A folder with packages unpacked under `into`, as by `pip install --target`."""

    def build(folder):
        foreign = ["--python-platform", platform, "--only-binary=:all:"] if platform else []
        step = ["--target", folder / into, *foreign, *requirements]
        install(base_python(version), [step])

    return cached("folder", [version, requirements, into, platform], build)


def foreign_venv(base, version, platform, *requirements, path_entry=None):
    """The Python of a virtualenv whose interpreter, or whose wheels, cannot run on this system."""

    def build(folder):
        (folder / "bin").mkdir()
        (folder / "bin/python").symlink_to(base)
        (folder / "pyvenv.cfg").write_text(
            f"home = {base.parent}\ninclude-system-site-packages = false\n"
        )
        site = folder / f"lib/python{version}/site-packages"
        foreign = ["--python-platform", platform, "--only-binary=:all:", "--compile-bytecode"]
        install(base_python(version), [["--target", site, *foreign, *requirements]])
        if path_entry:
            (site / "editable.pth").write_text(f"{path_entry}\n")

    recipe = [base, version, platform, requirements, path_entry]
    return cached("venv", recipe, build) / "bin/python"


def foreign_envprobe(base, version, platform):
    """A Python that runs this checkout's envprobe where the lab's own Python cannot run."""
    declared = [Requirement(line) for line in metadata.requires("envprobe-ml")]
    needed = [
        f"{each.name}{each.specifier}"
        for each in declared
        if each.marker is None or each.marker.evaluate({"extra": ""})
    ]
    return foreign_venv(base, version, platform, *needed, path_entry=REPOSITORY)


def reference_python():
    """The healthy environment that is the yardstick for false alarms, size and speed."""
    base = base_python("3.11")
    torch = "torch==2.13.0"
    others = [
        "numpy==2.4.6",
        "openvino==2026.5.1",
        "onnxruntime==1.32.0",
        "ai-edge-litert==2.4.1",
        "opencv-python-headless==5.1.0.95",
        "scipy==1.17.1",
        "scikit-learn==1.9.1",
        "transformers==5.27.1",
    ]

    def build(folder):
        python = folder / "bin/python"
        execute(base, "-m", "venv", folder)
        # Only pip follows a user's pip settings to a CPU build; the default is gigabytes of CUDA.
        execute(python, "-m", "pip", "install", "--quiet", torch)
        install(python, [["--compile-bytecode", *others]])

    return cached("venv", [base, torch, others], build) / "bin/python"
