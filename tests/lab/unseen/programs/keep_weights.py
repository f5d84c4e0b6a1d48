from pathlib import Path

import numpy

folder = Path("models", "nuclei")
folder.mkdir(parents=True, exist_ok=True)
numpy.save(folder / "weights.npy", numpy.ones(16))
