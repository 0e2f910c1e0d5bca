"""A table, and every kind of model that moc reads."""

import warnings

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

import moc

NUMBERS = ["a", "b", "t"]


def applicants(seed, n=240):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "a": rng.integers(0, 19, n),
            "b": pd.Series(rng.integers(-4, 7, n), dtype=float).mask(rng.random(n) < 0.2),
            "t": (rng.integers(1, 10, n) / 10).astype("float32"),
            "home": pd.Categorical(rng.choice(["own", "rent", "kin", "van"], n)),
        }
    )
    b = X.b.fillna(5)
    score = X.a / 6 + np.sin(b) + 3 * X.t * (X.home != "van") + (X.home == "kin") * b / 3
    return X, (score + rng.normal(0, 0.4, n) + 3).clip(lower=0.1)


def encoded(*steps, sparse=0):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), *steps)
    levels = preprocessing.OneHotEncoder()
    return make_column_transformer((numbers, NUMBERS), (levels, ["home"]), sparse_threshold=sparse)


def unimputed(sparse=0):
    levels = preprocessing.OneHotEncoder(drop="first")
    return make_column_transformer(
        (levels, ["home"]), remainder="passthrough", sparse_threshold=sparse
    )


def splined():
    numbers = make_pipeline(SimpleImputer(), preprocessing.SplineTransformer(n_knots=4))
    return make_column_transformer((numbers, NUMBERS), (preprocessing.OrdinalEncoder(), ["home"]))


def binned():
    numbers = make_pipeline(SimpleImputer(), preprocessing.KBinsDiscretizer(5, strategy="uniform"))
    return make_column_transformer((numbers, NUMBERS), (preprocessing.OneHotEncoder(), ["home"]))


SCALE, POWER = preprocessing.StandardScaler(), preprocessing.PowerTransformer()
WAVE = preprocessing.FunctionTransformer(lambda X: np.sin(X))
FEW = {"n_estimators": 12, "random_state": 0}
XGB = FEW | {"max_depth": 3, "n_jobs": 1}
LGBM = FEW | {"num_leaves": 7, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
NATIVE = {"min_data_per_group": 5, "cat_smooth": 1, "max_cat_to_onehot": 1}
CAT = {"iterations": 12, "depth": 3, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
HIST = {"max_iter": 12, "min_samples_leaf": 5, "learning_rate": 0.3}
CLASSIFIERS = {
    "tree": [unimputed(), tree.DecisionTreeClassifier(max_depth=6, random_state=0)],
    "forest": [encoded(SCALE), ensemble.RandomForestClassifier(**FEW)],
    "shallow forest": [unimputed(), ensemble.RandomForestClassifier(max_depth=4, **FEW)],
    "extra trees": [binned(), ensemble.ExtraTreesClassifier(**FEW)],
    "booster": [splined(), ensemble.GradientBoostingClassifier(learning_rate=0.4, **FEW)],
    "histograms": [ensemble.HistGradientBoostingClassifier(**HIST)],
    "xgboost": [XGBClassifier(enable_categorical=True, max_cat_to_onehot=1, **XGB)],
    "sparse xgboost": [unimputed(sparse=1), XGBClassifier(**XGB)],
    "dart": [encoded(WAVE), XGBClassifier(booster="dart", rate_drop=0.3, **XGB)],
    "xgboost forest": [encoded(POWER), XGBClassifier(num_parallel_tree=3, subsample=0.8, **XGB)],
    "lightgbm": [LGBMClassifier(learning_rate=0.3, **NATIVE, **LGBM)],
    "zero is missing": [unimputed(), LGBMClassifier(zero_as_missing=True, **LGBM)],
    "catboost": [unimputed(), CatBoostClassifier(**CAT)],
    "logistic": [encoded(SCALE), linear_model.LogisticRegression()],
    "logistic on splines": [splined(), linear_model.LogisticRegression(C=30, max_iter=2000)],
    "scorecard": [binned(), linear_model.LogisticRegression(C=10, max_iter=2000)],
    "svm": [encoded(SCALE), svm.LinearSVC()],
    "discriminant": [encoded(POWER), LinearDiscriminantAnalysis()],
}
REGRESSORS = {
    "tree": [unimputed(), tree.DecisionTreeRegressor(random_state=0)],
    "forest": [encoded(sparse=1), ensemble.RandomForestRegressor(max_depth=5, **FEW)],
    "extra trees": [encoded(SCALE), ensemble.ExtraTreesRegressor(max_depth=5, **FEW)],
    "booster": [encoded(), ensemble.GradientBoostingRegressor(learning_rate=0.4, **FEW)],
    "histograms": [ensemble.HistGradientBoostingRegressor(loss="poisson", **HIST)],
    "xgboost": [XGBRegressor(enable_categorical=True, **XGB)],
    "gamma": [unimputed(), XGBRegressor(objective="reg:gamma", missing=0, **XGB)],
    "lightgbm": [LGBMRegressor(objective="tweedie", learning_rate=0.3, **NATIVE, **LGBM)],
    "lightgbm forest": [LGBMRegressor(boosting_type="rf", subsample=0.7, subsample_freq=1, **LGBM)],
    "catboost": [unimputed(), CatBoostRegressor(nan_mode="Max", **CAT)],
    "ridge": [encoded(SCALE), GridSearchCV(linear_model.Ridge(), {"alpha": [1, 2]}, cv=2)],
    "poisson": [encoded(WAVE), linear_model.PoissonRegressor(alpha=0.01)],
    "lasso on splines": [splined(), linear_model.Lasso(0.01)],
}


def fitted(steps, X, y):
    steps = [clone(step) for step in steps]
    with warnings.catch_warnings(action="ignore"):
        return (make_pipeline(*steps) if steps[1:] else steps[0]).fit(X, y)


def meets(model, target, rows):
    if isinstance(model, list):
        return np.all([meets(each, target, rows) for each in model], axis=0)
    if isinstance(target, dict):
        outputs = model.predict(rows)
        ends = {k: each.bounds for k, each in target.items()}
        return np.all(
            [(a <= outputs[:, k]) & (outputs[:, k] <= b) for k, (a, b) in ends.items()], 0
        )
    if isinstance(target, list):
        return np.isin(np.ravel(model.predict(rows)), target)
    is_value = isinstance(target, moc.Value)
    score = model.predict(rows) if is_value else model.predict_proba(rows)[:, target.label]
    return (target.bounds[0] <= score) & (score <= target.bounds[1])
