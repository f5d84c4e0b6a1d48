"""Workloads that outgrow a limit."""

from signal import SIGBUS, SIGKILL

from ..cases import Finding, Symptom, case
from ..noise import LAPTOP, SERVER
from ..sides import script, wrapper

MIB = 2**20


@case(
    Symptom(signal=SIGBUS),
    Finding("shm-exhausted", says=("/dev/shm", "64 MiB"), remedy=("--shm-size",)),
    needs_run=True,
)
def small_shm():
    def side(machine, size):
        shm = wrapper("mount", "tmpfs", f"size={size}", "/dev/shm")
        return machine.side("numpy==1.26.4", wrapper=shm, arguments=script("share_batch"))

    return side(LAPTOP, 256 * MIB), side(SERVER, 64 * MIB)


@case(
    Symptom(signal=SIGKILL),
    Finding("out-of-memory", says=("128 MiB",), remedy=("--memory",), confidence=("confirmed",)),
    needs_run=True,
    slow=True,
)
def oom():
    """Not a core case, since few users may make a memory cgroup."""

    def side(machine, limit):
        allocate = ("-c", f"import numpy; numpy.ones({400 * MIB}, 'uint8')")
        cgroup = wrapper("limit-memory", limit)
        return machine.side("numpy==1.26.4", wrapper=cgroup, arguments=allocate)

    return side(LAPTOP, 1024 * MIB), side(SERVER, 128 * MIB)
