import pytest

from tests.support.accelerators import findings, geforce, refuses, rockchip, torch
from tests.support.findings import outline
from tests.support.gpus.disk import RTX_4090, verdicts


def test_the_gpu_was_not_passed_in(machine, works, snapshot):
    geforce(works)
    node = {"path": "/dev/nvidia0", "access": "missing"}
    geforce(machine, refuses("CUDA_ERROR_NO_DEVICE"), gpu={"nodes": [node]}).under(
        container="docker"
    )
    diagnosis = machine.diff(works)
    assert outline(diagnosis) == [("gpu-node-missing", "likely")]
    snapshot(diagnosis)


def test_outside_a_container_the_driver_makes_its_own_nodes(machine):
    geforce(
        machine,
        {"outcome": "not probed"},
        gpu={"nodes": [{"path": "/dev/nvidia0", "access": "missing"}]},
    )
    assert outline(machine.check()) == []


def test_a_container_that_was_started_without_the_gpu(new_machine, healthy):
    bad = new_machine().nvidia_kernel(RTX_4090, access="missing").inside("docker")
    first = findings(healthy, torch(bad, version="2.6.0+cu124"))[0]
    assert verdicts([first]) == [("gpu-node-missing", "likely")] and "--gpus all" in first.remedy


def test_rockchip_s_npu_left_out_of_a_container(new_machine):
    [first] = findings(
        rockchip(new_machine()), rockchip(new_machine().inside("docker"), access="missing")
    )
    assert verdicts([first]) == [("gpu-node-missing", "likely")]
    assert "--device /dev/dri/renderD129" in first.remedy


@pytest.mark.parametrize(
    ("node", "file"),
    [
        ("/dev/hailo0", "/sys/class/hailo_chardev/hailo0/board_location"),
        ("/dev/hailo1", "/sys/bus/pci/devices/0000:01:00.0/hailo_chardev/hailo1/dev"),
        ("/dev/h1x-0", "/sys/bus/pci/devices/0000:01:00.0/hailo1x/h1x-0/dev"),
    ],
)
def test_a_hailo_that_was_not_passed_in(new_machine, node, file):
    box = new_machine().inside("docker").install("hailort", "4.20.0")
    box.pci("1e60:2864", "0000:01:00.0", "hailo", pci_class="b4000").write(file, "0000:01:00.0")
    [first] = findings(box)
    assert first.code == "gpu-node-missing" and f"--device {node}" in first.remedy
    assert findings(box.node(node)) == []
