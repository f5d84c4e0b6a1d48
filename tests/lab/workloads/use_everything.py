"""Usage: use_everything.py MODULE... Imports each, then gives BLAS some work."""

import importlib
import sys

import numpy as np

for name in sys.argv[1:]:
    importlib.import_module(name)
assert np.allclose(np.linalg.inv(np.eye(64) * 2) @ np.full(64, 2), 1)
