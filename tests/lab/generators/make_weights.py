"""Usage: make_weights.py KIND FILE. One matrix, written by the format's own library."""

import sys

import gguf
import numpy as np
from safetensors.numpy import save_file

kind, path = sys.argv[1:]
matrix = np.ones((64, 64), np.float32)
if kind == "safetensors":
    save_file({"w": matrix}, path)
else:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list(["a", "b"])
    q8 = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("w", gguf.quantize(matrix, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
