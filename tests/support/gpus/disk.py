"""A real environment whose /sys, /dev and NVIDIA driver are stand-ins."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import envprobe
from envprobe.collectors.accelerators import collect_accelerators
from envprobe.collectors.machine.variables import collect_variables
from envprobe.collectors.packages import collect_packages
from envprobe.collectors.python.interpreter import collect_python
from envprobe.hosts.base import Outcome
from envprobe.hosts.files.files import answer
from envprobe.hosts.local.local import LocalHost
from envprobe.probes.channel import MARKER
from envprobe.report.document import Report
from envprobe.report.sections.runtimes import Runtimes
from envprobe.report.sections.system import System
from tests.support.environments import Environment
from tests.support.findings import findings_of
from tests.support.gpus import compiled

_CAPTURED = re.compile(
    r"/(sys|dev|proc/driver|opt/rocm|usr/lib/wsl|etc/(nv_tegra_release|OpenCL))(/|$)"
)


class Gpu(NamedTuple):
    name: str
    capability: str
    product: str


P100 = Gpu("Tesla P100-PCIE-16GB", "6.0", "15f8")
A100 = Gpu("NVIDIA A100-SXM4-80GB", "8.0", "20b2")
ORIN = Gpu("Orin", "8.7", "0")
RTX_4090 = Gpu("NVIDIA GeForce RTX 4090", "8.9", "2684")
H100 = Gpu("NVIDIA H100 80GB HBM3", "9.0", "2330")
RTX_5090 = Gpu("NVIDIA GeForce RTX 5090", "12.0", "2b85")

R470, R535, R550, R580 = "470.256.02", "535.183.01", "550.120", "580.65.06"
_CUDA = {R470: 11040, R535: 12020, R550: 12040, R580: 13000, "1.1": 12060}


class MachineHost(LocalHost):
    """This machine, with another's hardware, seen by a user who owns no node and is in no group."""

    def __init__(self, machine):
        super().__init__()
        self.machine = machine

    def locate(self, path, follow=True):
        return f"{self.machine.root}{path}" if _CAPTURED.match(path) else path

    def may_open(self, paths):
        def ask(path):
            mode = os.stat(self.locate(path)).st_mode
            return mode & 0o006 == 0o006 and path not in self.machine.withheld

        return answer(paths, ask)

    def run(self, commands, parallel=4):
        """A driver that this machine was not given is absent, whatever the real one has."""
        answers = [self._answer(command) for command in commands]
        real = [
            replace(command, argv=[self.locate(word) for word in command.argv])
            for command, given in zip(commands, answers, strict=True)
            if given is None
        ]
        root = bytes(self.machine.root)
        outcomes = iter(super().run(real, parallel))
        outcomes = [given or next(outcomes) for given in answers]
        return [replace(each, stdout=each.stdout.replace(root, b"")) for each in outcomes]

    def _answer(self, command):
        probe = re.search(rb"\}, 'envprobe\.probes\.drivers\.(\w+)', ", command.stdin[-200:])
        if probe is None or probe[1].decode() in self.machine.compiled:
            return None
        records = [*self.machine.recorded.get(probe[1].decode(), [{"absent": True}]), {"done": 1}]
        lines = (MARKER + json.dumps(record).encode() for record in records)
        return Outcome(exit_code=0, stdout=b"\n".join(lines))


class Disk(Environment):
    def __init__(self, folder, headers=()):
        super().__init__(folder)
        self.root = self.folder / "root"
        self.headers = headers
        self.container = self.virtualization = "none"
        self.compiled = set()
        self.recorded = {}
        self.withheld = set()
        self.runtimes = Runtimes()
        self.pci("8086:1234", "0000:00:00.0", driver=None, pci_class="60000")

    def write(self, path, text=""):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def set(self, **variables):
        self.variables.update(variables)
        return self

    def inside(self, container):
        self.container = container
        return self

    def node(self, path, access="ok"):
        if access != "missing":
            file = self.write(path)
            file.chmod(0o660 if access == "denied" else 0o666)
            if os.geteuid() == 0 and access == "denied":
                os.chown(file, 0, 109)
        if access == "withheld":
            self.withheld.add(path)
        return self

    def device(self, folder, driver, uevent, nodes=(), access="ok"):
        lines = {**({"DRIVER": driver} if driver else {}), **uevent}
        self.write(f"{folder}/uevent", "".join(f"{k}={v}\n" for k, v in lines.items()))
        for path in nodes:
            name = path.rpartition("/")[2]
            kind = {"rend": "drm", "acce": "accel", "apex": "apex"}.get(name[:4], "misc")
            self.write(f"{folder}/{kind}/{name}/dev")
            self.node(path, access)
        return self

    def pci(self, number, slot, driver, *nodes, pci_class="30000", access="ok"):
        uevent = {"PCI_CLASS": pci_class, "PCI_ID": number.upper(), "PCI_SLOT_NAME": slot}
        return self.device(f"/sys/bus/pci/devices/{slot}", driver, uevent, nodes, access)

    def platform(self, name, compatible, driver, *nodes, access="ok"):
        uevent = {f"OF_COMPATIBLE_{at}": text for at, text in enumerate(compatible.split())}
        return self.device(f"/sys/bus/platform/devices/{name}", driver, uevent, nodes, access)

    def intel_gpu(self, access="ok"):
        return self.pci("8086:a7a0", "0000:00:02.0", "i915", "/dev/dri/renderD128", access=access)

    def amd_gpu(self, version=100301, bus=3, access="ok"):
        self.pci(
            "1002:73df", f"0000:{bus:02x}:00.0", "amdgpu", "/dev/dri/renderD129", access=access
        )
        nodes = "/sys/class/kfd/kfd/topology/nodes"
        self.write(f"{nodes}/0/properties", "gfx_target_version 0\nlocation_id 0\n")
        self.write(
            f"{nodes}/{bus}/properties",
            f"simd_count 80\ngfx_target_version {version}\nlocation_id {bus << 8}\ndomain 0\n",
        )
        return self.node("/dev/kfd", access)

    def answers(self, api, *devices, icd=None):
        """What a probe would say of a driver that has no stand-in."""
        self.recorded[api] = [{"library": f"/usr/lib/{api}.so"}, *({"device": d} for d in devices)]
        if icd:
            self.write(f"/etc/OpenCL/vendors/{icd}")
        return self

    def nvidia_kernel(self, *gpus, version=R550, access="ok", given=None, proprietary=None):
        """`given` is how many of the GPUs a container was told of."""
        proprietary = RTX_5090 not in gpus if proprietary is None else proprietary
        module = "x86_64 Kernel Module" if proprietary else "Open Kernel Module for x86_64"
        self.write(
            "/proc/driver/nvidia/version",
            f"NVRM version: NVIDIA UNIX {module}  {version}  Fri Sep 13 2024\n",
        )
        self.node("/dev/nvidiactl", "ok" if access == "withheld" else access)
        for minor, gpu in enumerate(gpus):
            slot = f"0000:{minor + 0x1A:02x}:00.0"
            self.pci(f"10de:{gpu.product}", slot, "nvidia", pci_class="30200")
            if given is None or minor < given:
                self.write(
                    f"/proc/driver/nvidia/gpus/{slot}/information",
                    f"Model: \t\t {gpu.name}\nGPU UUID: \t GPU-5ec2e7\nDevice Minor: \t {minor}\n",
                )
                self.node(f"/dev/nvidia{minor}", access)
        return self.offer(*(gpus[:given] if access == "ok" else ()), kernel=version)

    def offer(self, *gpus, kernel):
        rows = (
            f"{gpu.name},{gpu.capability.replace('.', ',')},{gpu.product},"
            f"{0 if gpu is ORIN else at + 0x1A:x};"
            for at, gpu in enumerate(gpus)
        )
        return self.set(STANDIN_GPUS="".join(rows), STANDIN_KERNEL=kernel)

    def put_first(self, folder, soname, file, contents):
        """A library in a folder that then leads LD_LIBRARY_PATH."""
        folder = self.folder / folder
        folder.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(contents)
        (folder / soname).symlink_to(file)
        paths = [str(folder), *filter(None, [self.variables.get("LD_LIBRARY_PATH")])]
        return self.set(LD_LIBRARY_PATH=":".join(paths))

    def libcuda(self, version=R550, folder="driver"):
        self.compiled.add("cuda")
        contents = compiled.driver("cuda.c", *self.headers)
        self.put_first(folder, "libcuda.so.1", f"libcuda.so.{version}", contents)
        return self.set(STANDIN_CUDA=str(_CUDA[version]))

    def nvml(self, version=R550):
        self.compiled.add("nvml")
        contents = compiled.driver("nvml.c", *self.headers)
        return self.put_first("driver", "libnvidia-ml.so.1", f"libnvidia-ml.so.{version}", contents)

    def nvidia(self, *gpus, version=R550, **kernel):
        """A whole driver, whose parts agree."""
        return self.nvidia_kernel(*gpus, version=version, **kernel).libcuda(version).nvml(version)

    def jetson(self, access="ok"):
        self.write(
            "/etc/nv_tegra_release", "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic"
        )
        self.platform("17000000.gpu", "nvidia,ga10b", "gk20a").node("/dev/nvmap", access)
        self.offer(*([ORIN] if access == "ok" else []), kernel="540.4.0")
        return self.libcuda("1.1", "usr/lib/aarch64-linux-gnu/nvidia")

    def wheel(self, name, version, *targets, cuda=12, links=(), amd=b""):
        """A distribution with one library of kernels, beside the CUDA runtime that it links."""
        needed = (*([f"libcudart.so.{cuda}"] if targets else []), *links)
        nvidia = compiled.fatbin(*targets) if targets else b""
        module = f"{name.replace('-', '_')}_kernels"
        files = {f"{module}/libkernels.so": compiled.library(*needed, nvidia=nvidia, amd=amd)}
        if targets:
            self.put_first(f"cuda/{name}", needed[0], "cudart", compiled.library(soname=needed[0]))
        return self.install(name, version, files)

    def cudnn(self, major, minor=1, on_path=False):
        names = (f"libcudnn.so.{major}", f"libcudnn_ops.so.{major}")
        files = {f"nvidia/cudnn/lib/{name}": compiled.library(soname=name) for name in names}
        if on_path:
            paths = (str(self.site / "nvidia/cudnn/lib"), self.variables.get("LD_LIBRARY_PATH"))
            self.set(LD_LIBRARY_PATH=":".join(filter(None, paths)))
        return self.install("nvidia-cudnn-cu12", f"{major}.{minor}.0", files)

    def target(self, **fields):
        # No verdict should depend on how busy the machine that runs the tests is.
        fields = {"driver_deadline": 120.0, **fields}
        return replace(super().target(), host=MachineHost(self), **fields)

    def report(self, **fields):
        target = self.target(**fields)
        interpreter = collect_python(target, "a test")
        inventory = collect_packages(target, interpreter)
        report = Report(
            os=System(container=self.container, virtualization=self.virtualization),
            variables=collect_variables(target),
            python=interpreter.section,
            packages=inventory.packages,
            accelerators=collect_accelerators(target, inventory),
            runtimes=self.runtimes,
        )
        return Report.model_validate_json(report.model_dump_json())


def machines(folder: Path, headers=()):
    """A function that gives a new, empty machine at each call."""
    numbers = iter(range(100))
    return lambda: Disk(folder / str(next(numbers)), headers)


def findings(*reports):
    """Those of `check` for one report or machine, and of `diff` for two."""
    reports = [each.report() if isinstance(each, Disk) else each for each in reports]
    diagnosis = envprobe.check(*reports) if len(reports) == 1 else envprobe.diff(*reports)
    assert not diagnosis.reversed
    return findings_of(diagnosis)


def verdicts(found):
    return [(each.code, each.confidence) for each in found]


def alarms(found):
    return [each.title for each in found if each.confidence != "possible"]
