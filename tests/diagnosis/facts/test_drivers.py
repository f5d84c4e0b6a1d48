from tests.support.accelerators import devices


def test_a_driver_that_was_not_probed_does_not_differ_from_one_that_is_absent(machine, works):
    devices(works, drivers=[{"api": "opencl", "outcome": "absent", "manifests": []}])
    devices(machine, drivers=[{"api": "opencl", "manifests": []}])
    assert not machine.never_ran().diff(works.never_ran()).differences
