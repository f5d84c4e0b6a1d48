"""A Windows machine: conda-forge's Windows Python and real wheels, under Debian 13's wine."""

import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from ..sides import DEADLINE_SECONDS, wrapper
from .cache import REPOSITORY, RigError, cached, execute, tool
from .debian import DEBIAN_13, LIBRARIES, unpacked
from .pythons import base_python, install
from .systems import inside

USER, MACHINE = "marta", "MARTAS-LAPTOP"
PROJECT_PYTHON = rf"C:\users\{USER}\env\Scripts\python.exe"
ENVPROBE = r"wine 'C:\envprobe\Scripts\python.exe' -m envprobe"
SITE = f"users/{USER}/env/Lib/site-packages"

_VARIABLES = {
    "PATH": "/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "USER": USER,
    "HOME": "/tmp",
    "XDG_RUNTIME_DIR": "/tmp",
    "WINEDEBUG": "-all",
    # wine would put its own C and C++ runtimes in place of Microsoft's.
    "WINEDLLOVERRIDES": "ucrtbase,msvcp140,msvcp140_1=n,b;mscoree,mshtml,winedbg.exe=d",
    "CI": "true",
    "ORT_DISABLE_TELEMETRY": "1",
}


def foreign_conda(platform, *specs, dependencies=True):
    def build(folder):
        micromamba = tool("micromamba", f"to fetch {' '.join(specs)} from conda-forge")
        options = ["--override-channels", "--channel=conda-forge", "--yes", "--quiet"]
        options += ["--always-copy", "--platform", platform, *["--no-deps"] * (not dependencies)]
        folder.rmdir()
        execute(micromamba, "create", "--prefix", folder, *options, *specs)

    return cached("conda", [platform, specs, dependencies], build)


def windows_python():
    def build(folder):
        shutil.copytree(foreign_conda("win-64", "python=3.11"), folder, dirs_exist_ok=True)
        # micromamba lays out packages that suit any system in the way of the one that it runs on.
        shutil.rmtree(folder / "lib")
        # And it breaks this file, in writing the prefix into it.
        (folder / "DLLs/_tkinter.pyd").unlink()

    return cached("python", ["win-64", "3.11"], build)


def windows_venv(*requirements, path_entry=None):
    """With `path_entry`, which leads to this checkout, envprobe is installed in it."""

    def build(folder):
        (folder / "Scripts").mkdir()
        shutil.copy(windows_python() / "Lib/venv/scripts/nt/python.exe", folder / "Scripts")
        settings = "home = C:\\Python311\ninclude-system-site-packages = false\n"
        (folder / "pyvenv.cfg").write_text(settings)
        site = folder / "Lib/site-packages"
        foreign = ["--python-platform", "x86_64-pc-windows-msvc", "--only-binary=:all:"]
        install(base_python("3.11"), [["--target", site, *foreign, "--compile", *requirements]])
        if path_entry:
            (site / "editable.pth").write_text(f"{path_entry}\n")
            own = site / "envprobe_ml-0.dist-info"
            own.mkdir()
            (own / "METADATA").write_text(
                metadata.distribution("envprobe-ml").read_text("METADATA")
            )

    return cached("venv", ["windows", requirements, path_entry], build)


def _envprobe():
    declared = [Requirement(line) for line in metadata.requires("envprobe-ml")]
    needed = [str(each) for each in declared if "extra" not in str(each.marker)]
    return windows_venv(*needed, path_entry=f"Z:{REPOSITORY}")


def _root():
    root = unpacked("wine64", "dash", "coreutils", "mount", "hostname", suite=DEBIAN_13)
    # Debian's package makes this copy in a script, and no script is run here.
    zlib = root / LIBRARIES / "wine/x86_64-windows/zlib1.dll"
    if not zlib.exists():
        shutil.copy(root / "usr/x86_64-w64-mingw32/lib/zlib1.dll", zlib)
    return root


def _enter(folder, *command, variables=()):
    """In namespaces of its own. Every process of wine's ends when the command does."""
    unshare = tool("unshare", "to keep wine to itself")
    settings = {**_VARIABLES, **dict(variables)}
    words = [
        *(unshare, "--user", "--map-root-user", "--mount", "--net", "--uts", "--pid", "--fork"),
        *("--kill-child", "--mount-proc", f"--wd={folder}"),
        *("env", "-i", *(f"{name}={value}" for name, value in settings.items())),
        *inside(_root()),
        *("sh", "-c", f'hostname {MACHINE} && exec "$@"', "sh", *command),
    ]
    return subprocess.run(
        [str(word) for word in words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=DEADLINE_SECONDS,
    )


def _prefix():
    def build(folder):
        # The server writes the registry as it ends.
        script = "/usr/lib/wine/wine64 wineboot --init; /usr/lib/wine/wineserver64 -w"
        done = _enter(folder, "sh", "-c", script, variables={"WINEPREFIX": folder})
        if not (folder / "system.reg").exists():
            raise RigError(f"wine could not make its prefix:\n{done.stderr[-3000:]}")
        zlib = _root() / LIBRARIES / "wine/x86_64-windows/zlib1.dll"
        shutil.copy(zlib, folder / "drive_c/windows/system32")
        # Debian's wine notes here where its server's socket was.
        (folder / "wineserver").unlink(missing_ok=True)

    return cached("wine", [_root(), USER, MACHINE], build)


def on_windows(folder: Path, script: str, environment: Path, variables=(), **places):
    """Run a shell script that has `wine`, and `$C` for the drive. Only `folder` keeps changes."""
    places |= {"Python311": windows_python(), "envprobe": _envprobe()}
    places[f"users/{USER}/env"] = environment
    mounts = [f"{place}={source}" for place, source in places.items()]
    command = wrapper("with-wine", _prefix(), *mounts, "--", script)
    return _enter(folder, *command, variables=variables)
