import lightgbm
import numpy

rows = numpy.random.default_rng(0).random((300, 4))
train = lightgbm.Dataset(rows[:200], rows[:200, 0])
valid = lightgbm.Dataset(rows[200:], rows[200:, 0])
settings = {"objective": "regression", "verbose": -1, "num_threads": 1}
model = lightgbm.train(settings, train, 10, valid_sets=[valid], early_stopping_rounds=3)
print(model.best_iteration)
