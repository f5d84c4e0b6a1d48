"""One report for each rank, under real torchrun and Open MPI, on a side's own loopback."""

import json
import sys

import pytest

from .product import diagnose, headlines, transcript
from .rigs.cache import LAB, cached, execute, tool
from .rigs.pythons import base_python, conda
from .sides import Side, script, wrapper

pytestmark = [pytest.mark.lab, pytest.mark.slow]

RUN = (*wrapper("as-node"), sys.executable, "-m", "envprobe", "run", "--no-probe")
RUN += ("-o", "reports/{host}-{rank}.json", "--")


def torch_python():
    base, torch = base_python("3.11"), "torch==2.13.0"

    def build(folder):
        execute(base, "-m", "venv", folder)
        # Only pip follows a user's pip settings to a CPU build; the default is gigabytes of CUDA.
        execute(folder / "bin/python", "-m", "pip", "install", "--quiet", torch)

    return cached("venv", [base, torch], build) / "bin/python"


def mpi_program():
    prefix, source = conda("openmpi=5"), LAB / "native/all_reduce.c"

    def build(folder):
        paths = (f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib")
        execute(tool("gcc", "for an MPI program"), source, *paths, "-lmpi", "-o", folder / "job")

    return prefix / "bin/mpirun", cached("mpi", [prefix, source.read_text()], build) / "job"


def launched(folder, command, fails, **variables):
    side = Side(wrapper=wrapper("with-loopback"), variables=variables).at(folder)
    outcome = side.run(*command)
    assert bool(outcome.returncode) == fails, transcript(outcome)
    files = sorted((folder / "reports").glob("*.json"))
    assert [each.stem for each in files] == [f"quartz{5 + n}-{n}" for n in range(3)]
    assert not any("quartz" in each.read_text() for each in files)
    diagnosis = diagnose("diff", folder / "reports")
    return diagnosis, [each["ending"] for each in diagnosis["fleet"]["machines"]]


def torchrun(folder, what, **variables):
    python = torch_python()
    launcher = (python.with_name("torchrun"), "--nproc-per-node=3", "--master-addr=127.0.0.1")
    command = (*launcher, "--no-python", *RUN, python, *script("all_reduce", what, "2"))
    return launched(
        folder, command, what in ("raise", "kill"), GLOO_SOCKET_IFNAME="lo", **variables
    )


def mpirun(folder, what, **variables):
    launcher, program = mpi_program()
    options = ("--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "3")
    transport = ("--mca", "pml", "ob1", "--mca", "btl", "self,sm")
    command = (launcher, *options, *transport, *RUN, program, what, "2")
    return launched(folder, command, what != "ok", **variables)


@pytest.mark.parametrize(("what", "words"), [("raise", "ValueError"), ("kill", "SIGKILL")])
def test_torchrun_first_failure(tmp_path, what, words):
    diagnosis, endings = torchrun(tmp_path, what)
    assert endings[::2] == ["stopped", "failed-first"], diagnosis["fleet"]["job"]
    assert endings[1] in ("lost-peer", "stopped")
    first = diagnosis["fleet"]["job"][0]
    assert first.startswith("Rank 2 on quartz7 failed first") and words in first
    assert "odd-one-out" not in headlines(diagnosis["findings"])


def test_torchrun_slow_node(tmp_path):
    diagnosis, endings = torchrun(tmp_path, "slow")
    assert endings == ["ok"] * 3
    assert "slow-node: quartz7 is slow" in headlines(diagnosis["findings"])


def test_torchrun_node_that_differs(tmp_path):
    diagnosis, _ = torchrun(tmp_path, "ok", ODD_VARIABLE="NCCL_P2P_DISABLE=1")
    assert [each["title"] for each in diagnosis["findings"]] == [
        "quartz7: NCCL_P2P_DISABLE is 1, not absent"
    ]


def test_mpirun_equal_nodes_raise_nothing(tmp_path):
    diagnosis, endings = mpirun(tmp_path, "ok")
    assert (endings, diagnosis["findings"]) == (["ok"] * 3, [])


@pytest.mark.parametrize("what", ["crash", "abort"])
def test_mpirun_first_failure(tmp_path, what):
    diagnosis, endings = mpirun(tmp_path, what, ODD_VARIABLE="OMP_NUM_THREADS=7")
    assert endings[2] == "failed-first", json.dumps(diagnosis["fleet"]["job"])
    assert set(endings[:2]) <= {"stopped", "unfinished"}
