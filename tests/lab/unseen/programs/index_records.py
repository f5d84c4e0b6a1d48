from summary import describe

print(describe({"names": ["alanine", "glycine"]}))
