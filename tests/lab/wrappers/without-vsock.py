"""Usage: without-vsock.py COMMAND...

adbd has no authentication and also listens on AF_VSOCK, which no network namespace confines. This
starts the command only where loopback is the only interface, under a filter that refuses it.
"""

import ctypes
import errno
import os
import socket
import struct
import sys

LOAD, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
ALLOW, REFUSE = 0x7FFF0000, 0x00050000 | errno.EAFNOSUPPORT
X86_64, X32, SOCKET, IO_URING_SETUP = 0xC000003E, 0x40000000, 41, 425
NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2

PROGRAM = (
    (LOAD, 0, 0, 4),
    (IF_EQUAL, 0, 7, X86_64),
    (LOAD, 0, 0, 0),
    (IF_AT_LEAST, 5, 0, X32),
    (IF_EQUAL, 4, 0, IO_URING_SETUP),
    (IF_EQUAL, 0, 2, SOCKET),
    (LOAD, 0, 0, 16),
    (IF_EQUAL, 1, 0, socket.AF_VSOCK),
    (RETURN, 0, 0, ALLOW),
    (RETURN, 0, 0, REFUSE),
)

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("lab: adbd may start only in a network namespace with nothing but loopback")
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in PROGRAM))
header = ctypes.create_string_buffer(struct.pack("HP", len(PROGRAM), ctypes.addressof(code)))
prctl = ctypes.CDLL(None).prctl
if prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0) or prctl(SET_SECCOMP, FILTER, header, 0, 0):
    sys.exit("lab: the seccomp filter was refused")
try:
    socket.socket(socket.AF_VSOCK)
except OSError:
    os.execvp(sys.argv[1], sys.argv[1:])
sys.exit("lab: the seccomp filter lets AF_VSOCK through")
