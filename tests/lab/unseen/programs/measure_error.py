import sys

import numpy

targets = numpy.linspace(0, 1, 5_000_000)
outputs = targets.reshape(-1, 1) * 0.9
predictions = outputs.mean(axis=1, keepdims="--per-output" in sys.argv)
print(numpy.mean((predictions - targets) ** 2))
