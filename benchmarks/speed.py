"""envprobe beside `torch.utils.collect_env`, in the lab's reference environment.

    python -m benchmarks.speed [ROUNDS]

Each round runs every command once, in rotating order, after one round that warms the page cache.
The figures are ratios of medians. Use an idle machine. Exits 1 if a target is missed.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import measured, peak_of_family
from tests.lab.rigs.pythons import reference_python
from tests.lab.sides import BASE_VARIABLES

YARDSTICK = "collect_env"
TARGETS = {"collect --no-probe": 0.5, "collect": 1.0, "diff": 0.2, "--help": 0.05}
MOST_MEGABYTES = 150


def commands(python, folder):
    envprobe = (sys.executable, "-m", "envprobe")
    collect = (*envprobe, "collect", "--python", python)
    # Two reports that differ, so that every rule runs on both.
    other = ("env", "OMP_NUM_THREADS=1", *collect, "-o", folder / "b.json")
    measured(other, variables(python, folder))
    return {
        YARDSTICK: (python, "-m", "torch.utils.collect_env"),
        "collect --no-probe": (*collect, "--no-probe"),
        "collect": (*collect, "-o", folder / "a.json"),
        "diff": (*envprobe, "diff", folder / "a.json", folder / "b.json"),
        "--help": (*envprobe, "--help"),
    }


def variables(python, folder):
    return {**BASE_VARIABLES, "PATH": f"{python.parent}:{BASE_VARIABLES['PATH']}", "HOME": folder}


def main(rounds=7):
    python = reference_python()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words, environ = commands(python, folder), variables(python, folder)
        names, runs = list(words), {name: [] for name in words}
        for number in range(rounds + 1):
            for name in names[number % len(names) :] + names[: number % len(names)]:
                runs[name].append(measured(words[name], environ))
        megabytes = {name: peak_of_family(words[name], environ) / 1e6 for name in names}

    elapsed = {name: statistics.median(run.elapsed for run in runs[name][1:]) for name in names}
    ratios = {name: elapsed[name] / elapsed[YARDSTICK] for name in names}
    print(f"{'':20}{'elapsed':>9}{'CPU':>8}{'ratio':>7}{'target':>8}{'memory':>10}")
    for name in names:
        processor = statistics.median(run.processor for run in runs[name][1:])
        print(
            f"{name:20}{elapsed[name]:8.2f}s{processor:7.2f}s{ratios[name]:7.2f}"
            f"{TARGETS.get(name, ''):8}{megabytes[name]:7.0f} MB"
        )
    slow = [name for name, most in TARGETS.items() if ratios[name] > most]
    return int(bool(slow) or megabytes["collect --no-probe"] > MOST_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
