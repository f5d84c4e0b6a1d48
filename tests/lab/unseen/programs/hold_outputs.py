import sys

import h5py

with h5py.File("outputs.h5", "r+"):
    print("ready", flush=True)
    sys.stdin.read()
