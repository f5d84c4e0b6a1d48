import pytest

from tests.support.findings import outline

NO_CORPUS = "LookupError: Resource words not found. Please run kit.download('words') first."


def test_a_package_says_what_to_download(machine, snapshot):
    machine.has("kit==1").raises(NO_CORPUS, "kit")
    assert outline(machine.check()) == [("stated-need", "possible")]
    snapshot(machine.check())


def test_a_package_says_that_something_is_gone(machine, works):
    machine.has("kit==2").raises("ValueError: mode 'a' is no longer supported", "kit")
    first = machine.diff(works.has("kit==1")).findings[0]
    assert (first.code, first.remedies[0].steps[0].packages) == ("stated-need", ["kit==1"])


@pytest.mark.parametrize(
    "error", ["KeyError: column not found", "TypeError: missing 1 required positional: 'version'"]
)
def test_an_error_about_the_call_or_its_data_is_silent(machine, error):
    assert outline(machine.has("kit==1").raises(error, "kit").check()) == []
