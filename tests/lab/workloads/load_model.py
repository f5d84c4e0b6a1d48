"""Usage: load_model.py FILE. Loads it as its library's documentation does."""

import sys

path = sys.argv[1]
if path.endswith(".joblib"):
    import joblib

    assert joblib.load(path).predict([[0], [3]]).tolist() == [0, 1]
elif path.endswith(".safetensors"):
    from safetensors.numpy import load_file

    load_file(path)
elif path.endswith(".gguf"):
    from gguf import GGUFReader

    GGUFReader(path)
elif path.endswith(".pt"):
    import torch

    torch.load(path)
else:
    from openvino.runtime import Core

    Core().compile_model(path, "CPU")
