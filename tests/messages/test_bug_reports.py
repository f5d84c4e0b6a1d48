"""Small bug reports, each of a kind that is common in public trackers, and their right answers.

The messages and layouts are those of the thread in `source`. The prose and paths are model-written,
and the answers are model-labelled. In expected.tsv, `want` is `cause` (the first finding is likely
or confirmed, and fits), `hint` (one of the first three fits) or `quiet` (none is more than
possible). `must` and `must_not` are patterns joined by ` && `.
"""

import csv
import re
from pathlib import Path

import pytest

import envprobe
from envprobe.pasted.read_reports import read_reports

FOLDER = Path(__file__).with_name("reports")
TABLE = (FOLDER / "expected.tsv").read_text("utf-8").splitlines()
ROWS = list(csv.DictReader(TABLE, delimiter="\t", quoting=csv.QUOTE_NONE))


def found(patterns, finding):
    """Evidence is left out, since it only quotes the input."""
    text = " ".join((finding.code, finding.title, finding.explanation, finding.remedy))
    return [bool(re.search(each, text, re.IGNORECASE)) for each in patterns.split(" && ") if each]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_a_report_gets_its_answer(row):
    report = read_reports((FOLDER / row["file"]).read_text("utf-8"))[0].report
    findings = envprobe.check(report).findings
    sure = [each for each in findings if each.confidence != "possible"]
    assert [each.title for each in sure if any(found(row["must_not"], each))] == []
    if row["want"] == "quiet":
        assert sure == []
    else:
        judged = sure[:1] if row["want"] == "cause" else findings[:3]
        assert any(all(found(row["must"], each)) for each in judged), row["note"]
