"""Each line of a proof against brute force and closed forms, for every kind of model."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy.optimize import brentq
from sklearn import linear_model, preprocessing, tree
from sklearn.impute import SimpleImputer
from xgboost import XGBClassifier

import moc
from moc.exact import prover
from moc.models.compiled import bin_table
from tests import truth
from tests.zoo import (
    CLASSIFIERS,
    LGBM,
    NUMBERS,
    POWER,
    REGRESSORS,
    XGB,
    applicants,
    fitted,
    meets,
)

BARELY = moc.Search(max_evaluations=160, exact=True)  # too little to enumerate, or to search well
RULES = [
    {},
    {"fixed": ["home"], "increase": ["a"]},
    {"max_changes": 2, "max_shift": {"a": 5, "t": 0.3}},
    {"ranges": {"a": (9, 40)}, "decrease": ["t"]},
    {"levels": {"home": ["van", "rent"], "a": [0, 3, 4, 11, 17]}},
    {"only": ["b", "t"]},
]
WEIGHTS = [None, {"a": 3, "home": 0.2}, {"b": 0}]


def assert_proved_as_by_brute_force(model, X, row, target, rules, weights=None):
    explainer = moc.Explainer(model, X, weights=weights)
    front = explainer.explain(row, target, constraints=moc.Constraints(**rules), search=BARELY)
    rows, distance, n_changes = truth.allowed_rows(X, row, rules, weights)
    is_valid, caps = meets(model, target, rows), range(1, rules.get("max_changes", X.shape[1]) + 1)
    least = [distance[is_valid & (n_changes <= cap)].min(initial=np.inf) for cap in caps]
    assert front.proof.max_changes.tolist() == list(caps)
    np.testing.assert_allclose(front.proof.distance, least, atol=1e-12)
    np.testing.assert_allclose(front.proof.lower_bound, least, rtol=1e-6, atol=1e-12)
    assert (front.proof.lower_bound <= front.proof.distance).all()
    assert (front.status == "none_exists") == np.isinf(least[-1])
    assert not len(front.valid) or meets(model, target, front.valid.rows).all()


def question(seed, monkeypatch):
    """Half of them find splits as a wide range does, and half get no help from the beam."""
    rng = np.random.default_rng(seed)
    monkeypatch.undo()
    if rng.random() < 0.5:
        monkeypatch.setattr(bin_table, "_EVERY_VALUE", 2)
        monkeypatch.setattr(bin_table, "_EVEN_SAMPLES", 2)
    if rng.random() < 0.5:
        monkeypatch.setattr(prover, "beam_proposals", lambda solver, *_: solver.archive.actions[:0])
    return rng, RULES[rng.integers(len(RULES))], WEIGHTS[rng.integers(len(WEIGHTS))]


def a_row_that_misses(model, X, target, rng):
    return X[~meets(model, target, X)].sample(1, random_state=rng)


def seeds_for(name, n):
    return range(n * sum(name.encode()), n * (sum(name.encode()) + 1))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifiers_proof_equals_brute_force(name, n_classes, monkeypatch):
    X, score = applicants(n_classes)
    model = fitted(CLASSIFIERS[name], X, pd.qcut(score, n_classes, labels=False))
    targets = [[0], [n_classes - 1], *[[0, 1]] * (n_classes > 2)]
    if hasattr(model, "predict_proba"):
        low, middle, high = np.quantile(model.predict_proba(X)[:, 1], [0.1, 0.7, 0.85]) * 0.9993
        targets += [
            moc.Probability(1, at_least=high),
            moc.Probability(1, at_most=low + 1e-4),
            moc.Probability(1, at_least=middle, at_most=high + 1e-4),
        ]
    for seed in seeds_for(name, 3):
        target = targets[seed % len(targets)]
        rng, rules, weights = question(seed, monkeypatch)
        row = a_row_that_misses(model, X, target, rng)
        assert_proved_as_by_brute_force(model, X, row, target, rules, weights)


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regressors_proof_equals_brute_force(name, monkeypatch):
    X, score = applicants(0)
    model = fitted(REGRESSORS[name], X, score)
    low, middle, high = np.quantile(model.predict(X), [0.05, 0.6, 0.97]) + 1e-4
    targets = [moc.Value(at_least=high), moc.Value(at_most=low), moc.Value.near(middle, 0.02)]
    for seed in seeds_for(name, 3):
        target = targets[seed % len(targets)]
        rng, rules, weights = question(seed, monkeypatch)
        row = a_row_that_misses(model, X, target, rng)
        assert_proved_as_by_brute_force(model, X, row, target, rules, weights)


def test_all_of_several_models_must_agree():
    X, score = applicants(1)
    for names in (["xgboost", "forest"], ["histograms", "logistic"]):
        models = [fitted(CLASSIFIERS[name], X, 1 * (score > 7)) for name in names]
        for _, row in X[~meets(models, [1], X)][:2].groupby(level=0):
            assert_proved_as_by_brute_force(models, X, row, [1], {})


@pytest.mark.parametrize("name", ["forest", "ridge"])
def test_a_dict_of_targets_is_proved(name):
    X, score = applicants(1)
    model = fitted(REGRESSORS[name], X, np.column_stack([score, 100 * (X.a - 9 * X.t)]))
    target = {0: moc.Value(at_least=7.01), 1: moc.Value(at_least=0.5, at_most=400.5)}
    assert_proved_as_by_brute_force(model, X, X[~meets(model, target, X)][:1], target, {})


@pytest.mark.parametrize("form", [np.asarray, pl.from_pandas, pd.DataFrame])
def test_dummies_are_one_feature_in_any_kind_of_table(form):
    X, score = applicants(4)
    X = X.drop(columns="t").astype({"a": float})
    dummies = pd.get_dummies(X, dtype=float)
    model = XGBClassifier(**XGB).fit(form(dummies), score > 7)
    group = {"home": list(range(2, 6)) if form is np.asarray else list(dummies)[2:]}
    explainer = moc.Explainer(model, form(dummies), one_hot=group)
    for i in np.flatnonzero(model.predict(form(dummies)) == 0)[:2]:
        rows, distance, n_changes = truth.allowed_rows(X, X.iloc[[i]], {})
        is_valid = model.predict(form(pd.get_dummies(rows, dtype=float))) == 1
        least = [distance[is_valid & (n_changes <= k)].min(initial=np.inf) for k in (1, 2, 3)]
        search = moc.Search(max_evaluations=60, exact=True)
        proof = explainer.explain(form(dummies.iloc[[i]]), 1, search=search).proof
        np.testing.assert_allclose(proof[["distance", "lower_bound"]].T, [least, least])


def test_bare_boosters_and_early_stopping_are_read_as_they_predict():
    X, score = applicants(5)
    X, y = X[NUMBERS], 1 * (score > 7)
    checks = [(X[:40], 1 - y[:40] * (X.a[:40] < 12))]
    stopped = XGBClassifier(early_stopping_rounds=3, **XGB).fit(X, y, eval_set=checks, verbose=0)
    assert stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()
    row, target = X[y == 0][:1], moc.Probability(1, at_least=0.5001)
    assert_proved_as_by_brute_force(stopped, X, row, target, {})
    booster = LGBMClassifier(sigmoid=2, **LGBM).fit(X, y).booster_
    assert_proved_as_by_brute_force(booster, X, row, moc.Value(at_least=0.7), {})


def test_a_sentinel_is_never_the_proved_answer():
    X = pd.DataFrame({"a": np.arange(-5000, 5000, 10)})
    model = linear_model.LinearRegression().fit(X, X.a + 0.5)
    explainer = moc.Explainer(model, X, sentinels=[-9, -8, -7])
    front = explainer.explain({"a": 4000}, moc.Value(at_most=-6), search=BARELY)
    assert front.valid.rows.a[0] == -10
    assert front.proof.lower_bound[0] == front.proof.distance[0]


@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer(missing_values=9999), tree.DecisionTreeClassifier()],
        [XGBClassifier(missing=9999, **XGB)],
    ],
)
def test_a_number_that_the_model_takes_for_missing_is_not_overlooked(steps):
    X = pd.DataFrame({"a": [*range(0, 10**6, 5000), *[9999] * 20]})
    model = fitted(steps, X, 1 * ((X.a > 3e5) | (X.a == 9999)))
    explainer, rules = moc.Explainer(model, X[:200]), moc.Constraints(ranges={"a": (0, 10**5)})
    front = explainer.explain({"a": 0}, 1, constraints=rules, search=BARELY)
    assert front.valid.rows.a.tolist() == [9999]


@pytest.mark.parametrize("at_most", [1e-15, 0])
def test_a_chance_that_rounds_to_zero_is_reached_where_the_model_says(at_most):
    X = pd.DataFrame({"a": range(5000)})
    model = linear_model.LogisticRegression().fit(X, 1 * (X.a > 5))
    model.coef_[:], model.intercept_[:] = 0.01, -1
    least = np.argmax(model.predict_proba(X)[:, 0] <= at_most) / 4999
    target = moc.Probability(0, at_most=at_most)
    proof = moc.Explainer(model, X).explain(X[:1], target, search=BARELY).proof
    assert 0.5 * least < proof.lower_bound[0] <= least <= proof.distance[0]


def test_a_move_beyond_the_datas_range_costs_no_more_than_the_range():
    X = pd.DataFrame(itertools.product(range(0, 101, 20), repeat=2), columns=list("ab"))
    model = linear_model.LinearRegression().fit(X, X.a + X.b)
    explainer, rules = moc.Explainer(model, X), moc.Constraints(ranges={"a": (0, 1e7)})
    for need, distance in ((59.5, 0.3), (149.5, 0.5), (1e6, 0.5)):
        front = explainer.explain(X[:1], moc.Value(at_least=need), constraints=rules, search=BARELY)
        np.testing.assert_allclose(front.proof[["distance", "lower_bound"]], distance)


def test_a_bound_too_wide_for_the_solvers_tolerance_leaves_a_true_gap():
    X = pd.DataFrame(itertools.product(range(0, 101, 20), repeat=2), columns=list("ab"))
    explainer = moc.Explainer(linear_model.LinearRegression().fit(X, X.a + X.b), X)
    rules, search = moc.Constraints(ranges={"a": (0, 1e10)}), moc.Search(exact=True, time_limit=1)
    front = explainer.explain(X[:1], moc.Value(at_least=149.5), constraints=rules, search=search)
    assert (front.proof.lower_bound <= 0.5).all()
    assert (front.proof.distance >= 0.5).all()


def amounts(n=400, dtype=float):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.lognormal(size=(n, 4)) * [1, 1e4, 1e-3, 7], dtype=dtype).add_prefix("x")


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_linear_models_proof_is_the_closed_form(dtype):
    """With k changes, the best k features are used up in order of their gain per distance."""
    X = amounts(dtype=dtype)
    model = linear_model.LinearRegression().fit(X, X @ [1, -1e-4, 700, 0.2])
    row, slopes, span = X[:1], model.coef_.astype(float), (X.max() - X.min()).to_numpy(float)
    room = abs(slopes * (np.where(slopes > 0, X.max(), X.min()) - row.to_numpy(float)[0]))
    need, rates = 1.15 * room.max(), abs(slopes) * span

    def least(features):
        order = sorted(features, key=lambda j: -rates[j])
        used = np.diff(np.cumsum([0, *room[order]]).clip(max=need))
        return (used / rates[order]).sum() / 4 if room[order].sum() >= need else np.inf

    expected = [min(map(least, itertools.combinations(range(4), k))) for k in range(1, 5)]
    target = moc.Value(at_least=float(model.predict(row)[0]) + need)
    proof = moc.Explainer(model, X).explain(row, target, search=BARELY).proof
    tolerance = 1e-7 if dtype == "float64" else 1e-4
    assert expected[0] == np.inf
    np.testing.assert_allclose(proof[["distance", "lower_bound"]].T, [expected] * 2, rtol=tolerance)


def test_a_curved_term_and_a_softmax_are_proved_to_their_root():
    X = amounts()[["x1"]]
    log = preprocessing.FunctionTransformer(np.log)
    labels = pd.qcut(np.log(X.x1) + np.sin(np.arange(len(X))), 3, labels=False)
    model = fitted([log, linear_model.LogisticRegression()], X, labels)

    def chance(value, label):
        return model.predict_proba(pd.DataFrame({"x1": [value]}))[0, label]

    for target, label, level in (
        (moc.Probability(2, at_least=0.8), 2, 0.8),
        (moc.Probability(0, at_most=0.01), 0, 0.01),
    ):
        root = brentq(lambda v, k=label, p=level: chance(v, k) - p, 2000, X.x1.max())
        proof = moc.Explainer(model, X).explain({"x1": 2000}, target, search=BARELY).proof
        expected = (root - 2000) / np.ptp(X.x1)
        np.testing.assert_allclose(proof[["distance", "lower_bound"]], [[expected] * 2], rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", ["tree", "histograms", "xgboost", "lightgbm", "catboost"])
def test_a_split_on_a_continuous_feature_is_found_to_its_last_digits(name, dtype):
    X = amounts(dtype=dtype)[["x1"]]
    model = fitted([POWER, CLASSIFIERS[name][-1]], X, 1 * X.x1.between(9e3, 3e4))
    for start, inside in ((1e3, 2e4), (9e4, 2e4)):
        outside = start
        for _ in range(60):
            middle = float(np.dtype(dtype).type((outside + inside) / 2))
            is_in = model.predict(pd.DataFrame({"x1": [middle]}, dtype=dtype))[0]
            outside, inside = (outside, middle) if is_in else (middle, inside)
        proof = moc.Explainer(model, X).explain({"x1": start}, 1, search=BARELY).proof
        expected = abs(inside - start) / np.ptp(X.x1.to_numpy(float))
        np.testing.assert_allclose(proof[["distance", "lower_bound"]], [[expected] * 2], rtol=1e-8)


def test_ties_go_as_the_model_breaks_them():
    X = pd.DataFrame(itertools.product(range(13), repeat=3), columns=list("abc"))
    lender = linear_model.LogisticRegression().fit(X, X.a > 5)
    lender.coef_[:], lender.intercept_[:] = [1, 1, 0], -16
    assert_proved_as_by_brute_force(lender, X, X[:1], [1], {})
    assert_proved_as_by_brute_force(lender, X, X[-1:], [0], {})
    inexact = linear_model.LinearRegression().fit(X, (X.a + X.b) / 10)
    assert_proved_as_by_brute_force(inexact, X, X[:1], moc.Value(at_least=1.7), {})


@pytest.mark.parametrize("seed", range(3))
def test_branching_agrees_with_highs_where_brute_force_cannot_go(seed, monkeypatch):
    X, y = moc.datasets.load_credit()
    model = XGBClassifier(enable_categorical=True, **XGB | {"n_estimators": 25})
    model.fit(X, y == "good")
    explainer, row = moc.Explainer(model, X), X[model.predict(X) == 0].iloc[seed]
    target = moc.Probability(1, at_least=0.8)
    monkeypatch.setattr(prover, "beam_proposals", lambda solver, *_: solver.archive.actions[:0])
    ours = explainer.explain(row, target, search=BARELY).proof
    highs = partial(prover.IntegerProgram, space=explainer.problem(row, target).space)
    monkeypatch.setattr(prover, "BranchAndBound", highs)
    pd.testing.assert_frame_equal(ours, explainer.explain(row, target, search=BARELY).proof)
    assert ours.distance.equals(ours.lower_bound)
