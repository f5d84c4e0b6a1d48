from tests.support.findings import outline

UNMET = {"distribution": "kit", "requirement": "store>=2", "name": "store", "installed": "1.4"}


def with_old_store(machine):
    return machine.has("kit==2", "store==1.4").facts(packages={"unmet_extras": [UNMET]})


def test_an_optional_package_that_is_too_old(machine, snapshot):
    with_old_store(machine).raises("ValueError: no cursor", "kit")
    assert outline(machine.check()) == [("optional-version", "possible")]
    snapshot(machine.check())


def test_it_is_silent_if_that_pair_works_or_the_failure_is_elsewhere(machine, works):
    assert outline(with_old_store(machine).check()) == []
    assert outline(machine.raises("ValueError: no cursor").check()) == []
    machine.raises("ValueError: no cursor", "kit")
    assert outline(machine.diff(with_old_store(works))) == []
