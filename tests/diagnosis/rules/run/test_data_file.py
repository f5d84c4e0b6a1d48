from tests.support.findings import outline

ENDED = "EOFError: Compressed file ended before the end-of-stream marker was reached"


def having_read(machine, path, size, **facts):
    return machine.facts(run={"last_files": [{"path": path, "size": size, **facts}]})


def test_a_download_that_was_cut_short(machine, works, snapshot):
    having_read(machine.raises(ENDED), "~/.cache/digits.gz", 400)
    having_read(works, "~/.cache/digits.gz", 900)
    assert outline(machine.check()) == [("data-file", "possible")]
    assert outline(machine.diff(works)) == [("data-file", "likely")]
    snapshot(machine.diff(works))


def test_the_users_own_file_is_only_possible(machine, works):
    having_read(works, "/project/digits.gz", 900)
    having_read(machine.raises(ENDED), "/project/digits.gz", 400)
    assert outline(machine.diff(works)) == [("data-file", "possible")]


def test_another_error_says_nothing_of_a_file_unless_it_differs(machine, works):
    having_read(machine.raises("KeyError: 'label'"), "~/.cache/a.csv", 0, state="empty")
    assert outline(machine.check()) == []
    [finding] = machine.diff(having_read(works, "~/.cache/a.csv", 9)).findings
    assert finding.title == "a.csv is not the file that the working machine read"
    assert finding.confidence == "possible"
