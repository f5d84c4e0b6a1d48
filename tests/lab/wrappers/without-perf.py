"""Usage: without-perf.py COMMAND...

Runs the command under a seccomp filter that refuses perf_event_open on x86-64, as Docker's does.
"""

import ctypes
import errno
import os
import struct
import sys

LOAD, IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM
PERF_EVENT_OPEN = 298
NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2

PROGRAM = (
    (LOAD, 0, 0, 0),
    (IF_EQUAL, 1, 0, PERF_EVENT_OPEN),
    (RETURN, 0, 0, ALLOW),
    (RETURN, 0, 0, REFUSE),
)

code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in PROGRAM))
header = ctypes.create_string_buffer(struct.pack("HP", len(PROGRAM), ctypes.addressof(code)))
prctl = ctypes.CDLL(None).prctl
if prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0) or prctl(SET_SECCOMP, FILTER, header, 0, 0):
    sys.exit("lab: the seccomp filter was refused")
os.execvp(sys.argv[1], sys.argv[1:])
