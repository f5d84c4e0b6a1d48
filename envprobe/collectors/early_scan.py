"""Have a second core read the packages' libraries, before anyone asks for them.

A wrong guess at the files costs that core's time and nothing else. This module imports no model, so
that the scan is under way while pydantic loads.
"""

import posixpath
import re
from collections.abc import Sequence

from envprobe.binaries.objects import read_object
from envprobe.hosts.base import Host
from envprobe.hosts.local import LocalHost

_LIBRARY_ENDING = re.compile(r"\.so(?:\.[\w.-]{1,40})?(?=,)")


def scan_early(host: Host, sites: Sequence[str]) -> None:
    if isinstance(host, LocalHost) and host.may_scan_ahead():
        host.scan_ahead(_recorded_libraries(host, sites), read_object)


def likely_sites(host: Host, python: str | None) -> list[str]:
    """Where a virtual or conda environment keeps its packages, told without asking its Python."""
    if python is None or not isinstance(host, LocalHost):
        return []
    lib = f"{posixpath.dirname(posixpath.dirname(python))}/lib"
    # conda adds a link called python3.1.
    names = [entry.name for entry in host.entries([lib]).get(lib, ()) if not entry.is_link]
    return [f"{lib}/{name}/site-packages" for name in names if name.startswith("python3")]


def _recorded_libraries(host: Host, sites: Sequence[str]) -> list[str]:
    site_of = {
        f"{site}/{entry.name}/RECORD": site
        for site, entries in host.entries(sites).items()
        for entry in entries
        if entry.name.endswith(".dist-info")
    }
    return [
        f"{site_of[record]}/{path}"
        for record, text in host.read_text(site_of).items()
        for match in _LIBRARY_ENDING.finditer(text)
        for path in [text[max(0, match.start() - 1024) : match.end()].rpartition("\n")[2]]
    ]
