"""Fat binaries and offload bundles. The lab compares real ones with the vendors' tools."""

import contextlib
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envprobe.binaries import zstd
from envprobe.binaries.gpu_code import read_kernels
from envprobe.binaries.zstd import ZstdError, zstd_head
from tests.support.gpus.compiled import bundle, compressed, fatbin, library

NVIDIA = (
    fatbin("sm_100f", "sm_80", "compute_80:8.2") + bytes(24) + fatbin("sm_90a", "compute_80:8.4")
)
AMD = bundle("gfx90a:xnack-") + bytes(5000) + compressed(bundle("gfx1030", "gfx10-3-generic"))
TEXT = b"".join(b"hipv4-amdgcn-amd-amdhsa--gfx%d " % (n * n) for n in range(30, 60))
# TEXT, from `zstd -19`.
FRAME = bytes.fromhex(
    "28b52ffd0468a50300f2861311a0ed90a56fec525541914af41bac57353840cd2e8f5ec14389f860edbed9173dff"
    "44bffbd117ac4ac4058fee35cb45cdcf2ac8ee360f6e2204136db3e2aa0cfe9e6a8570227b682577c24ad8581fa8"
    "200245b767d015c61018e1ffb7f0036f9939d2a160187889faf391262107ba3b05794e9ca8"
)


def test_cubins_and_ptx_of_every_container():
    found = read_kernels(library("libcudart.so.12", nvidia=NVIDIA))
    assert (found.cubins, found.ptx) == (["sm_80", "sm_90a", "sm_100f"], {"sm_80": "8.4"})
    assert found.complete and "libcudart.so.12" in found.needed


def test_plain_and_compressed_bundles():
    found = read_kernels(library(amd=AMD + compressed(bundle("gfx942"), version=3)))
    assert found.complete and found.gfx == ["gfx90a", "gfx942", "gfx1030", "gfx10-3-generic"]


def test_a_bundle_that_gives_no_length_hides_those_after_it():
    found = read_kernels(library(amd=compressed(bundle("gfx906"), 1) + bundle("gfx908")))
    assert (found.complete, found.gfx) == (False, ["gfx906"])


@pytest.mark.parametrize("sections", [{"nvidia": NVIDIA[:-9]}, {"amd": AMD[:-9]}, {"amd": b"new"}])
def test_code_that_is_cut_short_or_unknown_is_incomplete(sections):
    assert not read_kernels(library(**sections)).complete


def test_files_without_gpu_code():
    assert read_kernels(b"not a library") is None
    assert read_kernels(library()).size == 0


@given(st.data())
def test_damage_raises_nothing(data):
    contents = bytearray(library(nvidia=NVIDIA, amd=AMD))
    for part in (NVIDIA, AMD[:120], AMD[-120:]):
        at = contents.index(part) + data.draw(st.integers(0, len(part) - 1))
        contents[at] = data.draw(st.integers(0, 255))
    assert read_kernels(bytes(contents)).size == len(NVIDIA) + len(AMD)


@pytest.mark.parametrize("limit", [1, 40, 10**6])
def test_the_head_of_a_zstd_frame(limit):
    assert zstd_head(b"pad" + FRAME, 3, limit) == TEXT[:limit]


def test_a_damaged_frame_is_refused_or_stays_within_the_limit():
    for at in range(len(FRAME)):
        for flip in (0x01, 0x10, 0xFF):
            damaged = FRAME[:at] + bytes([FRAME[at] ^ flip]) + FRAME[at + 1 :]
            with contextlib.suppress(ZstdError):
                assert len(zstd_head(damaged, 0, 500)) <= 500
    with pytest.raises(ZstdError):
        zstd_head(FRAME[:40], 0, 500)


def zstd_bundle(plain, window=b"\x50"):
    """A compressed bundle whose frame holds `plain` in one raw block (RFC 8878)."""
    frame = b"\x28\xb5\x2f\xfd\0" + window + (len(plain) << 3 | 1).to_bytes(3, "little") + plain
    return struct.pack("<4sHHII8x", b"CCOB", 2, 1, 24 + len(frame), len(plain)) + frame


def test_without_libzstd_the_list_is_incomplete(monkeypatch):
    contents = library(amd=bundle("gfx908") + zstd_bundle(bundle("gfx942")))
    found = read_kernels(contents)
    assert (found.complete, found.gfx) == (True, ["gfx908", "gfx942"])
    monkeypatch.setattr(zstd, "_LIBRARY", "libzstd-absent.so.1")
    found = read_kernels(contents)
    assert (found.complete, found.gfx) == (False, ["gfx908"])


def test_a_frame_that_asks_for_a_huge_window_is_refused():
    assert not read_kernels(library(amd=zstd_bundle(bundle("gfx942"), window=b"\xa0"))).complete


def test_the_toolkit_is_read_from_a_compressed_cubin():
    note = b"Cuda compilation tools, release 13.1, V13.1.80"
    # A frame of two raw blocks, so that the note does not stand whole in the file.
    blocks = (
        (len(part) << 3 | last).to_bytes(3, "little") + part
        for last, part in enumerate((note[:10], note[10:]))
    )
    frame = b"\x28\xb5\x2f\xfd\x00\x50" + b"".join(blocks)
    assert read_kernels(library(nvidia=fatbin("sm_90", payload=frame))).toolkit == 13
    assert read_kernels(library(nvidia=fatbin("sm_90", payload=frame[:8]))).toolkit is None
