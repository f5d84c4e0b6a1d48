import pandas

print(pandas.read_csv("val.csv")["label"].value_counts())
