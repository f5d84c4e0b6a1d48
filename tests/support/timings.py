"""Declared times for a machine's run."""

from tests.support.machine import SITE, whole

OPENBLAS = f"{SITE}/numpy.libs/libopenblas64_p-r0-0cf96a72.3.23.so"


def library(path, seconds, bits=None):
    name = path.rpartition("/")[2]
    return {"kind": "library", "name": name, "path": path, "seconds": seconds, "vector_bits": bits}


def package(file, seconds):
    name = "google.protobuf" if file.startswith("google") else file.partition("/")[0]
    return {"kind": "package", "name": name, "path": f"{SITE}/{file}", "seconds": seconds}


def place(kind, seconds, bits=None):
    return {"kind": kind, "seconds": seconds, "vector_bits": bits}


def took(machine, seconds, *shares, processor=None, loaded=(), **fields):
    """By default one thread computes all the time, on a quiet machine with eight CPUs."""
    timing = {
        "user_seconds": seconds if processor is None else processor,
        "system_seconds": 0,
        "startup_seconds": 0.2,
        "compile_seconds": 0,
        "threads": 1,
        "ready_threads": 1,
        "usable_cpus": 8,
        "cpu_wait_seconds": 0,
        "other_work_seconds": 0,
        "stolen_seconds": 0,
        "throttled_share": 0,
        "major_faults": 0,
        "swapped_bytes": 0,
        "disk_wait_seconds": 0,
        "sampler": "perf",
        "shares": list(shares),
    }
    paths = [*loaded, *(each["path"] for each in shares if each["kind"] == "library")]
    run = {"duration": seconds, "timing": timing | fields, "libraries": whole(paths)}
    return machine.facts(run=run)
