"""How NVIDIA's drivers, CUDA's releases and the PTX language are numbered against each other."""

from envprobe.diagnosis.versions import release

# The CUDA Toolkit's release notes, table "CUDA Toolkit and Corresponding Driver Versions".
FIRST_DRIVER = {
    (9, 0): 384, (9, 1): 390, (9, 2): 396,
    (10, 0): 410, (10, 1): 418, (10, 2): 440,
    (11, 0): 450, (11, 1): 455, (11, 2): 460, (11, 3): 465, (11, 4): 470, (11, 5): 495,
    (11, 6): 510, (11, 7): 515, (11, 8): 520,
    (12, 0): 525, (12, 1): 530, (12, 2): 535, (12, 3): 545, (12, 4): 550, (12, 5): 555,
    (12, 6): 560, (12, 7): 565, (12, 8): 570, (12, 9): 575,
    (13, 0): 580, (13, 1): 590, (13, 2): 595, (13, 3): 610,
}  # fmt: skip

# The PTX ISA's "Release History". Elsewhere from 7.0 on, PTX M.n came with CUDA (M+4).n.
_CUDA_OF_PTX = {(8, 6): (12, 7), (8, 7): (12, 8), (8, 8): (12, 9)}


def cuda_of_driver(version: str | None) -> tuple[int, ...]:
    """Empty for a driver newer than the table, which may know any later CUDA."""
    branch = release(version)[:1]
    if not branch or branch[0] > max(FIRST_DRIVER.values()):
        return ()
    return max((cuda for cuda, first in FIRST_DRIVER.items() if first <= branch[0]), default=())


def cuda_of_ptx(language: str) -> tuple[int, ...]:
    """The first CUDA whose driver compiles this PTX. Empty for what any driver in use does."""
    version = release(language)
    if len(version) != 2 or version[0] < 7:
        return ()
    major, minor = version
    return _CUDA_OF_PTX.get((major, minor), (major + 4, minor))
