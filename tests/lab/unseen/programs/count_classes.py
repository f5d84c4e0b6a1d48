import csv
from collections import Counter

with open("data/processed/labels.csv", newline="") as file:
    print(Counter(label for _, label in csv.reader(file)))
