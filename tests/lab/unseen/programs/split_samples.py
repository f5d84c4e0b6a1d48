import sys

from sklearn.model_selection import train_test_split

samples = [[1.0, 20.0], [2.0, 10.0], [3.0, 40.0], [4.0, 30.0]]
if "--scale" in sys.argv:
    from sklearn.model_selection import StandardScaler

    samples = StandardScaler().fit_transform(samples)
print(train_test_split(samples, random_state=0))
