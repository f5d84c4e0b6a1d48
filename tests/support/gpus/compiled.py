"""Stand-in drivers, and libraries that hold the headers of GPU code, built with `cc`."""

import functools
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

HERE = Path(__file__).parent


def _shared(folder, *arguments):
    command = ["cc", "-shared", "-fPIC", "-o", "out.so", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Path(folder, "out.so").read_bytes()


@functools.cache
def driver(source, *headers):
    """With folders of `headers`, the compiler holds the stand-in to the vendor's declarations."""
    options = ["-DVENDOR_HEADERS", *(f"-I{folder}" for folder in headers)] if headers else []
    with tempfile.TemporaryDirectory() as folder:
        return _shared(folder, *options, HERE / source, "-ldl")


@functools.cache
def library(*needed, soname="libdemo.so", nvidia=b"", amd=b""):
    """A library that links these sonames, with these contents in its sections of GPU code."""
    with tempfile.TemporaryDirectory() as folder:
        for name in needed:
            Path(folder, name).write_bytes(library(soname=name))
        lines = ["int demo;"]
        for name, contents in (("nv_fatbin", nvidia), ("hip_fatbin", amd)):
            if contents:
                section = f'__attribute__((section(".{name}"), aligned(8)))'
                values = ",".join(map(str, contents))
                lines.append(f"{section} const unsigned char {name}[] = {{{values}}};")
        Path(folder, "demo.c").write_text("\n".join(lines))
        return _shared(folder, "demo.c", f"-Wl,-soname,{soname},--no-as-needed", *needed)


def fatbin(*targets, payload=b"payload!"):
    """`sm_86` is a cubin, and `compute_90a:8.4` is PTX in that version of the language."""
    entries = b""
    for target in targets:
        name, _, language = target.partition(":")
        number = name.partition("_")[2]
        major, minor = map(int, (language or "1.7").split("."))
        flags = {"a": 0x100000, "f": 0x200000}.get(number[-1], 0)
        kind = 1 if language else 2
        fields = (kind, 64, len(payload), minor, major, int(number.rstrip("af")), flags)
        entries += struct.pack("<H2xIQ8xHHI8xQ16x", *fields) + payload
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def bundle(*targets):
    names = [b"host-x86_64-unknown-linux--"]
    names += [f"hipv4-amdgcn-amd-amdhsa--{target}".encode() for target in targets]
    end = 32 + sum(24 + len(name) for name in names)
    index = b"".join(struct.pack("<3Q", end, 8, len(name)) + name for name in names)
    return b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names)) + index + b"payload!"


def compressed(contents, version=2):
    packed = zlib.compress(contents)
    sizes = {
        1: struct.pack("<I", len(contents)),
        2: struct.pack("<II", 24 + len(packed), len(contents)),
        3: struct.pack("<QQ", 32 + len(packed), len(contents)),
    }
    return b"CCOB" + struct.pack("<HH", version, 0) + sizes[version] + bytes(8) + packed
