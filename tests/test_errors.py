"""Each mistake is named, together with what would work."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier

import moc

DATA = pd.DataFrame(
    {
        "amount": [100, 600, 900, 300],
        "rate": [0.5, 0.25, 1.0, 0.75],
        "home": pd.Categorical(["rent", "owner", "rent", "owner"]),
        "size": ["s", "m", "l", "s"],
        "day": pd.date_range("2020-01-01", periods=4),
    }
)
ROW = DATA.iloc[1]
NUMBERS = DATA[["amount", "rate"]]
TARGET = moc.Value(at_most=200)


def amount(frame):
    return frame.amount


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"categorical": "Amount"}, "unknown column 'Amount'. Did you mean 'amount'"),
        ({"ordinal": {"size": ["s", "m"]}}, "leaves out 'l'"),
        ({"ordinal": {"size": ["s", "m", "l", "s"]}}, "twice"),
        ({"ordinal": ["size"]}, "ordinal must be a dict"),
        ({"ordinal": {"size": list("sml")}, "categorical": "size"}, "only once"),
        ({"steps": {"amount": 0.5}}, "int64, which cannot hold"),
        ({"steps": {"amount": -1}}, "zero or more"),
        ({"steps": {"home": 1}}, "only numbers have steps"),
        ({"weights": {"day": 1}}, "held as it is"),
        ({"weights": dict.fromkeys(["amount", "rate", "home", "size"], 0)}, "all zero"),
        ({"neighbors": 5}, "only 4 rows"),
        ({"neighbours": 2}, "Did you mean 'neighbors'"),
        ({"one_hot": {"both": ["amount", "rate"]}}, "at most one"),
    ],
)
def test_explainer_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        moc.Explainer(amount, DATA, **options)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (amount, DATA[:0], "empty"),
        (amount, DATA.amount, "must be a pandas or polars DataFrame"),
        (amount, DATA[["rate", "rate"]], "several columns named 'rate'"),
        (amount, DATA.assign(rate=np.inf), "'rate' holds inf"),
        (amount, DATA[["day"]], "No column can be changed"),
        (amount, np.broadcast_to(0.0, (10_000_001, 1)), "limit of 10,000,000"),
        (amount, np.zeros((2, 5001)), "limit of 5,000"),
        (amount, pd.DataFrame({"a": pd.Categorical(range(100_001))}), "levels in 'a'"),
        ("model.pkl", DATA, "must be a fitted estimator"),
        ([], DATA, "empty"),
        (LinearRegression().fit(NUMBERS, range(4)), DATA, "'home'.*not trained on"),
        (LinearRegression().fit(NUMBERS, range(4)), NUMBERS.iloc[:, ::-1], "another order"),
    ],
)
def test_model_and_data(model, data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        moc.Explainer(model, data)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"fixd": "home"}, "Did you mean 'fixed'"),
        ({"levels": {"home": "Owner"}}, "no level 'Owner'. Did you mean 'owner'"),
        ({"levels": {"home": []}}, "allows nothing"),
        ({"increase": "home"}, "no order"),
        ({"increase": "rate", "decrease": "rate"}, "both increase and decrease"),
        ({"fixed": "rate", "only": "rate"}, "both fixed and only"),
        ({"ranges": {"amount": (300, 200)}}, "lower bound first"),
        ({"ranges": {"amount": 300}}, "must be a pair"),
        ({"ranges": {"amount": ("a", "b")}}, "must be a number"),
        ({"ranges": {"amount": (200, 300)}, "fixed": "amount"}, "'amount' is 600.*it is fixed"),
        ({"ranges": {"amount": (200, 300)}, "only": "rate"}, "not listed in only"),
        ({"ranges": {"amount": (200, 300)}, "increase": "amount"}, "direction"),
        ({"ranges": {"amount": (200, 300)}, "max_shift": {"amount": 10}}, "max_shift"),
        ({"ranges": {"amount": (200.2, 200.8)}}, "step"),
        ({"ranges": {"amount": (0, 9)}, "levels": {"home": "rent"}, "max_changes": 1}, "force"),
        ({"ranges": {"amount": (0, 9)}, "together": ["amount", "home"]}, "no combination"),
        ({"max_changes": 0}, "at least 1"),
        ({"together": ["home"]}, "two or more"),
        ({"require": "amount > 3"}, "takes functions"),
        ({"require": lambda d: d.amount}, "one boolean per row"),
        ({"require": lambda d: d.amont > 3}, "rule 1 raised AttributeError.*amont"),
    ],
)
def test_constraints(rules, message):
    with pytest.raises((ValueError, TypeError), match=message):
        moc.Explainer(amount, DATA).explain(ROW, TARGET, constraints=moc.Constraints(**rules))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROW.drop("rate"), "lacks the column.*'rate'"),
        (DATA, "single row, not 4"),
        ([1, 2], "has 5 columns"),
        ({**ROW, "amount": 2.5}, "'amount' has dtype int64.*2.5"),
        ({**ROW, "amount": None}, "'amount' has dtype int64.*None"),
        ({**ROW, "amount": 2.0**60}, "cannot hold"),
        ({**ROW, "rate": "high"}, "'rate'.*'high'"),
    ],
)
def test_rows(row, message):
    with pytest.raises(ValueError, match=message):
        moc.Explainer(amount, DATA).explain(row, TARGET)


CLASSIFIER = LogisticRegression().fit(NUMBERS, ["good", "bad", "bad", "good"])


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (CLASSIFIER, "Good", "unknown label 'Good'. Did you mean 'good'"),
        (CLASSIFIER, 1, "Choose from 'bad', 'good'"),
        (CLASSIFIER, set(), "must be a label"),
        (CLASSIFIER, TARGET, "is a classifier"),
        (CLASSIFIER.predict_proba, TARGET, "dict of targets"),
        (CLASSIFIER.predict, TARGET, "needs numbers"),
        (CLASSIFIER.predict, 1, "returns values such as 'bad'"),
        (RidgeClassifier().fit(NUMBERS, [0, 1, 1, 0]), moc.Probability(0, at_least=0.5), "proba"),
        (LinearRegression().fit(NUMBERS, range(4)), 2, "regressor.*moc.Value"),
        (lambda d: d.rate, 1, "not a label.*moc.Value"),
        (lambda d: [1.0, 2.0], TARGET, "wrong length"),
        (lambda d: d.amount.where(d.amount > 150), TARGET, "non-finite.*'amount': 1"),
    ],
)
def test_targets_and_outputs(model, target, message):
    with pytest.raises(ValueError, match=message):
        moc.Explainer(model, NUMBERS).explain(ROW, target)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: moc.Probability("good"), "needs a finite at_least or at_most"),
        (lambda: moc.Probability("good", at_least=70), "70% is 0.7"),
        (lambda: moc.Value(at_least=2, at_most=1), "Swap"),
        (lambda: moc.Value(atleast=2), "Did you mean 'at_least'"),
        (lambda: moc.Value.near(1, tolerance=-1), "tolerance"),
        (lambda: moc.Search(max_evaluations=0), "at least 1"),
        (lambda: moc.Search(max_evaluations=10**9), "limit of 1,000,000"),
        (lambda: moc.Search(time_limit=0), "above 0"),
        (
            lambda: moc.Explainer(amount, DATA).explain(ROW, TARGET, constraint=None),
            "'constraints'",
        ),
        (lambda: moc.Explainer(amount, DATA).explain(ROW, TARGET, search=100), "moc.Search"),
    ],
)
def test_settings(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
