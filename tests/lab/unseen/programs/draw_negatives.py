import random

entities = {"person", "place", "date", "product", "event"}
present = {"person"}
print(random.sample(entities - present, k=2))
