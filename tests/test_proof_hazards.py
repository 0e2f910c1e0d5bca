"""Proofs and labels where arithmetic is treacherous: scale, sparsity, precision and thresholds."""

import itertools
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, sum_models, to_regressor
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDOneClassSVM
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import moc
from tests.zoo import CAT, meets

BARELY = moc.Search(max_evaluations=120, exact=True)  # too little to enumerate
SIZES = {"wide": 5000, "count": 7, "flag": 2, "kind": 3}  # The first is too wide to sample whole.
EVERY_ROW = pd.DataFrame(itertools.product(*map(range, SIZES.values())), columns=list(SIZES))


def uneven_effects(X, rng):
    effects = rng.choice([-1, 1], 4) * 10 ** rng.uniform(-4, 5, 4) / list(SIZES.values())
    return LinearRegression().fit(X, X @ effects), None


def sparse_table(X, rng):
    scaler = [RobustScaler(), StandardScaler()][rng.integers(2)]
    parts = (scaler, ["wide", "count"]), (OneHotEncoder(), ["flag", "kind"])
    trees = XGBRegressor(n_estimators=8, max_depth=3, n_jobs=1)
    model = make_pipeline(make_column_transformer(*parts, sparse_threshold=1), trees)
    return model.fit(X, signal(X, rng)), None


def a_missing_code_after_scaling(X, rng):
    root = FunctionTransformer(np.sqrt)
    trees = XGBRegressor(n_estimators=8, max_depth=3, n_jobs=1, missing=int(rng.integers(20, 60)))
    return make_pipeline(root, trees).fit(X, signal(X, rng)), None


def single_precision(X, rng):
    line = LogisticRegression(C=10 ** rng.uniform(-4, 1))
    return make_pipeline(StandardScaler(), line).fit(X, halves(X, rng)), [rng.integers(2)]


def many_trees(X, rng):
    trees = XGBRegressor(n_estimators=rng.integers(250, 600), max_depth=2, eta=0.03, n_jobs=1)
    return trees.fit(X, 10 ** rng.uniform(1, 3) + signal(X.assign(wide=X.wide // 900), rng)), None


def own_threshold(X, rng):
    model = CatBoostClassifier(**CAT, learning_rate=0.3).fit(X, halves(X, rng))
    model.set_probability_threshold(0.5 + rng.choice([-1, 1]) * rng.uniform(0.002, 0.2))
    return model, [rng.integers(2)]


def signal(X, rng):
    return (X / X.std()).to_numpy() @ rng.normal(size=4) + rng.normal(0, 0.3, len(X))


def halves(X, rng):
    return 1 * ((score := signal(X, rng)) > np.median(score))


HAZARDS = [
    uneven_effects,
    sparse_table,
    a_missing_code_after_scaling,
    single_precision,
    many_trees,
    own_threshold,
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("hazard", HAZARDS)
def test_no_bound_exceeds_brute_force_and_no_valid_row_is_refused(hazard, seed):
    rng = np.random.default_rng(seed)
    every = EVERY_ROW.astype("float32" if hazard is single_precision else "int64")
    X = every.iloc[[0, -1, *rng.integers(len(every), size=299)]].reset_index(drop=True)
    model, target = hazard(X, rng)
    if target is None:  # The bounds are scores that some row has exactly, or lie just around one.
        scores = model.predict(every).astype(float)
        score, width = rng.choice(scores), np.ptp(scores) * 10 ** rng.uniform(-9, -3)
        target = [moc.Value(at_least=score), moc.Value.near(score, width)][rng.integers(2)]
    is_valid = meets(model, target, every)
    row = every[~is_valid].sample(1, random_state=rng)
    moves = abs(every - row.iloc[0]).to_numpy(float)
    rules, is_allowed = [
        ({}, True),
        ({"fixed": ["count", "flag"]}, (moves[:, 1:3] == 0).all(axis=1)),
        ({"max_shift": {"wide": 900}}, moves[:, 0] <= 900),
    ][rng.integers(3)]
    distance = (moves / (np.array(list(SIZES.values())) - 1)).mean(axis=1)
    least = [
        distance[is_valid & is_allowed & ((moves > 0).sum(axis=1) <= cap)].min(initial=np.inf)
        for cap in (1, 2, 3, 4)
    ]

    explainer = moc.Explainer(model, X, steps=dict.fromkeys(X, 1))
    front = explainer.explain(row, target, constraints=moc.Constraints(**rules), search=BARELY)
    assert (front.proof.lower_bound <= np.multiply(least, 1 + 1e-6)).all()
    assert front.status != "none_exists" or np.isinf(least[-1])
    assert not len(front.valid) or meets(model, target, front.valid.rows).all()
    assert front.proof.lower_bound.iloc[-1] >= 0.99 * least[-1]


def test_a_small_effect_beside_a_huge_one_still_counts():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 50, (300, 6)), columns=list("abcdef"))
    X = X.assign(wide=rng.integers(0, 90_000, 300), flag=rng.integers(0, 2, 300))
    weights = rng.uniform(0.3, 1, 6) / 50
    model = LinearRegression().fit(X, X.iloc[:, :6] @ weights + X.wide / 85_000 - 3e4 * X.flag)
    witness = X.max().to_frame().T.assign(wide=80_000, flag=0)
    target = moc.Value.near(model.predict(witness)[0], 1e-5)
    front = moc.Explainer(model, X).explain(X.min(), target, search=BARELY)
    assert front.status == "found"
    assert meets(model, target, front.valid.rows).all()


@pytest.mark.parametrize("step", [1, 0])
def test_the_one_value_that_a_sparse_table_loses_is_found(step):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"pay": rng.integers(5000, 45_000, 400) * 2.0, "job": rng.choice(9, 400)})
    parts = (RobustScaler(), ["pay"]), (OneHotEncoder(), ["job"])
    model = make_pipeline(make_column_transformer(*parts), XGBClassifier(n_estimators=9, n_jobs=1))
    model.fit(X, 1 * (X.pay > 70_000))
    assert model.predict(X[:1].assign(pay=X.pay.median()))[0] == 1
    rules = moc.Constraints(ranges={"pay": (None, 60_000)})
    front = moc.Explainer(model, X, steps={"pay": step}).explain(
        {"pay": 20_000, "job": 0}, 1, constraints=rules, search=BARELY
    )
    assert front.valid.rows.pay[0] == X.pay.median()


@pytest.mark.parametrize(("span", "dtype"), [(30_000, int), (900_000, int), (1, float)])
def test_a_value_that_an_own_step_replaces_is_tried_or_the_proof_stays_open(span, dtype):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": (rng.random(300) * span).astype(dtype), "b": rng.normal(size=300)})
    rare = dtype(span * 0.61723)
    replace = FunctionTransformer(lambda d: d.replace(rare, X.a.max()))
    steps = make_column_transformer((replace, ["a"]), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeRegressor()).fit(X, 1.0 * (X.a > 0.9 * span))
    rules, row = moc.Constraints(ranges={"a": (None, 0.8 * span)}), {"a": X.a.min(), "b": 0}
    front = moc.Explainer(model, X).explain(
        row, moc.Value(at_least=1), constraints=rules, search=BARELY
    )
    bound = front.proof.lower_bound.iloc[-1]
    assert bound <= (rare - X.a.min()) / np.ptp(X.a) / 2 + 1e-12
    assert front.status == ("found" if span == 30_000 else "none_found")
    assert (bound > 0) == (dtype is int)


def test_a_narrow_bin_that_the_data_misses_is_found():
    X = pd.DataFrame({"a": np.geomspace(1, 200_000, 3000).round().astype(int)})
    bins = KBinsDiscretizer(50, encode="onehot-dense", strategy="kmeans").fit(np.log(X))
    steps = make_pipeline(FunctionTransformer(np.log), bins)
    tree = DecisionTreeRegressor().fit(steps.transform(X), steps.transform(X)[:, 20])
    model = make_pipeline(*steps, tree)
    front = moc.Explainer(model, {"a": (1, 200_000)}).explain(
        {"a": 20_000}, moc.Value(at_least=1), search=BARELY
    )
    assert (
        front.valid.rows.a[0]
        == np.flatnonzero(model.predict(pd.DataFrame({"a": range(1, 999)})))[-1] + 1
    )


def awkward_models():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 3000, (300, 2)), columns=["a", "b"])
    y = X.a + X.b
    levels = pl.DataFrame({"a": X.a.to_numpy(), "b": [f"l{b % 3}" for b in X.b]})
    levels = levels.cast({"b": pl.Categorical})
    coded, dates = (
        X.mask(X > 2500, -9.9).astype("float32"),
        X.to_numpy() + np.array([20_240_101, 0]),
    )
    half = CatBoostRegressor(**CAT).fit(X, y)
    return {
        "polars": (XGBRegressor(n_estimators=5, enable_categorical=True).fit(levels, y), levels),
        "float32 code": (XGBRegressor(n_estimators=5, missing=-9.9).fit(coded, y), coded),
        "long integers": (LGBMRegressor(n_estimators=5, verbose=-1).fit(dates, y), dates),
        "summed": (to_regressor(sum_models([half, half], [0.5, 0.5])), X),
        "one class": (SGDOneClassSVM(random_state=0).fit(X), X),
    }


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_awkward_models_are_read_and_proved():
    for name, (model, data) in awkward_models().items():
        explainer = moc.Explainer(model, data)
        scores = getattr(model, "decision_function", model.predict)(data)
        i, target = int(scores.argmin()), moc.Value(at_least=float(np.median(scores)))
        front = explainer.explain(data[i : i + 1], target, search=BARELY)
        assert explainer.reading == "read", name
        np.testing.assert_allclose(front.proof.lower_bound, front.proof.distance, 1e-4)
        assert front.status == "found", name


@pytest.fixture
def line():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)).astype("float32"), columns=["a", "b"])
    y = 1 * (X.a + X.b / 2 + rng.normal(size=400) > 0)
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.001)).fit(X, y), X, y


def strict(model, table):
    return 1 * (model.predict_proba(table)[:, 1] > 0.53)


@pytest.mark.parametrize("label", [0, 1])
def test_probabilities_that_tie_do_not_decide_a_label(line, label):
    model, X, _ = line
    for _, row in X[model.predict(X) != label][:6].iterrows():
        front = moc.Explainer(model, X).explain(row, label, search=moc.Search(exact=True))
        assert (model.predict(front.valid.rows) == label).all()


@pytest.mark.parametrize("read_model", [True, False])
@pytest.mark.parametrize("where", ["pipeline", "last step", "class"])
def test_a_predict_that_is_replaced_later_decides(line, where, read_model):
    model, X, _ = line
    explainer = moc.Explainer(model, X, read_model=read_model)
    owner = {"pipeline": model, "last step": model[-1], "class": LogisticRegression}[where]
    patch = strict if where == "class" else lambda table: strict(owner, table)
    with mock.patch.object(owner, "predict", patch):
        for answer in (explainer.explain(X.min(), 1).valid, explainer.advise(X.min(), 1)):
            assert len(answer)
            assert strict(model, answer.rows).all()


def test_a_search_with_its_own_predict_decides_and_is_not_proved(line):
    model, X, y = line
    Strict = type("Strict", (GridSearchCV,), {"predict": strict})
    search = Strict(model, {"logisticregression__C": [0.001]}, cv=2).fit(X, y)
    explainer = moc.Explainer(search, X)
    assert strict(search, explainer.explain(X.min(), 1).valid.rows).all()
    with pytest.raises(ValueError, match="the Strict predicts with a method of your own"):
        explainer.explain(X.min(), 1, search=BARELY)
