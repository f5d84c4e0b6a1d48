import pandas

results = pandas.DataFrame({"fold": [0], "score": [0.81]})
results = results.append({"fold": 1, "score": 0.84}, ignore_index=True)
print(results)
