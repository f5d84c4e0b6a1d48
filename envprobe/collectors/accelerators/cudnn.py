"""The copies of cuDNN, in packages and on the loader's path."""

import posixpath
import re

from envprobe.collectors.accelerators.find_library import resolve
from envprobe.collectors.packages.inventory import Inventory
from envprobe.collectors.target.target import Target
from envprobe.report.base import Listing
from envprobe.report.sections.accelerators import Cudnn

_SONAMES = [f"libcudnn.so.{major}" for major in range(7, 12)]
# From version 8 on, libcudnn only opens its sub-libraries, by their original names. So a copy that
# auditwheel has renamed and bundled does not count as cuDNN.
_FILE = re.compile(r"libcudnn(?:_ops\w*|-[0-9a-f]{8}(?=\.so\.7))?\.so\.((\d{1,2})[.\d]{0,20})")


def collect_cudnn(target: Target, inventory: Inventory) -> Listing[Cudnn]:
    resolved = resolve(target, _SONAMES)
    owners = {**inventory.conda_files, **inventory.native_files}
    packaged = [path for path in owners if _FILE.fullmatch(posixpath.basename(path))]
    real = target.host.realpath(packaged)
    copies: dict[tuple[str, int], Cudnn] = {}
    on_path = {(posixpath.dirname(path), name) for name, path in (resolved or {}).items()}
    files = [(posixpath.basename(path), path) for path in packaged]
    for soname, path in [*files, *(resolved or {}).items()]:
        folder, name = posixpath.split(real.get(path, path))
        named = _FILE.fullmatch(name) or _FILE.fullmatch(soname)
        assert named is not None
        owner, major = owners.get(path), int(named[2])
        # The files in NVIDIA's wheels and in frameworks carry only the major version.
        of_wheel = owner.version if owner and owner.name.startswith("nvidia-cudnn") else None
        copy = Cudnn(
            major=major,
            version=named[1] if "." in named[1] else of_wheel,
            folder=folder,
            distribution=owner.name if owner else None,
            on_path=None if resolved is None else (folder, f"libcudnn.so.{major}") in on_path,
        )
        copies.setdefault((folder, major), copy)
    complete = resolved is not None and inventory.packages.distributions.complete
    return Listing[Cudnn](complete=complete, items=[copies[key] for key in sorted(copies)])
