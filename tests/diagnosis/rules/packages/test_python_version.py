import pytest

from tests.support.findings import accused, outline


def test_a_method_that_only_a_later_python_has(machine, works, snapshot):
    machine.facts(python={"version": "3.8.20"})
    machine.raises("AttributeError: 'str' object has no attribute 'removeprefix'")
    snapshot(machine.diff(works))


@pytest.mark.parametrize(
    ("error", "count"),
    [
        ("SyntaxError: invalid syntax", 1),
        ("TypeError: unsupported operand type(s) for |: 'type' and 'NoneType'", 1),
        ("TypeError: zip() takes no keyword arguments", 1),
        ("ImportError: cannot import name 'cache' from 'functools'", 1),
        ("AttributeError: 'str' object has no attribute 'items'", 0),
        ("TypeError: len() takes no keyword arguments", 0),
        ("KeyError: 'cat'", 0),
    ],
)
def test_the_errors_of_an_older_python(machine, works, error, count):
    machine.facts(python={"version": "3.8.20"}).raises(error)
    assert accused(machine.diff(works)) == [("python-version", "likely")] * count


def test_what_no_version_has_or_a_build_left_out_is_not_blamed_on_the_version(machine, works):
    works.facts(python={"version": "3.10.13"})
    machine.facts(python={"version": "3.8.20"})
    machine.raises("AttributeError: module 'datetime' has no attribute 'strptime'")
    assert accused(machine.diff(works)) == []
    machine.raises("ModuleNotFoundError: No module named '_lzma'")
    assert accused(machine.diff(works)) == [("missing-package", "likely")]


def test_a_module_that_a_later_python_removed(machine, works):
    machine.facts(python={"version": "3.12.1"}).raises("ModuleNotFoundError: No module named 'imp'")
    assert accused(machine.diff(works)) == [("python-version", "likely")]


def test_another_patch_release_is_no_suspect(machine, works):
    assert outline(machine.facts(python={"version": "3.11.2"}).diff(works)) == []


def test_another_python_alone_is_no_suspect(machine, works):
    works.facts(python={"version": "3.10.13"})
    assert outline(machine.never_ran().diff(works)) == []
    assert outline(machine.has("kit==1").raises("OSError: no", "kit").diff(works)) == []


def test_a_change_counts_only_between_the_two_versions(machine, works):
    error = "ValueError: mutable default <class 'kit.Config'> for field a is not allowed"
    machine.has("kit==1").raises(error, "kit").facts(python={"version": "3.12.1"})
    assert accused(machine.diff(works)) == []
    [finding] = machine.diff(works.facts(python={"version": "3.10.13"})).findings
    assert finding.title == "Python 3.11 refuses any unhashable default in a dataclass"
    assert finding.confidence == "likely"
    assert finding.remedies[0].steps[0].value == "3.10"


def test_one_machine_shows_only_a_change_whose_error_nothing_else_gives(machine):
    machine.raises("AttributeError: module 'inspect' has no attribute 'getargspec'")
    assert accused(machine.check()) == [("python-version", "likely")]
    machine.raises("ValueError: mutable default <class 'list'> for field a is not allowed")
    assert outline(machine.check()) == []
    machine.raises("TypeError: 'float' object cannot be interpreted as an integer")
    assert outline(machine.check()) == []


def test_a_standard_name_that_a_later_python_lacks(machine, works):
    machine.facts(python={"version": "3.12.1"})
    machine.raises("AttributeError: module 'locale' has no attribute 'format'")
    assert accused(machine.diff(works)) == [("python-version", "likely")]


@pytest.mark.parametrize(
    ("error", "nearest"),
    [
        ("AttributeError: module 'itertools' has no attribute 'batched'", "3.12"),
        ("ImportError: cannot import name 'override' from 'typing'", "3.12"),
        ("AttributeError: module 'itertools' has no attribute 'bached'", None),
    ],
)
def test_one_machine_shows_a_name_that_another_python_has(machine, error, nearest):
    findings = machine.raises(error).check().findings
    assert [each.remedies[0].steps[0].value for each in findings] == [nearest] * bool(nearest)


def test_a_syntax_error_in_an_edited_module_is_not_blamed_on_python(machine, works):
    works.facts(run={"own_modules": [{"path": "/a/tools.py", "digest": "1"}]})
    machine.facts(run={"own_modules": [{"path": "/b/tools.py", "digest": "2"}]})
    machine.facts(python={"version": "3.8.20"}).raises("SyntaxError: invalid syntax")
    assert accused(machine.diff(works)) == []


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (
            "TypeError: Population must be a sequence.  For dicts or sets, use sorted(d).",
            [("python-version", "possible")],
        ),
        ("TypeError: 'float' object cannot be interpreted as an integer", []),
    ],
)
def test_one_machine_suspects_a_change_unless_the_error_usually_has_another_cause(
    machine, error, expected
):
    machine.facts(python={"version": "3.12.1"})
    assert outline(machine.raises(error).check()) == expected
