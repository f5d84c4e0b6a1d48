import pandas

print(pandas.DataFrame({"latency": [12.0, 15.5, 11.2]}).describe())
