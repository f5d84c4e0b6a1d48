"""Debian's headless Chromium, driven by Playwright on a side, and so with no network."""

import json
import shlex

from ..sides import Side, script
from .cache import RigError, cached
from .debian import LIBRARIES, unpacked
from .pythons import venv

# Nothing is drawn by a GPU, and these are most of the download.
_UNUSED = ("libllvm15", "libgl1-mesa-dri", "libz3-4")


def chromium():
    """A script that starts it with its own libraries and fonts, whatever the system has."""
    root = unpacked("chromium-headless-shell", "fonts-inter", "fonts-dejavu-core", without=_UNUSED)

    def build(folder):
        (folder / "lib").mkdir()
        own = ("usr/lib/chromium", LIBRARIES, f"{LIBRARIES}/pulseaudio")
        # The system's loader goes only with the system's C library.
        glibc = ("libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so", "ld-", "libresolv")
        for path in (path for name in own for path in (root / name).glob("*.so*")):
            if not path.name.startswith(glibc) and not (folder / "lib" / path.name).exists():
                (folder / "lib" / path.name).symlink_to(path)
        families = {"system-ui": "Inter", "sans-serif": "Inter", "monospace": "DejaVu Sans Mono"}
        aliases = "".join(
            f'<alias binding="strong"><family>{name}</family><prefer><family>{font}</family>'
            "</prefer></alias>"
            for name, font in families.items()
        )
        (folder / "fonts.conf").write_text(
            f"<fontconfig><dir>{root}/usr/share/fonts</dir><cachedir>{folder}/fonts</cachedir>"
            f"{aliases}</fontconfig>"
        )
        words = [
            *("env", f"LD_LIBRARY_PATH={folder}/lib", f"FONTCONFIG_FILE={folder}/fonts.conf"),
            f"{root}/usr/lib/chromium/chromium-headless-shell",
        ]
        (folder / "chromium").write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        (folder / "chromium").chmod(0o755)

    return cached("browser", [root], build) / "chromium"


def browse(folder, visits):
    """What each visit saw. workloads/browse.py says what a visit may hold."""
    side = Side(python=venv("3.11", ["playwright>=1.50,<2"])).at(folder)
    done = side.run(side.python, *script("browse"), chromium(), json.dumps(visits, default=str))
    if done.returncode:
        raise RigError(f"The browser failed: {done.stderr[-4000:]}")
    return json.loads(done.stdout)
