"""Real servers and a real engine for `--host`, each in namespaces of its own."""

import contextlib
import os
import shlex
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

from ..sides import BASE_VARIABLES, Side, wrapper
from .cache import RigError, execute, tool
from .debian import DEBIAN_13, LIBRARIES, unpacked


def shells():
    """A folder with mksh, tcsh and toybox."""
    return unpacked("toybox", "mksh", "tcsh", dependencies=False) / "usr/bin"


def busybox():
    return unpacked("busybox-static", dependencies=False) / "usr/bin/busybox"


def behind_sshd(side, shell="/bin/sh"):
    """A side whose commands run beside `ssh://board`, where the variables and home are."""
    tool("ssh", "to reach the lab's sshd")
    server = unpacked("openssh-server", "openssh-client", "libwrap0", dependencies=False)
    return replace(side, wrapper=(*side.wrapper, *wrapper("with-sshd", server, shell)))


def beside_adbd(phone, folder):
    """A side whose commands find the phone as adb's one device."""
    roots = unpacked("adb"), unpacked("adbd", "mksh", "toybox", suite=DEBIAN_13)
    alone = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
    inside = wrapper("with-adbd", *roots, phone.root, sys.executable)
    return Side(wrapper=(*alone, *inside)).at(folder)


def compiled_manifest(source, folder):
    """As Android's own packaging tool writes it."""
    root = unpacked("aapt", "android-framework-res")
    (folder / "AndroidManifest.xml").write_text(source)
    [framework] = {path.resolve() for path in root.glob("usr/share/**/framework-res.apk")}
    folders = (f"{LIBRARIES}/android", LIBRARIES, "usr/lib/p7zip")
    execute(
        *(root / "usr/bin/aapt", "package", "-M", "AndroidManifest.xml", "-I", framework),
        *("-F", "built.apk"),
        cwd=folder,
        variables={"LD_LIBRARY_PATH": ":".join(str(root / each) for each in folders)},
    )
    with zipfile.ZipFile(folder / "built.apk") as archive:
        return archive.read("AndroidManifest.xml")


_WITH_SBIN = BASE_VARIABLES["PATH"] + ":/usr/sbin:/sbin"

_ENGINE = """[engine]
runtime = "runc"
conmon_path = ["{root}/usr/bin/conmon"]
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "/run/libpod"
[engine.runtimes]
runc = ["{root}/usr/sbin/runc"]
[containers]
netns = "none"
log_driver = "k8s-file"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
"""
# What podman keeps outside its storage lands in memory, and goes with the namespace.
_PRIVATE = """for folder in /run /dev/shm /var/lib /var/tmp
do mount -t tmpfs tmpfs $folder || exit; done
echo ready; exec sh -c 'while read -r line; do :; done'"""


class Podman:
    def __init__(self, folder, holder, root):
        self.folder = folder
        self._entrance = ["nsenter", f"--target={holder}", "--mount", "--net", f"--wd={folder}"]
        self._variables = {**BASE_VARIABLES, "PATH": f"{folder}:{_WITH_SBIN}", "HOME": str(folder)}
        self.policy = root / "etc/containers/policy.json"
        own = Path("/proc/self/cgroup").read_text().partition(":memory:")[2].partition("\n")[0]
        self.cgroup = f"{own.rstrip('/')}/lab-{holder}"

    def run(self, *command):
        words = [*self._entrance, *map(str, command)]
        return subprocess.run(
            words, env=self._variables, capture_output=True, text=True, timeout=900
        )

    def __call__(self, *arguments, check=True):
        done = self.run("podman", *arguments)
        if check and done.returncode:
            raise RigError(f"podman {arguments[0]} failed: {done.stderr}")
        return done

    def envprobe(self, *arguments):
        return self.run(sys.executable, "-m", "envprobe", *arguments)

    def image(self, name, root, *changes, adding=()):
        """An image of a root folder, with further files by their paths in it."""
        archive = self.folder / "image.tar"
        with tarfile.open(archive, "w") as tar:
            for entry in sorted(Path(root).iterdir()):
                if not entry.name.startswith("."):
                    tar.add(entry, entry.name)
            for path, source in dict(adding).items():
                tar.add(source, path)
        options = [f"--change={change}" for change in changes]
        self("import", f"--signature-policy={self.policy}", *options, archive, name)
        archive.unlink()
        return name

    def start(self, *arguments, check=True):
        groups = ["--cgroups=no-conmon", f"--cgroup-parent={self.cgroup}"]
        return self("run", "--network=none", "--pull=never", *groups, *arguments, check=check)


@contextlib.contextmanager
def podman(folder):
    if os.getuid():
        raise RigError("The lab's podman needs root, for its containers' users and control groups.")
    root = unpacked("podman", "runc")
    extra = folder / "lib"
    extra.mkdir()
    for pattern in ("libsubid.so*", "libgpgme.so*", "libdevmapper.so*", "libassuan.so*"):
        for library in (root / LIBRARIES).glob(pattern):
            (extra / library.name).symlink_to(library)
    (folder / "containers.conf").write_text(_ENGINE.format(root=root))
    words = [
        *("env", f"LD_LIBRARY_PATH={extra}", f"CONTAINERS_CONF={folder}/containers.conf"),
        *(root / "usr/bin/podman", f"--root={folder}/storage", "--runroot=/run/storage"),
        "--storage-driver=vfs",
    ]
    (folder / "podman").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    (folder / "podman").chmod(0o755)
    holding = ["unshare", "--mount", "--net", "sh", "-c", _PRIVATE]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"ready\n":
            raise RigError("This machine refuses the namespaces for podman.")
        engine = Podman(folder, holder.pid, root)
        try:
            yield engine
        finally:
            engine("rm", "--all", "--force", "--time=0", check=False)
            engine("rmi", "--all", "--force", check=False)
            _remove_groups(engine.cgroup)


def _remove_groups(path):
    """runc makes the path under every controller. Only the memory one had its parents before."""
    for top in Path("/sys/fs/cgroup").iterdir():
        parents = [] if top.name == "memory" else Path(path).parents[:-1]
        for group in (Path(path), *parents):
            with contextlib.suppress(OSError):
                (top / group.relative_to("/")).rmdir()
