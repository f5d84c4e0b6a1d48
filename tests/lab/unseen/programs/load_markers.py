import pickle

with open("markers.db", "rb") as file:
    markers = pickle.load(file)
print(markers["score"].max())
