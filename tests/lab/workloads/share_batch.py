"""Fills 128 MiB of shared memory, as a data loader does."""

import mmap
import tempfile

import numpy as np

SIZE = 128 * 2**20

with tempfile.NamedTemporaryFile(dir="/dev/shm", prefix="batch-") as backing:
    backing.truncate(SIZE)
    np.frombuffer(mmap.mmap(backing.fileno(), SIZE), np.uint8).fill(1)
