"""One contract for every library's models, on native categories and missing values."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, neural_network
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import moc
from tests import truth

pytestmark = pytest.mark.core

X, STATUS = moc.datasets.load_credit()
X = X.rename(columns={"Time": "Time in months"})
X["Job"] = X.Job.cat.reorder_categories(["partime", "others", "fixed", "freelance"])
GOOD = (STATUS == "good").astype(int)
CATEGORIES = list(X.select_dtypes("category"))
SEARCH = moc.Search(max_evaluations=800)


def prepared(estimator):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")
    return make_pipeline(make_column_transformer(levels, remainder=numbers), estimator)


CAT = {
    "iterations": 30,
    "cat_features": CATEGORIES,
    "verbose": 0,
    "allow_writing_files": False,
    "thread_count": 1,
}
MODELS = {
    "logistic": lambda: prepared(linear_model.LogisticRegression()),
    "ridge": lambda: prepared(linear_model.RidgeClassifier()),
    "forest": lambda: prepared(ensemble.RandomForestClassifier(10, random_state=0)),
    "extra trees": lambda: prepared(ensemble.ExtraTreesClassifier(10, random_state=0)),
    "net": lambda: prepared(neural_network.MLPClassifier(8, tol=0.01, random_state=0)),
    "boosted": lambda: ensemble.HistGradientBoostingClassifier(max_iter=20),
    "xgboost": lambda: XGBClassifier(n_estimators=20, enable_categorical=True),
    "lightgbm": lambda: LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1),
    "catboost": lambda: CatBoostClassifier(**CAT),
    "linear regressor": lambda: prepared(linear_model.Ridge()),
    "xgboost regressor": lambda: XGBRegressor(n_estimators=20, enable_categorical=True),
    "lightgbm regressor": lambda: LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1),
    "catboost regressor": lambda: CatBoostRegressor(**CAT),
}


@pytest.mark.parametrize(
    ("name", "n_classes"), [(n, k) for n in MODELS for k in (2, 3) if k == 2 or "regr" not in n]
)
def test_the_contract(name, n_classes):
    table = X.dropna(subset=CATEGORIES) if "catboost" in name else X  # it takes no missing levels
    y = GOOD[table.index] * (1 + (n_classes == 3) * (table.Seniority > 8))
    data, held_out = table[:2000], table[2000:]
    model = MODELS[name]().fit(data, y[:2000])

    def meets(frame):
        predicted = np.ravel(model.predict(frame))
        return predicted >= 0.7 if "regressor" in name else predicted == 1

    row = held_out[~meets(held_out) & held_out.Income.isna()][:1]
    rules = {"fixed": ["Age", "Marital"], "decrease": ["Amount"], "max_changes": 4}
    front = moc.Explainer(model, data).explain(
        row,
        moc.Value(at_least=0.7) if "regressor" in name else 1,
        constraints=moc.Constraints(**rules),
        search=SEARCH,
    )

    assert front.status == "found"
    assert (meets(front.rows) == (front.objectives.target_gap == 0)).all()
    assert meets(front.strategies().rows).all()
    assert (front.valid.holds_under(model) == 1).all()
    pd.testing.assert_frame_equal(front.rows[:0], data[:0], check_index_type=False)
    (x,) = truth.records(row)
    assert not any(truth.breaches(r, x, data, rules) for r in truth.records(front.rows))
    assert moc.ParetoSet.from_json(front.to_json()).to_text() == front.to_text()


def test_a_subclass_with_its_own_predict_is_asked():
    class Strict(ensemble.HistGradientBoostingClassifier):
        def predict(self, frame):
            return (self.predict_proba(frame)[:, 1] > 0.8).astype(int)

    model = make_pipeline(Strict(max_iter=20)).fit(X, GOOD)
    front = moc.Explainer(model, X).explain(X[model.predict(X) == 0].iloc[0], 1, search=SEARCH)
    assert front.valid.probabilities.min() > 0.8
