import pickle
import sys

vocabulary = sorted(set("a small corpus"))
with open("vocabulary.pkl", "wb") as file:
    pickle.dump(vocabulary, file)
if "--resume" in sys.argv:
    with open("vocabulary.pkl") as file:
        vocabulary = pickle.load(file)
print(len(vocabulary), "characters")
