import pytest

from tests.support.findings import accused, outline

LIKELY, POSSIBLE = [("variable-used", "likely")], [("variable-used", "possible")]
KIT = "/venv/lib/python3.11/site-packages/kit/__init__.py"


def using(machine, *variables, **run):
    return machine.facts(run={"variables": {"complete": True, "items": list(variables)}, **run})


def read(name, by=KIT, **facts):
    return {"name": name, "is_set": True, "read_by": by, **facts}


def test_a_variable_that_names_a_missing_program(machine, snapshot):
    refusal = {"kind": "program", "name": "old-gcc", "error": "ENOENT", "reason": "absent"}
    machine.has("kit==1").raises("OSError: command 'old-gcc' failed: No such file", "kit")
    used = read("CC", value_in="refusal", refused="old-gcc")
    using(machine, used, refusals={"items": [refusal]})
    assert outline(machine.check()) == LIKELY
    snapshot(machine.check())


def test_a_quoted_value_is_likely_only_against_a_run_without_it(machine, works):
    machine.has("kit==1").raises("ValueError: 'fast' is no mode", "kit")
    using(machine, read("KIT_MODE", value_in="error"))
    assert outline(machine.check()) == POSSIBLE
    assert accused(machine.diff(using(works.has("kit==1")))) == LIKELY
    assert outline(machine.diff(using(works, read("KIT_MODE")))) == POSSIBLE


def test_a_variable_that_only_the_working_machine_sets(machine, works):
    using(machine.raises("KeyError: 'DATA'"), read("DATA", is_set=False, is_named=True))
    assert outline(machine.check()) == POSSIBLE
    assert outline(machine.diff(using(works, read("DATA")))) == LIKELY
    assert outline(machine.diff(using(works))) == []


@pytest.mark.parametrize(
    "used",
    [
        read("KIT_MODE"),
        read("DATA", "/project/infer.py", in_failing_call=True, value_in="path"),
        read("HOME", in_failing_call=True),
    ],
)
def test_reading_a_variable_is_no_tie(machine, used):
    machine.has("kit==1").raises("ValueError: the table has no rows", "kit")
    assert outline(using(machine, used).check()) == []


def test_a_variable_that_acts_unseen(machine):
    machine.set(PYTHONOPTIMIZE="2").raises("TypeError: 'NoneType' object is not iterable")
    assert outline(machine.check()) == POSSIBLE
    assert outline(machine.raises("KeyError: 0").check()) == []
