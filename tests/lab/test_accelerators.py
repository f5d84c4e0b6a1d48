"""The report's driver strings, against those of the drivers' own tools."""

import json
import re

import pytest

from .product import transcript
from .rigs.opencl import clinfo

pytestmark = [pytest.mark.lab, pytest.mark.slow]

OPENCL_STRINGS = (
    "CL_PLATFORM_NAME",
    "CL_PLATFORM_VERSION",
    "CL_DEVICE_NAME",
    "CL_DEVICE_VERSION",
    "CL_DRIVER_VERSION",
)


def strings_in(value):
    if isinstance(value, dict | list):
        children = value.values() if isinstance(value, dict) else value
        return {text for child in children for text in strings_in(child)}
    return {value.strip()} if isinstance(value, str) else set()


@pytest.fixture(scope="module")
def printed_by_clinfo(bench):
    outcome = bench.side("pocl").run(clinfo(), "--raw")
    found = {name: re.search(rf"\b{name} +(\S.*)", outcome.stdout) for name in OPENCL_STRINGS}
    assert all(found.values()), transcript(outcome)
    return {name: match[1].strip() for name, match in found.items()}


def test_proof_that_clinfo_sees_pocl(printed_by_clinfo):
    assert printed_by_clinfo["CL_PLATFORM_NAME"] == "Portable Computing Language"


@pytest.mark.parametrize("name", OPENCL_STRINGS)
def test_report_holds_what_clinfo_prints(bench, printed_by_clinfo, name):
    report = json.loads(bench.report("pocl", "works").read_text())
    assert printed_by_clinfo[name] in strings_in(report["accelerators"])
