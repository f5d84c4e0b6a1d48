"""Usage: measure_pickles.py (save | load) FOLDER. Which scikit-learn reads which one's pickles?

Run `save` under every release, then `load` under each; it prints, as JSON, the releases whose
estimators it could not use, by module. This is where pickle_breaks.json in the rules comes from.
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import sklearn
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators

NAMES = """
DecisionTreeClassifier DecisionTreeRegressor GradientBoostingClassifier GradientBoostingRegressor
HistGradientBoostingClassifier HistGradientBoostingRegressor IsolationForest LogisticRegression
SGDClassifier SGDRegressor SVC SVR KMeans PCA MLPClassifier MLPRegressor
GaussianNB MultinomialNB SimpleImputer OneHotEncoder OrdinalEncoder StandardScaler MinMaxScaler
"""

warnings.simplefilter("ignore")
action, folder = sys.argv[1], Path(sys.argv[2])
features = np.random.RandomState(0).randint(0, 4, (60, 3)).astype(float)
labels = np.arange(60) % 2


def use(estimator):
    (getattr(estimator, "predict", None) or estimator.transform)(features)


if action == "save":
    estimators = [kind() for name, kind in all_estimators() if name in NAMES.split()]
    estimators.append(ColumnTransformer([("scale", StandardScaler(), [0])]))
    for estimator in estimators:
        use(estimator.fit(features, labels))
        kind = type(estimator)
        release = ".".join(sklearn.__version__.split(".")[:2])
        path = folder / f"{release}@{kind.__module__}@{kind.__name__}"
        path.write_bytes(pickle.dumps(estimator, protocol=4))
else:
    failed = {}
    for path in sorted(folder.iterdir()):
        release, module, _ = path.name.split("@")
        try:
            use(pickle.loads(path.read_bytes()))
            failure = False
        except Exception:
            failure = True
        # A module counts only if all of its estimators fail.
        failed[module, release] = failed.get((module, release), True) and failure
    breaks = {}
    for (module, release), failure in failed.items():
        if failure:
            breaks.setdefault(module, []).append(release)
    print(json.dumps(breaks))
