"""Find which GPUs a library has kernels for, from the headers of its embedded code.

NVIDIA does not document its fat binary, so this layout was checked against `cuobjdump`. AMD uses
Clang's offload bundle (clang.llvm.org/docs/ClangOffloadBundler.html).
"""

import re
import struct
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

from envprobe.binaries.elf import DT_NEEDED, Elf, ElfError, Section, advise
from envprobe.binaries.zstd import ZstdError, zstd_head

FATBIN_MAGIC = 0xBA55ED50
BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"

# Each header needs one page from the disk. Beyond these limits the answer is marked incomplete.
MOST_ENTRIES = 20000
MOST_BUNDLES = 2000

_CONTAINER = struct.Struct("<IHHQ")
# kind, header size, payload size, language minor and major, architecture, flags
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ")
_PTX, _CUBIN = 1, 2
_SUFFIXES = ((0x100000, "a"), (0x200000, "f"))
_BUNDLE = struct.Struct("<24sQ")
_BUNDLE_ENTRY = struct.Struct("<3Q")
_COMPRESSED_BUNDLE = struct.Struct("<4xHH")
# The header for each format version. Only the total length is read, and version 1 has none.
_COMPRESSED_HEADERS = {
    1: struct.Struct("<20x"),
    2: struct.Struct("<8xI12x"),
    3: struct.Struct("<8xQ16x"),
}
_ZSTD = 1
# This is enough for about sixty targets.
_LONGEST_INDEX = 4096
_LONGEST_PADDING = 65536
_TOOLKIT = re.compile(rb"Cuda compilation tools, release (\d\d)\.")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# A cubin names its compiler in a note, after its tables of strings and symbols.
_LONGEST_CUBIN_HEAD = 256 * 1024


class Kernels(NamedTuple):
    size: int
    complete: bool
    cubins: List[str]
    ptx: Dict[str, str]
    """The version of the PTX language for each target."""
    gfx: List[str]
    toolkit: Optional[int]
    """The major version of CUDA, where a cubin names its compiler."""
    needed: List[str]


class _Entry(NamedTuple):
    kind: int
    target: str
    version: Tuple[int, int]
    start: int
    size: int


class _Unreadable(Exception):
    pass


def read_kernels(data: Any) -> Optional[Kernels]:
    """Return None unless it is an ELF file. A file without GPU code has a `size` of zero."""
    # Read-ahead would fetch the kernels between the headers: hundreds of megabytes.
    advise(data, "MADV_RANDOM")
    try:
        elf = Elf(data)
        needed = elf.strings(DT_NEEDED)
    except ElfError:
        return None
    fatbin = elf.section(".nv_fatbin")
    bundles = elf.section(".hip_fatbin")
    cubins: Set[str] = set()
    ptx: Dict[str, Tuple[int, int]] = {}
    gfx: Set[str] = set()
    smallest: Optional[_Entry] = None
    complete = True
    try:
        for entry in _fatbin_entries(data, fatbin) if fatbin else ():
            if entry.kind == _CUBIN:
                cubins.add(entry.target)
                smallest = entry if smallest is None or entry.size < smallest.size else smallest
            elif entry.kind == _PTX:
                ptx[entry.target] = max(entry.version, ptx.get(entry.target, entry.version))
        for target in _bundle_targets(data, bundles) if bundles else ():
            gfx.add(target)
    except _Unreadable:
        complete = False
    toolkit = _TOOLKIT.search(data[fatbin.offset : fatbin.offset + 8192]) if fatbin else None
    if smallest and not toolkit:
        toolkit = _TOOLKIT.search(_cubin_head(data, smallest))
    return Kernels(
        size=sum(section.size for section in (fatbin, bundles) if section),
        complete=complete,
        cubins=sorted(cubins, key=_in_order),
        ptx={target: "{}.{}".format(*ptx[target]) for target in sorted(ptx, key=_in_order)},
        gfx=sorted(gfx, key=_in_order),
        toolkit=int(toolkit.group(1)) if toolkit else None,
        needed=needed,
    )


def read_rknn_version(data: Any) -> Optional[str]:
    """Find the line that Rockchip's runtime logs: `librknnrt version: 2.3.0 (c949ad8...)`."""
    start = data.find(b"librknnrt version: ")
    match = re.search(rb": (\d[\w.]*)", data[start : start + 60]) if start >= 0 else None
    return match.group(1).decode("ascii") if match else None


def _in_order(target: str) -> Tuple[int, str]:
    return len(target.rstrip("af") if target.startswith("sm_") else target), target


def _unpack(layout: struct.Struct, data: Any, offset: int, end: int) -> Tuple[Any, ...]:
    if offset + layout.size > end:
        raise _Unreadable
    return layout.unpack(data[offset : offset + layout.size])


def _past_padding(data: Any, offset: int, end: int) -> int:
    for length in (16, 4096, _LONGEST_PADDING):
        window = data[offset : min(offset + length, end)]
        left = len(window.lstrip(b"\0"))
        if left or offset + length >= end:
            return offset + len(window) - left
    raise _Unreadable


def _fatbin_entries(data: Any, section: Section) -> Iterator[_Entry]:
    end = section.offset + section.size
    offset = container_end = section.offset
    for _ in range(MOST_ENTRIES):
        if offset == container_end:
            offset = _past_padding(data, offset, end)
            if offset >= end:
                return
            magic, _version, header, size = _unpack(_CONTAINER, data, offset, end)
            if magic != FATBIN_MAGIC or header < _CONTAINER.size or offset + header + size > end:
                raise _Unreadable
            offset += header
            container_end = offset + size
            continue
        kind, header, size, minor, major, number, flags = _unpack(
            _ENTRY, data, offset, container_end
        )
        if header < _ENTRY.size or offset + header + size > container_end or number > 999:
            raise _Unreadable
        suffix = next((letter for bit, letter in _SUFFIXES if flags & bit), "")
        yield _Entry(kind, "sm_{}{}".format(number, suffix), (major, minor), offset + header, size)
        offset += header + size
    raise _Unreadable


def _cubin_head(data: Any, cubin: _Entry) -> bytes:
    """From CUDA 13 on, cubins are compressed with Zstandard by default."""
    if data[cubin.start : cubin.start + 4] != _ZSTD_MAGIC:
        return bytes(data[cubin.start : cubin.start + min(cubin.size, _LONGEST_CUBIN_HEAD)])
    try:
        return zstd_head(data, cubin.start, _LONGEST_CUBIN_HEAD)
    except ZstdError:
        return b""


def _bundle_targets(data: Any, section: Section) -> Iterator[str]:
    end = section.offset + section.size
    start = section.offset
    for _ in range(MOST_BUNDLES):
        start = _past_padding(data, start, end)
        if start >= end:
            return
        if data[start : start + 4] == COMPRESSED_MAGIC:
            head, length = _decompressed_head(data, start, end)
            targets, _extent = _bundle_index(head)
        else:
            targets, length = _bundle_index(data[start : min(start + _LONGEST_INDEX, end)])
        yield from targets
        if not 0 < length <= end - start:
            raise _Unreadable
        start += length
    raise _Unreadable


def _decompressed_head(data: Any, start: int, end: int) -> Tuple[bytes, int]:
    """Return the start of a compressed bundle's contents, and its stored length (0 if unknown)."""
    version, method = _unpack(_COMPRESSED_BUNDLE, data, start, end)
    if version not in _COMPRESSED_HEADERS:
        raise _Unreadable
    header = _COMPRESSED_HEADERS[version]
    length = sum(_unpack(header, data, start, end))
    start += header.size
    try:
        return (zstd_head if method == _ZSTD else _zlib_head)(data, start, _LONGEST_INDEX), length
    except (ZstdError, ImportError):
        raise _Unreadable from None


def _zlib_head(data: Any, start: int, limit: int) -> bytes:
    # A Python that was built from source may have no zlib.
    import zlib

    try:
        return zlib.decompressobj().decompress(data[start : start + 2 * limit], limit)
    except zlib.error:
        raise _Unreadable from None


def _bundle_index(head: bytes) -> Tuple[List[str], int]:
    """The targets that a bundle lists, and the bundle's length."""
    magic, count = _unpack(_BUNDLE, head, 0, len(head))
    if magic != BUNDLE_MAGIC:
        raise _Unreadable
    offset = _BUNDLE.size
    targets = []
    extent = 0
    for _ in range(count):
        place, size, length = _unpack(_BUNDLE_ENTRY, head, offset, len(head))
        offset += _BUNDLE_ENTRY.size + length
        if offset > len(head):
            raise _Unreadable
        # Such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`; the host's entry matches nothing.
        target = re.search(rb"gfx[\w-]+|spirv", head[offset - length : offset])
        if target:
            targets.append(target.group().decode("ascii"))
        extent = max(extent, place + size)
    return targets, max(offset, extent)
