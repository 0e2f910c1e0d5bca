import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.utils import resample
from xgboost import XGBClassifier
from xgboost.callback import EarlyStopping

import moc


@pytest.fixture(autouse=True)
def leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not list(tmp_path.iterdir())


def table(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(120, 2)), columns=["a", "b"])
    return X, (X.a + rng.normal(size=120) > 0).to_numpy(dtype=int)


def test_every_model_must_meet_the_target():
    data = pd.DataFrame({"a": range(11), "b": range(11)})
    models, target = [lambda d: d.a, lambda d: d.b - 2], moc.Value(at_least=5)
    front = moc.Explainer(models, data).explain([0, 0], target)
    rows = front.rows
    assert rows.iloc[0].tolist() == [5, 7]
    assert front.predictions.tolist() == rows.a.tolist()
    assert (
        front.objectives.target_gap.tolist()
        == np.maximum(5 - rows.a, 7 - rows.b).clip(lower=0).tolist()
    )
    assert (
        front.holds_under(models).tolist() == (0.5 * (rows.a >= 5) + 0.5 * (rows.b >= 7)).tolist()
    )


def test_refit_gives_different_seeded_clones_that_know_every_label():
    X, y = np.random.default_rng(0).normal(size=(60, 2)), [0] * 30 + [1] * 29 + [2]
    model = RandomForestClassifier(3)
    first, again = (moc.refit(model, X, y, n=4, random_state=1) for _ in range(2))
    scores = [clone.predict_proba(X).tobytes() for clone in first]
    assert scores == [clone.predict_proba(X).tobytes() for clone in again]
    assert len(set(scores)) == 4
    assert all(len(clone.classes_) == 3 for clone in first)
    assert not hasattr(model, "classes_")
    with pytest.raises(TypeError, match="scikit-learn estimator"):
        moc.refit(len, X, y)


def test_advice_under_refits_survives_unseen_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = X @ [1, 1, 0.5] + rng.normal(size=300) > 0
    model = LogisticRegression().fit(X, y)
    unseen = moc.refit(model, X, y, n=60, random_state=1)
    plain, robust = (
        moc.Explainer(models, X).explain([-1, -1, 0], True).valid[0].holds_under(unseen)[0]
        for models in (model, moc.refit(model, X, y))
    )
    assert plain < 0.7 < 0.9 <= robust


def test_refit_is_a_plain_stratified_bootstrap():
    X, y = table()
    seeds = np.random.default_rng(0).integers(2**31, size=3).tolist()
    for clone, seed in zip(moc.refit(LogisticRegression(), X, y, n=3), seeds, strict=True):
        by_hand = LogisticRegression().fit(*resample(X, y, stratify=y, random_state=seed))
        assert clone.coef_.tolist() == by_hand.coef_.tolist()


WRAPPERS = {
    "bare": lambda model: model,
    "twice": FrozenEstimator,
    "pipeline": make_pipeline,
    "frozen pipeline": lambda model: FrozenEstimator(make_pipeline(model)),
    "calibrated": CalibratedClassifierCV,
    "threshold": FixedThresholdClassifier,
    "tuned": lambda model: TunedThresholdClassifierCV(model, cv="prefit", refit=False),
    "grid": lambda model: GridSearchCV(Pipeline([("m", LogisticRegression())]), {"m": [model]}),
    "voting": lambda model: VotingClassifier([("m", model)], voting="soft"),
    "stacking": lambda model: StackingClassifier([("m", model)], cv="prefit"),
}


@pytest.mark.core
@pytest.mark.parametrize("name", WRAPPERS)
def test_refit_retrains_a_frozen_predictor(name):
    X, y = table()
    old = LogisticRegression().fit(X, X.b > 0)  # the new labels follow the other column
    before = old.coef_.tolist()
    probes = pd.DataFrame({"a": [-3, 3, -3, 3], "b": [1, 1, -1, -1]})
    for clone in moc.refit(WRAPPERS[name](FrozenEstimator(old)), X, y, n=2):
        assert clone.predict(probes).tolist() == [0, 1, 0, 1]
    assert old.coef_.tolist() == before


def test_refit_keeps_frozen_transformers_and_output_settings():
    X, y = table()
    scaler = StandardScaler().set_output(transform="pandas")
    frozen = FrozenEstimator(StandardScaler().set_output(transform="pandas").fit(X + 5))
    (clone,) = moc.refit(make_pipeline(frozen, scaler, LogisticRegression()), X, y, n=1)
    assert clone[0].mean_ == pytest.approx(X.mean().to_numpy() + 5)
    assert clone[-1].feature_names_in_.tolist() == ["a", "b"]


def test_refit_refuses_a_frozen_model_that_it_cannot_train():
    class Rule:
        predict = len

    class Private(Recorder):
        estimator = property(lambda self: self._estimator)

        def __init__(self, estimator):
            self._estimator = estimator

    with pytest.raises(TypeError, match=r"not Rule.*train several yourself"):
        moc.refit(make_pipeline(FrozenEstimator(Rule())), *table())
    with pytest.raises(TypeError, match="without FrozenEstimator"):
        moc.refit(Private(FrozenEstimator(LogisticRegression().fit(*table()))), *table())


@pytest.mark.parametrize("where", ["constructor", "fit", "fit_params"])
@pytest.mark.parametrize("piped", [False, True])
def test_refit_keeps_catboost_categories(where, piped):
    X, y = table()
    X["kind"] = np.array(["no", "yes"], dtype=object)[y]
    X = X.astype({"kind": object})
    named = {"cat_features": ["kind"]}
    model = CatBoostClassifier(
        10, verbose=0, thread_count=1, allow_writing_files=False, class_weights=[1, 2]
    )
    model.set_params(**named if where == "constructor" else {}).fit(X, y, **named)
    params = {"m__" * piped + "cat_features": ["kind"]} if where == "fit_params" else None
    for clone in moc.refit(
        Pipeline([("m", model)]) if piped else model, X, y, n=2, fit_params=params
    ):
        assert (clone[-1] if piped else clone).get_cat_feature_indices() == [2]
        assert clone.predict(X).tolist() == y.tolist()


def test_refit_of_catboost_survives_inner_cloning():
    X, y = table()
    model = CatBoostClassifier(5, verbose=0, thread_count=1, cat_features=["kind"])
    (clone,) = moc.refit(CalibratedClassifierCV(model, cv=2), X.assign(kind=y), y, n=1)
    assert clone.predict(X.assign(kind=y)).tolist() == y.tolist()


STOPPERS = {
    "xgboost": lambda: XGBClassifier(n_estimators=300, early_stopping_rounds=3, n_jobs=1),
    "callback": lambda: XGBClassifier(
        n_estimators=300, callbacks=[EarlyStopping(rounds=3)], n_jobs=1
    ),
    "lightgbm": lambda: LGBMClassifier(
        n_estimators=300, early_stopping_rounds=3, verbose=-1, n_jobs=1
    ),
    "catboost": lambda: CatBoostClassifier(
        300, 0.3, early_stopping_rounds=3, use_best_model=True, verbose=0, allow_writing_files=False
    ),
}


@pytest.mark.filterwarnings("ignore:.*'eval_set' is deprecated")
@pytest.mark.parametrize("name", STOPPERS)
def test_refit_stops_early(name):
    X, y = table()
    params = {"eval_set": [table(1)]}
    model = STOPPERS[name]().fit(X, y, **params)
    with pytest.raises(ValueError, match="fit_params="):
        moc.refit(model, X, y)
    for clone in moc.refit(model, X, y, n=3, fit_params=params):
        (losses,) = list(clone.evals_result_.values())[-1].values()
        best = clone.best_iteration if isinstance(clone, XGBClassifier) else clone.best_iteration_
        assert best - (name == "lightgbm") == np.argmin(losses)  # LightGBM counts from 1
        assert len(losses) == np.argmin(losses) + 4


class Recorder(BaseEstimator):
    def fit(self, X, y, sample_weight, X_val=None):
        self.seen_ = X, sample_weight, X_val
        return self


@pytest.mark.core
@pytest.mark.parametrize("container", [list, np.array, lambda a: pd.Series(list(a), a.index[::-1])])
@pytest.mark.parametrize("step", ["", "recorder__"])
def test_refit_resamples_weights_but_not_validation_data(container, step):
    X, y = table()
    model = make_pipeline(Recorder()) if step else Recorder()
    params = {step + "sample_weight": container(X.a), step + "X_val": X}
    (clone,) = moc.refit(model, X, y, n=1, fit_params=params)
    rows, weights, validation = (clone[-1] if step else clone).seen_
    assert list(weights) == rows.a.tolist() != X.a.tolist()
    assert validation is X
    with pytest.raises(ValueError, match=r"sample_weight.*fit_params="):
        moc.refit(model, X, y)
    with pytest.raises(TypeError, match="fit_params must be a dict"):
        moc.refit(model, X, y, fit_params=[1])


@pytest.mark.core
@pytest.mark.parametrize(
    "encoder", [OneHotEncoder(), OneHotEncoder(drop="first"), OrdinalEncoder()]
)
@pytest.mark.parametrize("dtype", [int, str])
def test_every_clone_knows_the_rare_levels(encoder, dtype):
    X, y = table()
    X["kind"] = np.minimum(np.arange(len(X)), 5).astype(dtype)  # five levels of one row each
    columns = make_column_transformer((encoder, ["kind"]), remainder=StandardScaler())
    clones = moc.refit(make_pipeline(columns, LogisticRegression()), X, y, n=3)
    assert len({clone.predict_proba(X).tobytes() for clone in clones}) == 3


def test_rare_levels_survive_cross_validation_in_the_model():
    X, y = table()
    X["kind"] = np.where(np.arange(len(X)) % 100 == 0, "rare", "usual")
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    model = CalibratedClassifierCV(make_pipeline(columns, LogisticRegression()), cv=2).fit(X, y)
    assert all(len(clone.predict(X)) == len(X) for clone in moc.refit(model, X, y, n=4))


@pytest.mark.filterwarnings("ignore:Scoring failed", "ignore:One or more of the test scores")
def test_a_rare_level_does_not_blind_a_search():
    X, y = table()
    X["kind"] = np.where(np.arange(len(X)) % 50 == 0, "rare", "usual")
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    pipeline = make_pipeline(columns, LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [1e-4, 1]})
    assert all(clone.best_score_ > 0.6 for clone in moc.refit(search, X, y, n=6))
