"""Remove a folder of many small files quickly."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

# A file system that tells the disk of each freed block, or is on a network, waits for every call.
_THREADS = 16


def empty_folder(folder: str) -> None:
    """Follows no link, and leaves what it cannot remove."""
    levels = []
    folders = [folder]
    pool = ThreadPoolExecutor(_THREADS)
    try:
        while folders:
            entries = [entry for each in folders for entry in _entries(each)]
            folders = [path for path, is_folder in entries if is_folder]
            levels.append(folders)
            _for_each(pool, os.unlink, [path for path, is_folder in entries if not is_folder])
        for folders in reversed(levels):
            _for_each(pool, os.rmdir, folders)
    finally:
        pool.shutdown(cancel_futures=True)


def _entries(folder: str) -> list[tuple[str, bool]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [(entry.path, entry.is_dir(follow_symlinks=False)) for entry in entries]
    return []


def _for_each(pool: ThreadPoolExecutor, remove: Callable[[str], None], paths: list[str]) -> None:
    def work(start: int) -> None:
        for path in paths[start::_THREADS]:
            with suppress(OSError):
                remove(path)

    list(pool.map(work, range(min(_THREADS, len(paths)))))
