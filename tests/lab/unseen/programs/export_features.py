import pandas

features = pandas.DataFrame({"user": [1, 2], "visits": [4, 9]})
features.to_parquet("features.parquet")
