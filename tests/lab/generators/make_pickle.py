"""Usage: make_pickle.py KIND FILE"""

import pickle
import sys
from pathlib import Path

from sklearn.tree import DecisionTreeClassifier

kind, path = sys.argv[1:]
estimator = {"tree": DecisionTreeClassifier}[kind](random_state=0)
Path(path).write_bytes(pickle.dumps(estimator.fit([[0], [1], [2], [3]], [0, 0, 1, 1])))
