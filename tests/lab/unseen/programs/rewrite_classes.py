import sys

import h5py

with h5py.File("cells.h5", "w") as first:
    first["area"] = [3.0, 9.0]

source = h5py.File("cells.h5", "r")
with h5py.File(sys.argv[1], "w") as target:
    target["large"] = source["area"][:] > 5
