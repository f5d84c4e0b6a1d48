"""Whether envprobe may do several things at once without starving its own probes."""

import functools
import sys
from collections.abc import Iterable

from envprobe.probes.cgroups import hierarchies

# Some twenty children may run at once, each with three pipes, and with a thread for every core.
_ENOUGH_DESCRIPTORS = 128
_ENOUGH_TASKS = 512


@functools.cache
def is_cramped() -> bool:
    """A probe that failed for want of what another one held would be a false alarm."""
    if sys.platform == "win32":
        return False
    import resource

    descriptors, tasks = (
        resource.getrlimit(name)[0] for name in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC)
    )
    return 0 <= descriptors < _ENOUGH_DESCRIPTORS or any(
        0 <= limit < _ENOUGH_TASKS for limit in (tasks, *_groups_task_limits())
    )


def _groups_task_limits() -> Iterable[int]:
    group = hierarchies(_text("/proc/self/cgroup"), _text("/proc/self/mountinfo")).get("pids")
    limits = (_text(f"{folder}/pids.max").strip() for folder in (group.folders if group else ()))
    return [int(limit) for limit in limits if limit.isdecimal()]


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""
