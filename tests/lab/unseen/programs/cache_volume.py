import tempfile
from pathlib import Path

import numpy

cache = Path("volumes")
cache.mkdir(exist_ok=True)
with tempfile.TemporaryDirectory() as folder:
    draft = Path(folder, "0.npy")
    numpy.save(draft, numpy.zeros((8, 8, 8)))
    draft.rename(cache / draft.name)
