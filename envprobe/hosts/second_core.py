"""Share a scan with a second process, which starts at the other end of the list.

Nothing waits for it, so it cannot hang a scan or fail one: whatever it has not answered by the
time that envprobe gets there, envprobe reads itself.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from envprobe.hosts.base import Answers
from envprobe.hosts.cramped import is_cramped
from envprobe.probes.ahead import LENGTH

# With fewer, starting a Python takes as long as it saves.
FEWEST_FILES = 100

_START = "import sys; sys.path.append(sys.argv[1]); from envprobe.probes.ahead import main; main()"


def spare_cores() -> int:
    """Those that a second process could use. None where it could not be started."""
    is_python = Path(sys.executable or "").name.startswith(("python", "pypy"))
    if not hasattr(os, "memfd_create") or not is_python or is_cramped():
        return 0
    return len(os.sched_getaffinity(0)) - 1


class SecondCore:
    """Raises OSError if it cannot be started."""

    def __init__(self, paths: Sequence[str], reader: Callable[..., Any]) -> None:
        self.reader = reader
        self.paths = sorted(paths, key=_size, reverse=True)
        """In its order. The largest come first, so that the one which both may read is small."""
        self._answers: dict[str, Any] = {}
        self._taken = 0
        self._met = threading.Lock()
        with contextlib.ExitStack() as stack, open(os.memfd_create("job"), "w+b") as job:
            pickle.dump((self.paths, reader), job)
            job.seek(0)
            # Not a pipe, which would hold it up while envprobe is busy with something else.
            self._output = stack.enter_context(open(os.memfd_create("answers"), "rb"))
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-B", "-c", _START, Path(__file__).parents[2]],
                stdin=job,
                stdout=self._output,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.pop_all()

    def claim(self) -> bool:
        """True for the first thread that asks, which alone may call `meet`."""
        return self._met.acquire(blocking=False)

    def meet(self, paths: Sequence[str], scan: Callable[[str], Answers[Any]]) -> Answers[Any]:
        """Scan what it has not, from the end that it will reach last."""
        rank = {path: index for index, path in enumerate(self.paths)}
        answers: Answers[Any] = Answers()
        own: dict[str, Any] = {}
        for path in sorted(paths, key=lambda path: -rank.get(path, len(rank))):
            if path not in self.answers():
                one = scan(path)
                own.update(one)
                answers.unknown.update(one.unknown)
        found = {**self._answers, **own}
        answers.update((p, found[p]) for p in paths if p in found and p not in answers.unknown)
        return answers

    def answers(self) -> dict[str, Any]:
        """All that it has given so far."""
        descriptor = self._output.fileno()
        written = os.fstat(descriptor).st_size
        while self._taken + LENGTH <= written:
            start = self._taken + LENGTH
            size = int.from_bytes(os.pread(descriptor, LENGTH, self._taken), "little")
            if start + size > written:
                break
            path, found = pickle.loads(os.pread(descriptor, size, start))
            self._answers[path] = found
            self._taken = start + size
        return self._answers

    def close(self) -> None:
        self._process.kill()
        # One that is stuck on a network drive outlives SIGKILL.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        self._output.close()


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except (OSError, ValueError):
        return 0
