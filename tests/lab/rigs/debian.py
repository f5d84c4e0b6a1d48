"""Debian packages, fetched with a private apt state and unpacked into the cache."""

import getpass
import os
import tempfile
from pathlib import Path

from .cache import RigError, cached, execute, locked, tool

DEBIAN_12 = "bookworm"
DEBIAN_13 = "trixie"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def mirror():
    """The Debian archive that the system's own apt sources name."""
    apt = tool("apt-get", "to fetch Debian packages")
    fields = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    for line in execute(apt, "indextargets", "--no-release-info", "--format", fields).splitlines():
        address, *archive = line.split()
        if archive in ([DEBIAN_12, "main"], [DEBIAN_13, "main"], ["stable", "main"]):
            return address
    raise RigError("The lab takes its Debian mirror from apt's sources, and they name none.")


def apt_get(index, architecture, *arguments, cwd=None):
    """Run apt-get on the lists in `index`, as if nothing were installed."""
    settings = {
        "Dir::Etc::SourceList": index / "sources.list",
        "Dir::Etc::SourceParts": index / "empty",
        "Dir::Etc::Preferences": os.devnull,
        "Dir::Etc::PreferencesParts": index / "empty",
        "Dir::State": index,
        "Dir::State::status": index / "status",
        "Dir::Cache": index,
        "Dir::Log": index,
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "APT::Install-Recommends": "false",
        "APT::Sandbox::User": getpass.getuser(),
        "Acquire::Languages": "none",
        "Debug::NoLocking": "true",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    # The system's hooks would clean its own package cache and refresh its own services.
    unhook = ["-c", index / "apt.conf"]
    return execute("apt-get", *unhook, *options, "--quiet", "--yes", *arguments, cwd=cwd)


def package_index(suite, architecture):
    def build(folder):
        for name in ("empty", "lists/partial", "archives/partial"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        (folder / "apt.conf").write_text("#clear APT::Update;\n#clear DPkg;\n")
        (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror()} {suite} main\n")

    return cached("apt", [suite, architecture], build)


def fetch(index, architecture, packages, dependencies, downloads):
    if dependencies:
        command = [f"-oDir::Cache::archives={downloads}", "install", "--download-only"]
    else:
        command = ["download"]
    # Debian drops a version when it ships the next, so yesterday's lists may name lost files.
    with locked(index.name):
        apt_get(index, architecture, "update", "--error-on=any")
        apt_get(index, architecture, *command, *packages, cwd=downloads)


def extract(archive, root):
    # `dpkg-deb --extract` would replace the links /lib and /bin with folders.
    contents = archive.with_suffix(".tar")
    execute("sh", "-c", 'dpkg-deb --fsys-tarfile "$1" > "$2"', "sh", archive, contents)
    execute("tar", "--keep-directory-symlink", "--no-same-owner", "-xf", contents, "-C", root)
    contents.unlink()


def make_links_relative(root):
    """Absolute links would lead out of the folder, to the system's own files."""
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            if path.is_symlink() and (target := path.readlink()).is_absolute():
                path.unlink()
                path.symlink_to(os.path.relpath(root / target.relative_to("/"), folder))


def unpacked(*packages, suite=DEBIAN_12, architecture="amd64", dependencies=True, without=()):
    """A root folder with these packages and, unless told otherwise, all that they depend on."""

    def build(root):
        index = package_index(suite, architecture)
        with tempfile.TemporaryDirectory() as downloads:
            fetch(index, architecture, packages, dependencies, downloads)
            for name in ("bin", "sbin", "lib", "lib64"):
                (root / "usr" / name).mkdir(parents=True)
                (root / name).symlink_to(f"usr/{name}")
            for archive in sorted(Path(downloads).glob("*.deb")):
                if archive.name.partition("_")[0] not in without:
                    extract(archive, root)
        make_links_relative(root)

    return cached("debian", [packages, suite, architecture, dependencies, without], build)
