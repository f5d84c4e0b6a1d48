from tests.support.findings import outline


def test_a_failure_of_another_script(machine, works, snapshot):
    works.facts(run={"script_sha256": "a" * 64})
    machine.facts(run={"script_sha256": "b" * 64})
    assert outline(machine.diff(works)) == []
    assert outline(machine.raises("KeyError: 0").diff(works)) == [("other-script", "possible")]
    snapshot(machine.diff(works))


def test_the_same_script_is_silent(machine, works):
    assert outline(machine.raises("KeyError: 0").diff(works)) == []


def test_other_arguments_come_before_a_version_unless_a_name_is_gone(machine, works):
    works.has("kit==1.0").facts(run={"command": ["python", "/a/infer.py", "/a/in.png"]})
    machine.has("kit==1.1").raises("OSError: the image is empty", "kit")
    machine.facts(run={"command": ["nice", "python", "infer.py", "in.png"]})
    assert outline(machine.diff(works)) == [("package-version", "possible")]
    machine.facts(run={"command": ["python", "infer.py", "ni.png"]})
    assert outline(machine.diff(works))[0] == ("other-script", "possible")
    machine.raises("AttributeError: module 'kit' has no attribute 'load'", "kit")
    assert outline(machine.diff(works))[0][0] != "other-script"


def test_another_module_of_the_project(machine, works):
    works.facts(run={"own_modules": [{"path": "/a/model.py", "digest": "aa"}]})
    machine.raises("KeyError: 0")
    machine.facts(run={"own_modules": [{"path": "/b/model.py", "digest": "bb"}]})
    assert "model.py is not the one" in machine.diff(works).findings[0].title
