import lightgbm
import numpy

rows = numpy.random.default_rng(0).random((200, 4))
data = lightgbm.Dataset(rows, rows[:, 0])
print(lightgbm.train({"verbose": -1, "num_threads": 1}, data, 3).num_trees())
