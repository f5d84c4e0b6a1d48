"""Ends in the way that its argument names."""

import ctypes
import faulthandler
import os
import sys
import threading
import time


def access_violation():
    faulthandler._read_null()


def illegal_instruction():
    kernel = ctypes.WinDLL("kernel32")
    kernel.VirtualAlloc.restype = ctypes.c_void_p
    code = ctypes.c_void_p(kernel.VirtualAlloc(None, 16, 0x3000, 0x40))
    ctypes.memmove(code, b"\x0f\x0b", 2)
    # In a thread of its own, since ctypes turns a fault in a call into an exception.
    kernel.CreateThread(None, 0, code, None, 0, None)
    threading.Event().wait(60)


def hang():
    time.sleep(600)


def complain():
    raise ValueError(
        f"no caf\u00e9 or \u6a21\u578b in {os.getcwd()} on {os.environ['COMPUTERNAME']}"
    )


globals()[sys.argv[1]]()
