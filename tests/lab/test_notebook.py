"""envprobe in a real IPython kernel, while packages change beneath it."""

import json
import subprocess
from ast import literal_eval
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from .product import transcript
from .rigs.cache import REPOSITORY
from .rigs.pythons import venv, wheels
from .sides import Side, script

pytestmark = [pytest.mark.lab, pytest.mark.slow]


def test_a_kernel_looks_at_itself(tmp_path):
    declared = map(Requirement, metadata.requires("envprobe-ml"))
    needed = [
        each.name for each in declared if not each.marker or each.marker.evaluate({"extra": ""})
    ]
    python = venv("3.11", ["--compile-bytecode", "ipykernel==6.29.5", *needed])
    old, new = (wheels("3.11", f"numpy=={version}") for version in ("1.26.4", "2.2.6"))
    site = tmp_path / "site"
    subprocess.run(["cp", "-rL", old, site], check=True)
    side = Side(python, variables={"PYTHONPATH": f"{site}:{REPOSITORY}"}).at(tmp_path / "home")
    cells = {
        "import": "import envprobe, numpy, os, shutil",
        "fresh": "envprobe.collect().run.model_dump_json()",
        "upgrade": f"shutil.rmtree({str(site)!r}); shutil.copytree({str(new)!r}, {str(site)!r})",
        "failure": "numpy.astype(numpy.ones(2), 'f4')",
        "report": "report = envprobe.collect(); report",
        "stale": "report.run.model_dump_json()",
        "diagnosis": "envprobe.check(report)",
        "run": "envprobe.run(['sh', '-c', 'kill -SEGV $$'], probe=False).run.crash.code",
    }
    outcome = side.run(python, *script("drive_kernel", *cells.values()))
    assert outcome.returncode == 0, transcript(outcome)
    shown = dict(zip(cells, json.loads(outcome.stdout.splitlines()[-1]), strict=True))
    assert [name for name in cells if "error" in shown[name]] == ["failure"], shown
    fresh, stale = (json.loads(literal_eval(shown[n]["text/plain"])) for n in ("fresh", "stale"))

    assert (fresh["source"], fresh["stale_modules"], fresh["exceptions"]) == ("notebook", [], [])
    assert "numpy" in fresh["modules"]["items"]
    assert any("_multiarray_umath" in path for path in fresh["libraries"]["items"])
    (module,) = stale["stale_modules"]
    assert (module["version_in_memory"], module["version_on_disk"]) == ("1.26.4", "2.2.6")
    assert shown["failure"]["error"].startswith(stale["exceptions"][-1]["type"])
    assert stale["exceptions"][-1]["frames"][0]["file"] == "<cell>"

    assert "| Python |" in shown["report"]["text/markdown"]
    assert len(shown["report"]["text/plain"].splitlines()) < 150
    for form in ("text/markdown", "text/plain"):
        assert "restart the kernel" in " ".join(shown["diagnosis"][form].lower().split())
    assert shown["run"]["text/plain"] == "'SI_USER'"
