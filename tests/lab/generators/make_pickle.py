"""Usage: make_pickle.py KIND FILE. A FILE that ends in .joblib is compressed by joblib."""

import pickle
import sys
from pathlib import Path

import joblib
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

KINDS = {
    "tree": DecisionTreeClassifier,
    "forest": RandomForestClassifier,
    "linear": LogisticRegression,
}

kind, path = sys.argv[1:]
estimator = KINDS[kind](random_state=0).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
if path.endswith(".joblib"):
    joblib.dump(estimator, path, compress=3)
else:
    Path(path).write_bytes(pickle.dumps(estimator))
