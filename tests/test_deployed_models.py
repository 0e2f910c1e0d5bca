"""Thresholds, calibrators and scorecards: proofs and the compiled model against brute force."""

import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from optbinning import BinningProcess, Scorecard
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline

import moc
from tests import truth
from tests.test_proofs import (
    BARELY,
    a_row_that_misses,
    assert_proved_as_by_brute_force,
    question,
    seeds_for,
)
from tests.zoo import CLASSIFIERS, FEW, LGBM, SCALE, applicants, encoded, fitted, meets

pytestmark = pytest.mark.filterwarnings("ignore:::(optbinning|cvxpy|ortools)")

X, SCORE = applicants(2)
Y = 1 * (SCORE.quantile(0.6) < SCORE)
OTHERS, THEIR_SCORE = applicants(3)
THEIRS = 1 * (SCORE.quantile(0.6) < THEIR_SCORE + np.random.default_rng(0).normal(0, 1, len(X)))
INNER = CLASSIFIERS | {
    "exponential": [encoded(), ensemble.GradientBoostingClassifier(loss="exponential", **FEW)],
    "steep lightgbm": [LGBMClassifier(sigmoid=2.5, **LGBM)],
    "lightgbm forest": [
        LGBMClassifier(boosting_type="rf", subsample=0.7, subsample_freq=1, **LGBM)
    ],
}


def inner(name):
    return fitted(INNER[name], X, Y)


def fixed(model, threshold, **options):
    return FixedThresholdClassifier(FrozenEstimator(model), threshold=threshold, **options).fit(
        X, Y
    )


def tuned(model, **options):
    model = TunedThresholdClassifierCV(model, cv="prefit", refit=False, **options)
    return model.fit(OTHERS, THEIRS)


def calibrated(model, method):
    if method not in CalibratedClassifierCV._parameter_constraints["method"][0].options:
        pytest.skip(f"This scikit-learn has no {method} scaling.")
    return CalibratedClassifierCV(FrozenEstimator(model), method=method).fit(OTHERS, THEIRS)


def binning():
    return BinningProcess(list(X), categorical_variables=["home"], min_prebin_size=0.1)


def scorecard(estimator=None, y=Y):
    with warnings.catch_warnings(action="ignore"):
        card = Scorecard(binning(), estimator or linear_model.LogisticRegression())
        return card.fit(X, y, metric_missing="empirical")


def calibrated_in_a_pipeline():
    last = CalibratedClassifierCV(ensemble.ExtraTreesClassifier(**FEW), cv=2, ensemble=False)
    return make_pipeline(encoded(), last).fit(X, Y)


DECISION = {"response_method": "decision_function"}
MODELS = {
    "fixed forest": lambda: fixed(inner("forest"), 8 / 12),
    "forest just past a tie": lambda: fixed(inner("forest"), np.nextafter(4 / 12, 1)),
    "forest for the first class": lambda: fixed(inner("forest"), 0.75, pos_label=0),
    "forest with auto": lambda: fixed(inner("forest"), "auto"),
    "fixed xgboost": lambda: fixed(inner("xgboost"), 0.8),
    "fixed catboost": lambda: fixed(inner("catboost"), 0.3, pos_label=0),
    "fixed logistic": lambda: fixed(inner("logistic"), 0.97),
    "fixed svm": lambda: fixed(inner("svm"), 0.7),
    "fixed exponential": lambda: fixed(inner("exponential"), 0.4, **DECISION),
    "tuned tree": lambda: tuned(inner("tree")),
    "tuned histograms": lambda: tuned(inner("histograms")),
    "tuned for the first class": lambda: tuned(
        inner("booster"), scoring=make_scorer(f1_score, pos_label=0), **DECISION
    ),
    "tuned calibrator": lambda: tuned(calibrated(inner("lightgbm"), "isotonic")),
    "calibrated threshold": lambda: calibrated(fixed(inner("histograms"), 0.9), "sigmoid"),
    "calibrator in a pipeline": calibrated_in_a_pipeline,
    **{
        f"{method} {name}": lambda name=name, method=method: calibrated(inner(name), method)
        for name in ("forest", "xgboost", "histograms", "svm")
        for method in ("sigmoid", "isotonic", "temperature")
    },
    "sigmoid steep lightgbm": lambda: calibrated(inner("steep lightgbm"), "sigmoid"),
    "sigmoid lightgbm forest": lambda: calibrated(inner("lightgbm forest"), "sigmoid"),
    "scorecard": scorecard,
    "binning in a pipeline": lambda: fitted([binning(), linear_model.LogisticRegression()], X, Y),
}


def targets_for(model):
    targets = [[0], [1]]
    if hasattr(model, "predict_proba"):
        low, middle, high = np.quantile(model.predict_proba(X)[:, 1], [0.2, 0.65, 0.8]) * 0.9993
        targets += [
            moc.Probability(1, at_least=high),
            moc.Probability(0, at_least=0.999 - low),
            moc.Probability(1, at_least=middle, at_most=high + 5e-4),
        ]
    return targets


@pytest.mark.parametrize("name", MODELS)
def test_a_proof_equals_brute_force(name, monkeypatch):
    model = MODELS[name]()
    for seed, target in zip(seeds_for(name, 5), targets_for(model), strict=False):
        rng, rules, weights = question(seed, monkeypatch)
        row = a_row_that_misses(model, X, target, rng)
        assert_proved_as_by_brute_force(model, X, row, target, rules, weights)


@pytest.mark.parametrize("name", MODELS)
def test_the_compiled_model_decides_every_row_as_the_model_does(name):
    model = MODELS[name]()
    explainer = pickle.loads(pickle.dumps(moc.Explainer(model, X)))
    assert explainer.reading == "read"
    rows = truth.every_row(X, X.dropna()[:1])
    compiled, matrix = explainer._predictor._compiled, explainer._schema.encode(rows)
    raw = compiled.raw_scores(matrix, matrix[0])
    assert compiled.models[0].predict(raw).tolist() == np.ravel(model.predict(rows)).tolist()
    if hasattr(model, "predict_proba"):
        ours = compiled.models[0].probabilities(raw)
        np.testing.assert_allclose(ours, model.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "fixed xgboost",
        "isotonic histograms",
        "sigmoid svm",
        "calibrator in a pipeline",
        "scorecard",
    ],
)
def test_advice_is_read_and_every_value_in_its_ranges_passes(name):
    model = MODELS[name]()
    batch = moc.Explainer(model, X).advise_many(X[~meets(model, [1], X)].dropna()[:4], 1)
    assert batch.summary().chance.notna().all()
    for advice in batch:
        assert advice.front.was_read
        for plan, moves in (
            advice.changes().query("feature in ['a', 'b']").groupby("counterfactual")
        ):
            ends = np.sort(moves[["after", "up_to"]].to_numpy(int), axis=1)
            box = list(itertools.product(*(range(low, high + 1) for low, high in ends)))
            rows = advice.rows.iloc[[plan] * len(box)].copy()
            rows[moves.feature.tolist()] = box
            assert meets(model, [1], rows.astype(X.dtypes.to_dict())).all()


@pytest.mark.parametrize("name", ["forest", "logistic", "xgboost"])
def test_the_flat_parts_and_the_top_of_an_isotonic_fit_are_proved(name):
    noisy = THEIRS.mask(np.arange(len(X)) % 4 == 0, 1 - THEIRS)
    model = CalibratedClassifierCV(FrozenEstimator(inner(name)), method="isotonic")
    model.fit(OTHERS, noisy)
    steps = pd.Series(model.predict_proba(X)[:, 1]).value_counts()
    flat = steps.index[steps >= 5].sort_values()[-2]
    row = X[model.predict_proba(X)[:, 1] < flat].dropna()[:1]
    top = model.calibrated_classifiers_[0].calibrators[0].y_thresholds_.max()
    for bound in (flat, np.nextafter(flat, 1), min(top + 0.001, 1)):
        assert_proved_as_by_brute_force(model, X, row, moc.Probability(1, at_least=bound), {})


def test_a_scorecard_for_an_amount_is_proved():
    model = scorecard(linear_model.LinearRegression(), SCORE)
    target = moc.Value(at_least=float(np.quantile(model.predict(X), 0.8)) + 1e-6)
    assert_proved_as_by_brute_force(model, X, X[~meets(model, target, X)][:1], target, {})


def test_a_scorecards_special_code_inside_a_wide_range_is_found():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"owed": rng.integers(0, 10**6, 600)})
    data.loc[:59, "owed"] = 777_777
    y = 1 * ((data.owed == 777_777) | (rng.random(600) < data.owed / 4e6))
    y[:2] = 0
    card = Scorecard(
        BinningProcess(["owed"], special_codes=[777_777]), linear_model.LogisticRegression()
    ).fit(data, y, metric_special="empirical")
    explainer = moc.Explainer(card, data[60:], sentinels=[])
    assert explainer.explain({"owed": 5}, 1, search=BARELY).valid.rows.owed.tolist() == [777_777]


def test_a_new_threshold_is_noticed():
    model = fixed(inner("logistic"), 0.6)
    explainer, row = moc.Explainer(model, X), X[~meets(model, [1], X)][:1]
    model.threshold = 0.95
    front = explainer.explain(row, 1)
    assert front.was_read
    assert model.predict_proba(front.valid.rows)[:, 1].min() >= 0.95


def three_classes():
    y = pd.qcut(SCORE, 3, labels=False)
    return CalibratedClassifierCV(FrozenEstimator(fitted(INNER["logistic"], X, y))).fit(X, y)


def clipped():
    steps = [encoded(SCALE), linear_model.SGDClassifier("modified_huber", random_state=0)]
    return fixed(fitted(steps, X, Y), 0.7)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            lambda: CalibratedClassifierCV(inner("logistic"), cv=3).fit(X, Y),
            "averages 3 calibrated models. Calibrate one, with ensemble=False",
        ),
        (three_classes, "two classes. Pass the model without it"),
        (lambda: calibrated(calibrated(inner("tree"), "sigmoid"), "sigmoid"), "Calibrate once"),
        (
            lambda: CalibratedClassifierCV(FrozenEstimator(inner("svm"))).fit(X, 1 - Y),
            "upside down. Check the labels",
        ),
        (clipped, 'Use response_method="decision_function"'),
    ],
)
def test_what_is_refused_says_what_would_work(model, message):
    explainer = moc.Explainer(model(), X)
    with pytest.raises(ValueError, match=message):
        explainer.explain(X[:1], 1, search=BARELY)
    assert explainer.reading.startswith("black box")
    assert explainer.explain(X[:1], 1).status in ("found", "already_met")
