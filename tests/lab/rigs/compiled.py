"""Programs and wheels compiled from the sources in native/."""

import base64
import hashlib
import zipfile

from .cache import LAB, cached, execute, tool
from .debian import LIBRARIES, unpacked
from .pythons import base_python, conda

NATIVE = LAB / "native"
WHEEL_TAG = "cp38-abi3-linux_x86_64"


def write_wheel(path, name, files):
    info = f"{name}-1.0.dist-info"
    files = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n".encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {WHEEL_TAG}\n".encode(),
    }
    record = f"{info}/RECORD,,\n"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, content in files.items():
            wheel.writestr(member, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            record += f"{member},sha256={digest.decode()},{len(content)}\n"
        wheel.writestr(f"{info}/RECORD", record)


def extension_wheel(name, library, *, on_import=None):
    """A wheel of the package `name`, whose extension links `library` by a RUNPATH."""
    source = NATIVE / "extension.c"
    filename = f"{name}-1.0-{WHEEL_TAG}.whl"

    def build(folder):
        headers = base_python("3.11").parents[1] / "include/python3.11"
        extension = folder / "_native.abi3.so"
        execute(
            *(tool("cc", "to build an extension"), "-shared", "-fPIC", "-O2", f"-I{headers}"),
            *("-DMODULE=_native", *([f"-DON_IMPORT={on_import}"] if on_import else [])),
            *(source, "-o", extension, "-Wl,--no-as-needed", library),
            f"-Wl,--enable-new-dtags,-rpath,{library.parent}",
        )
        files = {
            f"{name}/__init__.py": b"from . import _native\n",
            f"{name}/{extension.name}": extension.read_bytes(),
        }
        write_wheel(folder / filename, name, files)

    return cached("wheel", [name, library, on_import, source.read_text()], build) / filename


def _compiler(architecture):
    """The words that start a C++ compiler for one of Debian's architectures."""
    if architecture == "amd64":
        return [tool("g++", "to build a program that uses Arm NN")]
    root = unpacked("g++-12-aarch64-linux-gnu")
    own = root / "usr/bin/aarch64-linux-gnu-g++-12"
    return ["env", f"LD_LIBRARY_PATH={root / LIBRARIES}", own, f"--sysroot={root}"]


def armnn_program(flatbuffers_version, optimisation, architecture="amd64"):
    """A program with its own FlatBuffers, linked to Debian's Arm NN, which has 2.0.8 inside.

    One for arm64 has no RPATH, and runs in a root that has Arm NN installed.
    """
    source, schema = NATIVE / "classify.cpp", NATIVE / "settings.fbs"
    flatbuffers = conda(f"flatbuffers={flatbuffers_version}", dependencies=False)
    armnn = unpacked(
        *("libarmnn22", "libarmnn-dev", "libarmnntfliteparser22", "libarmnntfliteparser-dev"),
        "libflatbuffers2",
        architecture=architecture,
        dependencies=False,
    )
    [libraries] = armnn.glob("usr/lib/*-linux-gnu")
    way = "--disable-new-dtags,-rpath" if architecture == "amd64" else "-rpath-link"

    def build(folder):
        execute(flatbuffers / "bin/flatc", "--cpp", "-o", folder, schema)
        execute(
            *(*_compiler(architecture), "-std=c++14", optimisation),
            *(f"-I{each}" for each in (folder, flatbuffers / "include", armnn / "usr/include")),
            *(source, "-o", folder / "classify", f"-L{libraries}"),
            *("-larmnnTfLiteParser", "-larmnn", f"-Wl,{way},{libraries}"),
        )

    recipe = [flatbuffers, armnn, optimisation, source.read_text(), schema.read_text()]
    return cached("program", recipe, build) / "classify"
