import pandas

counties = pandas.DataFrame(
    {"region": ["north", "north", "south"], "name": ["Ash", "Elm", "Oak"], "income": [31, 35, 28]}
)
print(counties.groupby("region").mean()["income"])
