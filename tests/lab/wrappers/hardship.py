"""Usage: hardship.py SITE_PACKAGES NAME... -- COMMAND...

Makes each named condition for real, sees that it holds, and starts the command under it. It runs
as root of new user and mount namespaces, so nothing that it mounts or damages is seen outside.
"""

import contextlib
import ctypes
import errno
import os
import pwd
import resource
import signal
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

libc = ctypes.CDLL(None, use_errno=True)
site = Path(sys.argv[1])

MS_RDONLY, MS_BIND, AT_FDCWD, AT_RECURSIVE, MOUNT_SETATTR = 1, 4096, -100, 0x8000, 442
CLONE, FORK, VFORK, CLONE3 = 56, 57, 58, 435
CLONE_THREAD, CLONE_NEWNS, CLONE_NEWUSER = 0x10000, 0x20000, 0x10000000
LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
ALLOW, REFUSE = 0x7FFF0000, 0x00050000
NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2

# In the order in which they can be made: mounts need root, and a filter comes last.
HARDSHIPS = {}


def hardship(make):
    HARDSHIPS[make.__name__.replace("_", "-")] = make
    return make


def call(function, *arguments):
    if function(*arguments):
        sys.exit(f"lab: {function.__name__}: {os.strerror(ctypes.get_errno())}")


def mount(kind, folder, options="", flags=0):
    call(libc.mount, kind.encode(), os.fsencode(folder), kind.encode(), flags, options.encode())


def make_read_only(folder):
    attributes = struct.pack("QQQQ", MS_RDONLY, 0, 0, 0)
    call(libc.syscall, MOUNT_SETATTR, AT_FDCWD, folder.encode(), AT_RECURSIVE, attributes, 32)


@contextlib.contextmanager
def refused(error=OSError):
    with contextlib.suppress(error):
        yield
        sys.exit("lab: what should now be refused was allowed")


def scratch_site():
    """site-packages, with every change kept in memory."""
    if not os.path.ismount(site):
        layers = Path("/run")
        mount("tmpfs", layers)
        for name in ("upper", "work"):
            (layers / name).mkdir()
        mount("overlay", site, f"lowerdir={site},upperdir={layers}/upper,workdir={layers}/work")
    return site


def metadata_of(name):
    return next(scratch_site().glob(f"{name}-*.dist-info"))


def replace(path, make):
    path.unlink()
    make(path)


def refuse_clones(of_threads):
    # clone3's flags are out of a filter's sight. Without that call, glibc falls back on clone.
    forks = ALLOW if of_threads else REFUSE | errno.EAGAIN
    threads = REFUSE | errno.EAGAIN if of_threads else ALLOW
    program = (
        (LOAD, 0, 0, 0),
        (IF_EQUAL, 0, 1, CLONE3),
        (RETURN, 0, 0, REFUSE | errno.ENOSYS),
        (IF_EQUAL, 5, 0, FORK),
        (IF_EQUAL, 4, 0, VFORK),
        (IF_EQUAL, 0, 4, CLONE),
        (LOAD, 0, 0, 16),
        (IF_ANY_BIT, 0, 1, CLONE_THREAD),
        (RETURN, 0, 0, threads),
        (RETURN, 0, 0, forks),
        (RETURN, 0, 0, ALLOW),
    )
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    call(libc.prctl, NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    call(libc.prctl, SET_SECCOMP, FILTER, header, 0, 0)


def limit(name, value):
    resource.setrlimit(name, (value, value))


@hardship
def link_loops():
    for folder in (scratch_site(), site / "numpy", site / "numpy.libs", Path.cwd()):
        for name in ("loop", "loop.py", "libloop.so.1", "loop-1.dist-info", "loop.pth"):
            (folder / name).symlink_to(name)
        (folder / "upward").symlink_to("..")
    (site / "unlisted").mkdir()
    (site / "unlisted/__init__.py").touch()
    (site / "unlisted/again").symlink_to(".")
    replace(metadata_of("idna") / "RECORD", lambda path: path.symlink_to("RECORD"))


@hardship
def looping_paths():
    Path("circle").symlink_to("circle")
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "PATH", "TMPDIR"):
        os.environ[name] = ":".join(filter(None, (os.path.abspath("circle"), os.getenv(name))))


@hardship
def fifos():
    for folder in (scratch_site(), site / "numpy", site / "numpy.libs", Path.cwd()):
        for name in ("pipe.py", "libpipe.so.1", "pipe-1.egg-info", "json.py"):
            os.mkfifo(folder / name)
    for name in ("METADATA", "RECORD", "WHEEL"):
        replace(metadata_of("toml") / name, os.mkfifo)
    Path("local-1.dist-info").mkdir()
    os.mkfifo("local-1.dist-info/entry_points.txt")


@hardship
def unreadable_metadata():
    metadata_of("six").chmod(0)
    (metadata_of("tqdm") / "METADATA").chmod(0)
    (metadata_of("onnxruntime") / "RECORD").chmod(0)


@hardship
def unreadable_files():
    """Only such as the workload does without."""
    (scratch_site() / "attr").chmod(0)
    Path("/run/closed").touch(0)
    for path in ("/etc/os-release", "/etc/ld.so.conf", "/etc/passwd", "/proc/meminfo"):
        call(libc.mount, b"/run/closed", path.encode(), None, MS_BIND, None)


@hardship
def unlistable_site():
    """Python finds nothing in it either."""
    scratch_site().chmod(0o311)


@hardship
def undecodable_names():
    odd = os.fsdecode(b"caf\xe9\n")
    Path(odd).mkdir()
    os.chdir(odd)
    for folder in (scratch_site(), site / "numpy.libs", Path.cwd()):
        (folder / f"lib{odd}.so").write_bytes(next(site.glob("yaml/_yaml*.so")).read_bytes())
        (folder / f"{odd}.py").touch()
    info = site / f"{odd}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_bytes(b"Name: caf\xe9\nVersion: 1\xff\nRequires-Dist: \xe9>\xe9\n")
    (info / "RECORD").write_bytes(b'"caf\xe9\n.py",,\n"libcaf\xe9\n.so",,\n')
    os.environ.update(HOME=os.getcwd(), OMP_ODD=odd, **{f"ORT_{odd}": "1"})
    os.environ["LD_LIBRARY_PATH"] = os.getcwd()


@hardship
def broken_metadata():
    (metadata_of("onnxruntime") / "METADATA").write_bytes(b"")
    (metadata_of("attrs") / "METADATA").write_bytes(bytes(4096))
    (metadata_of("click") / "METADATA").unlink()
    (metadata_of("click") / "RECORD").write_bytes(bytes(range(256)) * 20)
    (metadata_of("numpy") / "WHEEL").write_bytes(b"Tag: \nTag: x\nTag: \xff-\xfe-\n")
    (metadata_of("numpy") / "direct_url.json").write_text('{"url": 1, "dir_info": [')
    (metadata_of("[Pp]y[Yy][Aa][Mm][Ll]") / "RECORD").write_bytes(b"")
    (site / "husk-1.dist-info").mkdir()
    (site / ".dist-info").mkdir()


@hardship
def noisy_startup():
    (scratch_site() / "sitecustomize.py").write_text(
        "import os\nos.write(1, b'{\"done\": true}\\xff')\nos.write(2, b'Traceback: hello')\n"
        "print('buffered', end='')\n"
    )


@hardship
def exiting_startup():
    (scratch_site() / "sitecustomize.py").write_text("import os\nos._exit(0)\n")


@hardship
def hidden_dependencies():
    """Of envprobe, and none that the workload imports."""
    for name in ("pydantic", "pydantic_core", "rich", "psutil", "distro", "annotated_types"):
        Path("old", name).mkdir(parents=True)
        Path("old", name, "__init__.py").write_text("raise SystemExit(9)\n")
    os.environ["PYTHONPATH"] = os.path.abspath("old")


@hardship
def full_temp():
    os.mkdir("full")
    mount("tmpfs", "full", "size=4k")
    Path("full/filler").write_bytes(bytes(4096))
    os.environ["TMPDIR"] = os.path.abspath("full")


@hardship
def deleted_folder():
    os.mkdir("gone")
    os.chdir("gone")
    os.rmdir("../gone")


@hardship
def no_dev():
    mount("tmpfs", "/dev", flags=MS_RDONLY)


@hardship
def no_sys():
    mount("tmpfs", "/sys", flags=MS_RDONLY)


@hardship
def ordinary_user():
    """With no entry in /etc/passwd. It keeps root's powers only until it starts the command."""
    number = 54321
    with refused(KeyError):
        pwd.getpwuid(number)
    # With a mount namespace of its own, in which it may still mount.
    call(libc.unshare, CLONE_NEWUSER | CLONE_NEWNS)
    Path("/proc/self/setgroups").write_text("deny")
    for name in ("uid_map", "gid_map"):
        Path("/proc/self", name).write_text(f"{number} 0 1")


@hardship
def no_proc():
    mount("tmpfs", "/proc", flags=MS_RDONLY)


@hardship
def read_only():
    """There is then no folder for temporary files either."""
    make_read_only("/")
    with refused():
        tempfile.mkstemp()


@hardship
def no_home():
    del os.environ["HOME"]


@hardship
def no_path():
    del os.environ["PATH"]


@hardship
def c_locale():
    os.environ.update(LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")


@hardship
def ignored_sigchld():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)


@hardship
def closed_stdin():
    os.close(0)


@hardship
def closed_stdout():
    os.close(1)


@hardship
def closed_stderr():
    os.close(2)


@hardship
def no_threads():
    # Or else NumPy itself cannot be imported.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    refuse_clones(of_threads=True)
    with refused(RuntimeError):
        threading.Thread().start()


@hardship
def no_fork():
    refuse_clones(of_threads=False)
    with refused():
        subprocess.run(["/bin/true"])


@hardship
def few_descriptors():
    limit(resource.RLIMIT_NOFILE, 16)


@hardship
def small_files():
    limit(resource.RLIMIT_FSIZE, 0)


@hardship
def small_address_space():
    limit(resource.RLIMIT_AS, 256 * 2**20)


if __name__ == "__main__":
    end = sys.argv.index("--")
    for name in sorted(sys.argv[2:end], key=list(HARDSHIPS).index):
        HARDSHIPS[name]()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(sys.argv[end + 1], sys.argv[end + 1 :])
