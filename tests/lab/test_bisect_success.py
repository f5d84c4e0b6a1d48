"""`bisect` and `fix` on commands that succeed, but slowly or with other results. Model-written."""

import json
import time

import pytest

from .product import collect, transcript
from .rigs.indexes import pins_of, wheelhouse, with_index
from .rigs.projects import Project, fix_command
from .rigs.pythons import venv
from .sides import Side
from .test_bisect import bisect
from .test_other_results import NEW, OLD, clustering

pytestmark = [pytest.mark.lab, pytest.mark.slow]

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

PRODUCTS = """\
import numpy as np
a = np.ones((1200, 1200), np.float32)
for _ in range(16):
    a @ a
"""
# NumPy 1.25 made `ufunc.at` many times faster.
SCATTER = """\
import numpy as np
places, sums = np.arange(1_000_000) % 100, np.zeros(100)
for _ in range(20):
    np.add.at(sums, places, np.ones(len(places)))
"""


def side(folder, requirements, arguments, **variables):
    variables = {**ONE_THREAD, **variables}
    return Side(venv("3.11", requirements), arguments=arguments, variables=variables).at(folder)


def prepared(works, other, folder):
    """The second side, whose index has both sides' wheels, and the report of the first."""
    report = collect(works, folder / "works.json", "--no-probe")
    own = collect(other, folder / "other.json", "--no-probe")
    return with_index(other, *(wheelhouse("3.11", pins_of(r)) for r in (report, own))), report


def limit_between(fast, slow):
    """Proves the slowdown, and gives a limit for this machine."""

    def seconds(each):
        began = time.perf_counter()
        assert each.run(*each.workload).returncode == 0
        return time.perf_counter() - began

    short, long = map(min, zip(*((seconds(fast), seconds(slow)) for _ in range(3)), strict=True))
    assert long > 2 * short
    return f"{(short * long) ** 0.5:.2f}"


def bisect_slowness(fast, slow, folder):
    """The first finding. If the machine gets busier, the limit no longer fits and is set again."""
    failing, report = prepared(fast, slow, folder)
    for _ in range(3):
        options = ("--yes", "--format", "json", "--slower-than", limit_between(fast, slow))
        outcome = failing.envprobe("bisect", *options, report, "--", *failing.workload)
        if outcome.returncode != 0:
            break
    assert outcome.returncode == 1 and outcome.stdout, transcript(outcome)
    first = json.loads(outcome.stdout)["findings"][0]
    assert (first["code"], first["confidence"]) == ("bisected", "confirmed"), outcome.stderr
    return first


def test_a_variable_is_proved_slow(tmp_path):
    job = ("-c", PRODUCTS)
    fast = side(tmp_path / "fast", ["numpy==1.26.4", "six==1.16.0"], job)
    slow = side(
        tmp_path / "slow", ["numpy==1.26.4", "six==1.17.0"], job, OPENBLAS_CORETYPE="Prescott"
    )
    first = bisect_slowness(fast, slow, tmp_path)
    assert "causes the slowness" in first["title"] and first["remedy"] == "unset OPENBLAS_CORETYPE"


def test_a_package_version_is_proved_slow(tmp_path):
    job = ("-c", SCATTER)
    fast = side(tmp_path / "fast", ["numpy==1.26.4", "six==1.16.0"], job)
    slow = side(tmp_path / "slow", ["numpy==1.24.4", "six==1.17.0"], job, MALLOC_ARENA_MAX="2")
    first = bisect_slowness(fast, slow, tmp_path)
    assert first["title"] == "numpy 1.24.4 causes the slowness: it is fast enough with numpy 1.26.4"


def test_other_clusters(tmp_path):
    works, other = clustering(OLD).at(tmp_path / "works"), clustering(NEW).at(tmp_path / "other")
    right, printed = (each.run(*each.workload) for each in (works, other))
    assert right.returncode == printed.returncode == 0, transcript(printed)
    assert right.stdout != printed.stdout
    (tmp_path / "right.txt").write_text(right.stdout)
    _, first = bisect(*prepared(works, other, tmp_path), "--expect", tmp_path / "right.txt")
    assert first["title"].startswith("scikit-learn 1.9.1 causes the different output")
    assert "needs numpy==1.26.4, which does not cure it alone" in first["explanation"]
    assert "but line 1 of right.txt is" in first["explanation"]


def test_fix_finds_the_release_that_printed_the_file(tmp_path):
    files = {"main.py": "import numpy as np\nprint([np.float32(1) / 3])", "right": "[0.333333]"}
    project = Project.create(tmp_path, "3.11", files)
    project.install("--compile-bytecode", "numpy==2.0.2")
    assert "np.float32(" in project.do("python", "main.py")
    outcome = project.run(*fix_command("--apply", "--expect", "right", "--", "python", "main.py"))
    assert outcome.returncode == 0, transcript(outcome)
    assert json.loads(outcome.stdout)["findings"][0]["title"].endswith("output with numpy<2")
