"""Embed sentences with the ONNX model and tokenizer that are named, and print their clusters."""

import itertools
import sys

import numpy
import onnxruntime
from sklearn.cluster import KMeans
from tokenizers import Tokenizer

SUBJECTS = ("The cook", "My bank", "A striker", "The compiler", "Our doctor", "That train")
ACTIONS = ("was late again", "made a mistake", "costs too much", "needs more time", "did well")

tokenizer = Tokenizer.from_file(sys.argv[2])
tokenizer.enable_padding()
encoded = tokenizer.encode_batch([" ".join(p) for p in itertools.product(SUBJECTS, ACTIONS)])
mask = numpy.array([each.attention_mask for each in encoded], dtype=numpy.int64)
ids = numpy.array([each.ids for each in encoded], dtype=numpy.int64)
inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
tokens = onnxruntime.InferenceSession(sys.argv[1]).run(None, inputs)[0]
embeddings = (tokens * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)
labels = KMeans(n_clusters=12, random_state=0).fit_predict(embeddings).tolist()
# Number the clusters in the order of their first members, so that only the grouping counts.
order = list(dict.fromkeys(labels))
print(*map(order.index, labels))
