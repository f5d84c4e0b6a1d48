import pickle

with open("points.pkl", "rb") as file:
    print(pickle.load(file).mean(axis=0))
