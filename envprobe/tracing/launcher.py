"""Which process of a parallel job this is, from the variables that its launcher sets."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

from envprobe.report.sections.run import Launcher, Rank


class _Variables(NamedTuple):
    launcher: Launcher
    sign: str
    rank: str
    size: str
    node: str = ""
    job: tuple[str, ...] = ()


_KNOWN = (
    _Variables(
        "torchrun",
        "TORCHELASTIC_RUN_ID",
        "RANK",
        "WORLD_SIZE",
        "GROUP_RANK",
        ("TORCHELASTIC_RUN_ID",),
    ),
    _Variables(
        "mpirun",
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "",
        ("PMIX_NAMESPACE",),
    ),
    # sbatch sets SLURM_PROCID too, but only srun starts a step.
    _Variables(
        "srun",
        "SLURM_STEP_ID",
        "SLURM_PROCID",
        "SLURM_STEP_NUM_TASKS",
        "SLURM_NODEID",
        ("SLURM_JOB_ID", "SLURM_STEP_ID"),
    ),
    _Variables(
        "srun",
        "SLURM_STEP_ID",
        "SLURM_PROCID",
        "SLURM_NTASKS",
        "SLURM_NODEID",
        ("SLURM_JOB_ID", "SLURM_STEP_ID"),
    ),
    _Variables("mpirun", "PMI_RANK", "PMI_RANK", "PMI_SIZE"),
    _Variables("other", "RANK", "RANK", "WORLD_SIZE"),
)


def own_rank(environ: Mapping[str, str]) -> Rank | None:
    """Where one launcher starts another, the inner one has more processes, or is listed first."""

    def number(name: str) -> int | None:
        text = environ.get(name, "")
        return int(text) if text.isdecimal() and len(text) < 10 else None

    found: dict[Launcher, Rank] = {}
    for each in _KNOWN:
        rank, size = number(each.rank), number(each.size)
        if each.sign not in environ or rank is None or size is None or rank >= size:
            continue
        # An id may hold a host's name, so keep too little of its hash to confirm a guess.
        name = " ".join(environ.get(name, "") for name in each.job).strip()
        job = hashlib.sha256(ascii(name).encode()).hexdigest()[:4]
        attempt = number("TORCHELASTIC_RESTART_COUNT") if each.launcher == "torchrun" else None
        own = Rank(
            launcher=each.launcher,
            number=rank,
            size=size,
            node=number(each.node),
            job=None if name in ("", "none") else job,
            attempt=attempt or 0,
        )
        found.setdefault(each.launcher, own)
    return max(found.values(), key=lambda each: each.size, default=None)
