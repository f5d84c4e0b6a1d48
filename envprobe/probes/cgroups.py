"""Find the files of a process's control groups.

A host can mount both versions, so a `0::/` line does not say where a controller is. Each one is
looked up among the version 1 hierarchies first (cgroups(7)).
"""

import re
from typing import Dict, List, NamedTuple, Optional

Hierarchy = NamedTuple("Hierarchy", [("version", int), ("folders", List[str])])

FILES = {
    "memory": ("memory.max", "memory.limit_in_bytes"),
    "cpu": ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    "pids": ("pids.max",),
    "cpuset": ("cpuset.cpus.effective", "cpuset.effective_cpus", "cpuset.cpus"),
}


def hierarchies(membership: str, mountinfo: str) -> Dict[str, Optional[Hierarchy]]:
    """Map each controller in use to its group's folder and the ancestors, or None if hidden."""
    groups = {}
    for line in membership.splitlines():
        fields = line.split(":", 2)
        if len(fields) == 3:
            for name in fields[1].split(","):
                groups[name] = fields[2]
    found = {}
    for controller in FILES:
        if controller in groups:
            found[controller] = _locate(groups[controller], controller, mountinfo)
        elif "" in groups:
            found[controller] = _locate(groups[""], None, mountinfo)
    return found


def inherited_memory_file(found: Dict[str, Optional[Hierarchy]]) -> Optional[str]:
    """In version 1, this states the tightest limit of all ancestors, even of hidden ones."""
    memory = found.get("memory")
    return memory.folders[0] + "/memory.stat" if memory and memory.version == 1 else None


def files_of(found: Dict[str, Optional[Hierarchy]]) -> List[str]:
    inherited = inherited_memory_file(found)
    return ([inherited] if inherited else []) + [
        folder + "/" + name
        for controller, hierarchy in found.items()
        for folder in (hierarchy.folders if hierarchy else ())
        # Every group has one of the last two, which tells an unset limit from a hidden group.
        for name in FILES[controller] + ("cgroup.controllers", "notify_on_release")
    ]


def _locate(group: str, controller: Optional[str], mountinfo: str) -> Optional[Hierarchy]:
    found = None
    for line in mountinfo.splitlines():
        before, _, after = line.partition(" - ")
        mount, source = before.split(), after.split()
        if len(mount) < 5 or len(source) < 3:
            continue
        if source[0] != ("cgroup" if controller else "cgroup2"):
            continue
        if controller and controller not in source[2].split(","):
            continue
        # A container's mount may start part of the way down the hierarchy.
        root, point = _unescaped(mount[3]).rstrip("/"), _unescaped(mount[4])
        parts = [part for part in group[len(root) :].split("/") if part]
        if (group + "/").startswith(root + "/") and ".." not in parts:
            folders = ["/".join([point, *parts[:end]]) for end in range(len(parts), -1, -1)]
            if found is None or len(folders) >= len(found.folders):
                found = Hierarchy(1 if controller else 2, folders)
    return found


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match.group(1), 8)), path)
