from tests.support.findings import outline
from tests.support.machine import GIB
from tests.support.timings import took


def reading(machine, **fields):
    return took(machine, 20, processor=3, major_faults=90_000, disk_wait_seconds=16, **fields)


def test_swapping(machine, works, snapshot):
    diagnosis = reading(machine, swapped_bytes=3 * GIB).diff(took(works, 3))
    assert outline(diagnosis) == [("paging", "likely")]
    snapshot(diagnosis)
    assert outline(machine.check()) == [("paging", "possible")]


def test_a_first_read_from_disk_is_only_a_suspect(machine, works):
    assert outline(reading(machine).diff(took(works, 3)))[0] == ("paging", "possible")
    assert outline(machine.check()) == []


def test_idle_memory_in_swap_is_silent(machine, works):
    took(machine, 9, swapped_bytes=GIB, major_faults=300)
    assert outline(machine.diff(took(works, 3))) == [("slower", "possible")]


def test_a_first_read_with_room_to_spare_is_not_a_lack_of_memory(machine, works):
    reading(machine).facts(limits={"memory": 4 * GIB}, run={"peak_memory": 9 * GIB // 4})
    assert machine.diff(took(works, 3)).verdict == "suspects"
    machine.facts(run={"peak_memory": 15 * GIB // 4})
    assert outline(machine.diff(works))[0] == ("paging", "likely")
