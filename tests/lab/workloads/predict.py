import pickle
from pathlib import Path

tree = pickle.loads(Path("model.pkl").read_bytes())
assert tree.predict([[0], [3]]).tolist() == [0, 1]
