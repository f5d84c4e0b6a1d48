"""One report for each process of a parallel job."""

import os
import platform

import pytest

import envprobe
from envprobe.cli.report_names import claimed, expanded
from envprobe.cli.streams import BadInput
from envprobe.report.document import Report
from envprobe.report.sections.run import Rank, Run
from envprobe.tracing.launcher import own_rank

SRUN = {"SLURM_PROCID": "1", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
TORCHRUN = {"RANK": "11", "WORLD_SIZE": "16", "TORCHELASTIC_RUN_ID": "none"}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (SRUN, ("srun", 1)),
        (SRUN | TORCHRUN, ("torchrun", 11)),
        (SRUN | {"RANK": "1", "WORLD_SIZE": "2"}, ("srun", 1)),
        ({"PMI_RANK": "3", "PMI_SIZE": "4"}, ("mpirun", 3)),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, None),
        ({"RANK": "../x", "WORLD_SIZE": "4"}, None),
    ],
)
def test_the_rank(variables, expected):
    rank = own_rank(variables)
    assert (rank and (rank.launcher, rank.number)) == expected


def test_a_mistyped_field():
    with pytest.raises(BadInput, match="not {node}"):  # noqa: RUF043
        expanded("reports/{node}.json")


def test_only_a_finished_report_of_the_same_rank_is_replaced(tmp_path):
    path, rank = tmp_path / "r.json", Rank(launcher="srun", number=0, size=2)

    def name(**fields):
        return os.path.basename(claimed(str(path), rank.model_copy(update=fields)))

    assert [name(), name(), name()] == ["r.json", "r.rank0.json", "r.rank0.2.json"]
    path.write_text(
        envprobe.to_json(Report(envprobe_version="1", run=Run(rank=rank, outcome="ok")))
    )
    assert [name(), name(number=1), name(attempt=1)] == [
        "r.json",
        "r.rank1.json",
        "r.restart1.json",
    ]


def test_a_rank_that_is_killed_without_warning_leaves_a_report(env):
    env.variables |= SRUN | {"TMPDIR": str(env.folder)}
    command = (env.python, "-c", "import os; os.kill(os.getppid(), 9)")
    done = env.envprobe("run", "-o", "reports/{host}-{rank}.json", "--", *command)
    assert done.returncode == -9
    report = envprobe.load(env.cwd / f"reports/{platform.node()}-1.json")
    assert (report.run.rank.number, report.run.outcome, report.packages.known) == (1, None, True)


def test_only_one_rank_replaces_the_report_of_a_single_process(tmp_path):
    path = tmp_path / "r.json"
    path.write_text(envprobe.to_json(Report(envprobe_version="1", run=Run(outcome="ok"))))
    names = [claimed(str(path), Rank(launcher="srun", number=n, size=2)) for n in range(2)]
    assert list(map(os.path.basename, names)) == ["r.json", "r.rank1.json"]
