"""Machines that are not here, as folders that hold their /proc and /sys."""

import json

import pytest

from envprobe.collectors.machine.cpu import collect_cpu
from envprobe.collectors.machine.limits import collect_limits
from envprobe.collectors.machine.process_view import ProcessView
from envprobe.collectors.machine.system import collect_system
from envprobe.collectors.machine.variables import collect_variables
from envprobe.collectors.target.target import Target
from envprobe.diagnosis.facts.machine import describe_cpu, describe_system
from envprobe.hosts.files.directory import DirectoryHost
from tests.support.shared_dumps import shared_files

CPUS = "/sys/devices/system/cpu"
TREE = "/sys/firmware/devicetree/base"
GROUPS = "/sys/fs/cgroup"
V2 = f"30 25 0:26 / {GROUPS} rw - cgroup2 cgroup2 rw\n"


@pytest.fixture
def machine(tmp_path):
    def build(files, live=True, environ=None, **fields):
        for path, text in files.items():
            file = tmp_path / path.lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        host = DirectoryHost(tmp_path)
        host.live = live
        return Target(host, environ or {}, **fields)

    return build


def arm_cpuinfo(*parts, features="fp asimd crc32 atomics fphp asimdhp"):
    return "".join(
        f"processor\t: {number}\nFeatures\t: {features}\nCPU implementer\t: 0x41\n"
        f"CPU architecture: 8\nCPU variant\t: 0x1\nCPU part\t: {part}\nCPU revision\t: 0\n\n"
        for number, part in enumerate(parts)
    )


def x86_cpuinfo(*cores, flags="lm sse2"):
    return "".join(
        f"processor\t: {number}\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 151\n"
        f"model name\t: Demo\nphysical id\t: 0\ncore id\t\t: {core}\nflags\t\t: {flags}\n\n"
        for number, core in enumerate(cores)
    )


ORANGE_PI = {
    "/proc/cpuinfo": arm_cpuinfo(*["0xd05"] * 4, *["0xd0b"] * 4),
    f"{CPUS}/online": "0-7\n",
    f"{CPUS}/present": "0-7\n",
    f"{TREE}/model": "Orange Pi 5\0",
    f"{TREE}/compatible": "xunlong,orangepi-5\0rockchip,rk3588\0",
}


def test_a_board(machine):
    cpu = collect_cpu(machine(ORANGE_PI), ProcessView(machine="aarch64", bits=64))
    assert describe_cpu(cpu) == "RK3588: 4 Cortex-A76 + 4 Cortex-A55, aarch64"
    assert (cpu.board, cpu.emulation, cpu.status) == ("Orange Pi 5", "none", "collected")
    assert cpu.cores.complete


@pytest.mark.parametrize(
    ("driver", "governor", "most", "percent"),
    [
        ("cpufreq-dt", "powersave", 2400000, 25),
        ("intel_pstate", "powersave", 2400000, 100),
        ("intel_pstate", "performance", 1200000, 50),
    ],
)
def test_the_limit_on_the_clock(machine, driver, governor, most, percent):
    values = {"driver": driver, "governor": governor, "max_freq": most, "min_freq": 600000}
    files = {f"{CPUS}/cpu0/cpufreq/scaling_{name}": f"{value}\n" for name, value in values.items()}
    files[f"{CPUS}/cpu0/cpufreq/cpuinfo_max_freq"] = "2400000\n"
    assert collect_cpu(machine(ORANGE_PI | files), None).clock_limit_percent == percent


def test_a_32_bit_python_on_that_board(machine):
    cpu = collect_cpu(machine(ORANGE_PI), ProcessView(machine="aarch64", bits=32))
    assert (cpu.arch, cpu.process_arch, cpu.emulation) == ("aarch64", "armv7l", "none")


def test_offline_cores_leave_the_list_incomplete(machine):
    files = ORANGE_PI | {"/proc/cpuinfo": arm_cpuinfo(*["0xd05"] * 4), f"{CPUS}/online": "0-3"}
    cpu = collect_cpu(machine(files), None)
    assert (cpu.online, cpu.offline, cpu.cores.complete) == (4, 4, False)


def test_each_cores_register_beats_a_kernel_that_names_one(machine):
    files = {"/proc/cpuinfo": arm_cpuinfo("0xd03"), f"{CPUS}/online": "0-2"}
    for number, midr in enumerate(("410fd034", "410fd034", "410fd082")):
        files[f"{CPUS}/cpu{number}/regs/identification/midr_el1"] = f"0x00000000{midr}\n"
    assert describe_cpu(collect_cpu(machine(files), None)) == "1 Cortex-A72 + 2 Cortex-A53, aarch64"


def test_hybrid_x86(machine):
    files = {
        "/proc/cpuinfo": x86_cpuinfo(0, 0, 8, 9, 10),
        "/sys/devices/cpu_core/cpus": "0-1\n",
        "/sys/devices/cpu_atom/cpus": "2-4\n",
        "/sys/class/dmi/id/sys_vendor": "Demo Inc.\n",
        "/sys/class/dmi/id/product_name": "To Be Filled By O.E.M.\n",
    }
    cpu = collect_cpu(machine(files), None)
    cores = [(core.name, core.count, core.threads) for core in cpu.cores.items]
    assert cores == [("Alder Lake P-core", 1, 2), ("Alder Lake E-core", 3, 3)]
    assert cpu.board is None


def test_an_emulator_that_shows_the_hosts_cpuinfo(machine):
    files = {"/proc/cpuinfo": x86_cpuinfo(0)}
    process = ProcessView(machine="aarch64", bits=64, hwcap=0b1_0000_0011, hwcap2=2, files=files)
    cpu = collect_cpu(machine(files), process)
    assert (cpu.arch, cpu.process_arch, cpu.emulation) == ("x86_64", "aarch64", "an emulator")
    assert cpu.features.items == ["asimd", "atomics", "fp", "sve2"]
    assert (cpu.name, cpu.level) == (None, None)


def test_an_emulator_that_runs_envprobe_too(machine):
    shown = {"/proc/cpuinfo": arm_cpuinfo("0xd0b")}
    target = machine(shown | {"/proc/sys/kernel/arch": "x86_64\n"})
    process = ProcessView(machine="aarch64", bits=64, program="qemu-aarch64", files=shown)
    assert (
        describe_cpu(collect_cpu(target, process)) == "1 Cortex-A76, aarch64 under QEMU on x86_64"
    )


@pytest.mark.parametrize("path", shared_files("dumps/cpuinfo/lscpu/*.sysfs.json"))
def test_counts_agree_with_lscpu(machine, path):
    files = json.loads(path.read_text())["files"]
    wanted = ("cpuinfo", "online", "present", "siblings_list", "midr_el1", "cpuinfo_max_freq")
    target = machine({name: text for name, text in files.items() if name.endswith(wanted)})
    cpu = collect_cpu(target, None)
    lscpu = path.with_name(path.name.replace("sysfs.json", "expected-lscpu.txt")).read_text()
    table = lscpu.partition("# CPU,")[2].partition("\n\n")[0].partition("\n#")[0]
    assert cpu.online == int(lscpu.partition("CPU(s):")[2].split()[0])
    cores = {row.split(",")[1] for row in table.splitlines()[1 : cpu.online + 1]}
    # lscpu numbers the cores of each type from 0.
    expected = len(cores) if len(cpu.cores.items) == 1 else cpu.online
    assert sum(core.count for core in cpu.cores.items) == expected


def test_cgroup_v2_takes_the_tightest_ancestor(machine):
    files = {
        "/proc/self/cgroup": "0::/pod/job\n",
        "/proc/self/mountinfo": V2,
        f"{GROUPS}/pod/memory.max": "1000000\n",
        f"{GROUPS}/pod/cpu.max": "150000 100000\n",
        f"{GROUPS}/pod/cpuset.cpus.effective": "0-1,4\n",
        f"{GROUPS}/pod/job/cgroup.controllers": "memory cpu pids\n",
        f"{GROUPS}/pod/job/memory.max": "2000000\n",
        f"{GROUPS}/pod/job/cpu.max": "max 100000\n",
        f"{GROUPS}/pod/job/pids.max": "max\n",
    }
    limits = collect_limits(machine(files), None)
    assert (limits.cgroup, limits.memory, limits.cpu_quota) == ("v2", 1000000, 1.5)
    assert (limits.pids, limits.cpuset, limits.cpuset_cpus) == ("unlimited", "0-1,4", 3)


def test_cgroup_v1_in_a_container_on_a_hybrid_host(machine):
    files = {
        "/proc/7/cgroup": "5:pids:/docker/c\n4:memory:/docker/c\n2:cpu,cpuacct:/docker/c\n0::/\n",
        "/proc/7/limits": "Max open files            256                  4096     files\n"
        "Max address space         unlimited            unlimited            bytes\n",
        "/proc/7/status": "Cpus_allowed_list:\t1-63\n",
        f"{CPUS}/online": "0-3\n",
        "/proc/self/mountinfo": f"1 0 0:1 /docker/c {GROUPS}/memory ro - cgroup cgroup rw,memory\n"
        f"2 0 0:2 /docker/c {GROUPS}/c\\040pu ro - cgroup cgroup rw,cpu,cpuacct\n",
        f"{GROUPS}/memory/notify_on_release": "0\n",
        f"{GROUPS}/memory/memory.limit_in_bytes": "9223372036854771712\n",
        f"{GROUPS}/c pu/notify_on_release": "0\n",
        f"{GROUPS}/c pu/cpu.cfs_quota_us": "50000\n",
        f"{GROUPS}/c pu/cpu.cfs_period_us": "100000\n",
    }
    limits = collect_limits(machine(files, pid=7), ProcessView(machine="x", bits=64, affinity=[0]))
    assert (limits.cgroup, limits.memory, limits.cpu_quota) == ("v1", "unlimited", 0.5)
    assert limits.pids is None
    assert any("pids" in gap for gap in limits.gaps)
    assert (limits.rlimits, limits.affinity) == ({"as": "unlimited", "nofile": 256}, "1-3")


@pytest.mark.parametrize(
    ("own", "inherited", "limit"),
    [
        (2**63 - 4096, 2**30, 2**30),
        (2**29, 2**29, 2**29),
        (2**63 - 4096, 2**63 - 4096, "unlimited"),
    ],
)
def test_cgroup_v1_states_the_limit_of_a_parent_that_is_hidden(machine, own, inherited, limit):
    files = {
        "/proc/self/cgroup": "4:memory:/ecs/task/c\n",
        "/proc/self/mountinfo": f"1 0 0:1 /ecs/task/c {GROUPS} ro - cgroup cgroup rw,memory\n",
        f"{GROUPS}/notify_on_release": "0\n",
        f"{GROUPS}/memory.limit_in_bytes": f"{own}\n",
        f"{GROUPS}/memory.stat": f"cache 4096\nhierarchical_memory_limit {inherited}\nrss 0\n",
    }
    assert collect_limits(machine(files), None).memory == limit


def test_a_group_that_cannot_be_seen_is_not_unlimited(machine):
    limits = collect_limits(
        machine({"/proc/self/cgroup": "0::/hidden\n", "/proc/self/mountinfo": V2}), None
    )
    assert (limits.memory, limits.pids, limits.status) == (None, None, "partial")


@pytest.mark.parametrize(
    ("files", "container", "virtualization"),
    [
        ({"/proc/cpuinfo": x86_cpuinfo(0)}, "none", "none"),
        ({"/proc/cpuinfo": x86_cpuinfo(0, flags="hypervisor")}, "none", "unidentified"),
        ({"/.dockerenv": "", "/run/.containerenv": ""}, "podman", None),
        ({"/proc/self/cgroup": "0::/kubepods/pod1"}, "kubernetes", None),
        ({"/proc/sys/kernel/osrelease": "5.15.1-microsoft-standard-WSL2"}, "none", "WSL2"),
        ({"/proc/sys/kernel/version": "#1 SMP Sun Jan 10 15:06:54 PST 2016"}, "none", "gVisor"),
        (ORANGE_PI, "none", "none"),
    ],
)
def test_surroundings(machine, files, container, virtualization):
    system = collect_system(machine({"/proc/self/mountinfo": V2} | files), None)
    assert (system.container, system.virtualization) == (container, virtualization)


def test_without_proc_or_sys_nothing_is_claimed(machine):
    target = machine({})
    system, limits = collect_system(target, None), collect_limits(target, None)
    assert collect_cpu(target, None).status == "failed"
    for section in (system, limits):
        assert section.model_dump(exclude_defaults=True).keys() == {"status", "gaps"}


def test_an_image_has_a_distribution_but_no_processor(machine):
    files = ORANGE_PI | {
        "/usr/lib/os-release": 'PRETTY_NAME="Demo 3"\nID=demo\n',
        "/lib/aarch64-linux-gnu/libc.so.6": "\0GNU C Library (Demo) stable release version 2.31.\n",
        "/proc/sys/kernel/osrelease": "6.1.0",
    }
    target = machine(files, live=False)
    assert describe_system(collect_system(target, None)) == "Demo 3, glibc 2.31"
    assert collect_cpu(target, None).status == collect_limits(target, None).status == "skipped"
    assert not collect_variables(target).complete


def test_musl(machine):
    files = {"/lib/ld-musl-x86_64.so.1": "\0musl libc\0001.2.5\0", "/lib/libc.so.6": "a shim"}
    system = collect_system(machine(files, live=False), None)
    assert (system.libc, system.libc_version) == ("musl", "1.2.5")
