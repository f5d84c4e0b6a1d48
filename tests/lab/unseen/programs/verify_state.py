import pickle
import sys

with open("state.pkl", "wb") as file:
    pickle.dump({"step": 40}, file)
    if "--verify" in sys.argv:
        with open("state.pkl", "rb") as saved:
            print(pickle.load(saved))
