from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

words = CountVectorizer()
model = LogisticRegression().fit(words.fit_transform(["good film", "dull film"]), [1, 0])
reviews = Path("reviews.txt").read_text().splitlines()
print(model.predict(words.fit_transform(reviews)))
