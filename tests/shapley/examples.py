"""Small models of every library, and rows to fit them on."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3))
Y = X[:, 0] * X[:, 1] + 2 * X[:, 2] + RANDOM.normal(size=200)
FRAME = pd.DataFrame(X, columns=["loan age", "rate", "size"])
TARGETS = {1: Y, 2: (Y > 0).astype(int), 3: np.digitize(Y, [-1, 1])}
KINDS = RANDOM.choice([*"abc"], size=200)
LABELLED = FRAME.assign(kind=pd.Categorical(KINDS), rate=FRAME["rate"].where(X[:, 1] < 1))

XGB = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1}
LGB = {"n_estimators": 8, "verbose": -1, "n_jobs": 1}
CAT = {"iterations": 8, "depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
FOREST = {"n_estimators": 4, "max_depth": 4, "random_state": 0}
TREES = {
    "xgboost": (xgboost.XGBRegressor, xgboost.XGBClassifier, XGB),
    "lightgbm": (lightgbm.LGBMRegressor, lightgbm.LGBMClassifier, LGB),
    "catboost": (catboost.CatBoostRegressor, catboost.CatBoostClassifier, CAT),
    "forest": (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier, FOREST),
    "histogram": (
        ensemble.HistGradientBoostingRegressor,
        ensemble.HistGradientBoostingClassifier,
        {"max_iter": 4},
    ),
}
BOOSTERS = ["xgboost", "lightgbm", "catboost"]


def tree_model(library, classes=1, **options):
    regressor, classifier, defaults = TREES[library]
    return (regressor if classes == 1 else classifier)(**defaults | options)


def categorical_model(library):
    """A model of `LABELLED`, in which the kind "b" matters most."""
    options = {"xgboost": {"enable_categorical": True}, "catboost": {"cat_features": ["kind"]}}
    return tree_model(library, **options.get(library, {})).fit(LABELLED, Y + 9 * (KINDS == "b"))
