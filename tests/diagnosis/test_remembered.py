"""Work on a report is done once, and keeps no fleet in memory."""

import gc
import weakref

from envprobe.diagnosis.remembered import remembered
from envprobe.report.document import Report


@remembered
def fresh(report, word):
    return [word]


def test_one_answer_for_each_report_and_question():
    report = Report()
    assert fresh(report, "a") is fresh(report, "a")
    assert fresh(report, "b") == ["b"]
    assert fresh(report.model_copy(), "a") is not fresh(report, "a")


def test_earlier_reports_are_let_go():
    report = Report()
    fresh(report, "a")
    report = weakref.ref(report)
    for _ in range(10):
        fresh(Report(), "a")
    gc.collect()
    assert report() is None
