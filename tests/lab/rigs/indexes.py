"""Real wheels in folders, which stand in for an index on a side that has no network."""

import json
from dataclasses import replace

from .cache import cached, execute
from .pythons import base_python


def wheelhouse(version, pins, platforms=()):
    def build(folder):
        options = ["--no-deps", "--only-binary=:all:", "--python-version", version]
        options += (f"--platform={platform}" for platform in platforms)
        pip = (base_python("3.11"), "-m", "pip", "download", "--quiet", "--dest", folder)
        execute(*pip, *options, *pins)

    return cached("wheelhouse", [version, sorted(pins), platforms], build)


def pins_of(report):
    packages = json.loads(report.read_text())["packages"]["distributions"]["items"]
    return [f"{each['name']}=={each['version']}" for each in packages if not each.get("shadowed")]


def with_index(side, *folders, programs=()):
    """The side with these as its pip's only sources, and the lab's Pythons on its PATH."""
    path = [*programs, *(base_python(version).parent for version in ("3.10", "3.11"))]
    variables = {
        "PATH": ":".join([*map(str, path), "/usr/bin", "/bin"]),
        "PIP_FIND_LINKS": " ".join(map(str, folders)),
        "PIP_NO_INDEX": "1",
        "UV_CACHE_DIR": side.cwd / "uv",
    }
    return replace(side, variables={**side.variables, **variables})
