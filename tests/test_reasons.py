"""Reasons against a scorecard and brute force, and what-if against the model itself."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import moc
from tests.tables import KINDS, Spy, make_table, wiggly_score

_rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "income": _rng.integers(0, 201, 3000),
        "debt": _rng.integers(0, 201, 3000),
        "age": _rng.integers(18, 80, 3000),
        "shoe": _rng.normal(40, 3, 3000),
        "home": _rng.choice(["rent", "own", "parents"], 3000),
    }
)
ROW = {"income": 40, "debt": 120, "age": 20, "shoe": 31.0, "home": "rent"}
PASSES = moc.Value(at_least=0)


def points(d):
    """A scorecard."""
    parts = {"income": d.income, "debt": -d.debt, "age": d.age - 60, "home": 45 * (d.home == "own")}
    return pd.DataFrame(parts)


def score(d):
    return points(d).sum(axis=1)


class Lender:
    classes_ = ("no", "yes")

    def __init__(self, steepness=0.02):
        self.steepness = steepness

    def predict_proba(self, d):
        yes = expit(self.steepness * score(d).to_numpy())
        return np.column_stack([1 - yes, yes])


@pytest.mark.core
@pytest.mark.parametrize(
    ("model", "target", "cut_off", "per_point"),
    [
        (score, PASSES, 0, 1),
        (score, moc.Value(at_least=60, at_most=150), 60, 1),
        (lambda d: -score(d), moc.Value(at_least=-300, at_most=-60), 60, 1),
        (Lender(), "yes", 0, 0.02),
        (Lender(), moc.Probability("no", at_most=0.2), logit(0.8) / 0.02, 0.02),
        ([score, lambda d: score(d) - 30], PASSES, 30, 1),
    ],
)
def test_the_shortfall_is_the_scorecards(model, target, cut_off, per_point):
    peers = DATA[score(DATA).between(cut_off, cut_off + score(DATA).std() / 4)]
    expected = points(peers).mean() - points(pd.DataFrame([ROW])).iloc[0]
    expected = expected.sort_values(ascending=False)
    reasons = moc.Explainer(model, DATA).reasons(ROW, target, k=5)
    assert list(reasons) == ["feature", "value", "typical", "shortfall", "responsive"]
    assert reasons.feature.tolist() == expected.index.tolist()  # never the shoe
    assert reasons.shortfall.tolist() == pytest.approx(
        per_point * expected, rel=0.03, abs=per_point
    )
    assert reasons.value.tolist() == [ROW[name] for name in expected.index]
    typical = reasons.set_index("feature").typical
    assert (typical.income, typical.home) == (pytest.approx(peers.income.mean(), abs=1), "own")


def test_a_tiny_probability_keeps_its_log_odds():
    shortfall = moc.Explainer(Lender(0.15), DATA).reasons(ROW, "yes").set_index("feature").shortfall
    assert Lender(0.15).predict_proba(pd.DataFrame([ROW]))[0, 1] < 1e-7
    in_points = moc.Explainer(score, DATA).reasons(ROW, PASSES).set_index("feature").shortfall
    assert shortfall.income == pytest.approx(0.15 * in_points.income, rel=0.05)


def test_the_first_reason_is_the_scorecards_on_a_wide_skewed_table():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.lognormal(0, 0.7, (3000, 70)))
    labels = (data - data.mean()) @ rng.normal(0, 0.4, 70) + rng.logistic(size=3000) > 0
    model = LogisticRegression(max_iter=999).fit(data, labels)
    chance = model.predict_proba(data)[:, 1]
    rows, explainer = data[chance < 0.5][:20], moc.Explainer(model, data)
    expected = ((data[(chance > 0.5) & (chance < 0.65)].mean() - rows) * model.coef_[0]).idxmax(
        axis=1
    )
    first = [explainer.reasons(row, True).feature[0] for _, row in rows.iterrows()]
    assert (expected == first).mean() >= 0.9


@pytest.mark.parametrize(
    ("rules", "moves"),
    [
        ({}, {"income": range(201), "debt": range(201), "home": ["own", "parents"]}),
        ({"fixed": "debt", "increase": "income"}, {"income": range(60, 201), "debt": []}),
        (
            {"max_shift": {"income": 20}, "levels": {"home": ["rent", "own"]}},
            {"income": range(40, 81), "home": ["own"]},
        ),
        ({"require": lambda d: d.income < 150}, {"income": range(150)}),
    ],
)
def test_responsive_is_the_share_of_allowed_moves_that_work(rules, moves):
    row, explainer = ROW | {"income": 60, "debt": 110, "age": 70}, moc.Explainer(score, DATA)
    reasons = explainer.reasons(row, PASSES, constraints=moc.Constraints(**rules))
    assert reasons.shortfall.equals(explainer.reasons(row, PASSES).shortfall)
    responsive = reasons.set_index("feature").responsive
    for name in moves:
        moved = [row | {name: value} for value in moves[name] if value != row[name]]
        share = (score(pd.DataFrame(moved)) >= 0).mean() if moved else 0
        assert responsive[name] == pytest.approx(share)


def test_responsive_finds_a_narrow_interval_between_two_misses():
    row, target = ROW | {"age": 60}, moc.Value(at_least=2, at_most=3)
    responsive = moc.Explainer(score, DATA).reasons(row, target).set_index("feature").responsive
    assert responsive.income == pytest.approx(2 / 200)


def test_a_one_hot_group_is_one_reason():
    data = pd.get_dummies(DATA, columns=["home"])
    explainer = moc.Explainer(
        lambda d: d.income + 200 * d.home_own - 250, data, one_hot={"home": list(data)[4:]}
    )
    row = data[data.home_rent & (data.income > 150)].iloc[[0]]
    reasons = explainer.reasons(row, PASSES)
    assert reasons.drop(columns="shortfall").to_numpy().tolist() == [
        ["home", "home_rent", "home_own", 0.5]
    ]
    assert 'Change home from "rent" to "own".' in explainer.advise(row, PASSES).to_text()


def test_a_derived_reason_responds_through_what_it_is_computed_from():
    derived = {"net": lambda d: d.income - d.debt}
    explainer = moc.Explainer(lambda d: d.net, DATA.assign(**derived), derived=derived)
    rules = moc.Constraints(only="income")
    reasons = explainer.reasons(ROW | {"net": -80}, PASSES, constraints=rules)
    assert reasons[["feature", "responsive"]].to_numpy().tolist() == [["net", 81 / 200]]


def test_the_peers_missing_values_and_codes_count_as_the_model_scores_them():
    data = DATA.assign(
        age=np.select([DATA.index % 3 == 0, DATA.index % 3 == 1], [-7, -9], DATA.age)
    )
    explainer = moc.Explainer(lambda d: 2.0 * (d.age == -7) - 1, data, sentinels=[-7, -9])
    reasons = explainer.reasons(ROW | {"age": -9}, PASSES)
    assert reasons.to_numpy().tolist() == [["age", None, None, 2, 0]]
    letter = explainer.advise(ROW | {"age": -9}, PASSES).to_text(levels={"age": {-9: "no record"}})
    assert "- We have age as no record." in letter


@pytest.mark.core
def test_the_model_sees_the_datas_dtypes_and_advice_has_the_same_reasons():
    data, spy = make_table(KINDS, 400), Spy(wiggly_score)
    scores = wiggly_score(data)
    explainer, target = moc.Explainer(spy, data), moc.Value(at_least=float(np.median(scores)))
    rows = data.iloc[np.argsort(scores)[:3]]
    for i, advice in enumerate(explainer.advise_many(rows, target)):
        reasons = explainer.reasons(rows.iloc[[i]], target)
        assert len(reasons) == 4
        pd.testing.assert_frame_equal(moc.Advice.from_json(advice.to_json()).reasons, reasons)
    for frame in spy.seen:
        pd.testing.assert_frame_equal(frame.iloc[:0], data.iloc[:0], check_index_type=False)


@pytest.mark.parametrize(
    ("data", "target"),
    [(DATA[:25], PASSES), (DATA, moc.Value(at_least=999)), (DATA[abs(score(DATA)) > 90], PASSES)],
)
def test_too_few_rows_near_the_cut_off_are_reported(data, target):
    explainer = moc.Explainer(score, data)
    with pytest.warns(UserWarning, match="Too few rows near the cut-off"):
        reasons = explainer.reasons(ROW, target)
    assert reasons.feature[0] in ("income", "debt")
    letter = explainer.advise(ROW, target).to_text()
    assert "less certain" in letter
    assert "average" not in letter


def test_no_reason_is_made_up():
    assert moc.Explainer(score, DATA).reasons(ROW | {"income": 200}, PASSES).empty
    both = moc.Explainer(lambda d: (d.income > 100) & (d.debt < 100), DATA)
    assert both.reasons(ROW, True).empty
    assert "No single detail stands out" in both.advise(ROW, True).to_text()


def test_advice_outlives_reasons_that_cannot_be_had():
    def strict(d):
        assert (d.debt <= 2 * d.income + 40).all(), "too much debt"
        return score(d)

    def is_possible(d):
        return d.debt <= 2 * d.income + 40

    explainer, rules = (
        moc.Explainer(strict, DATA[is_possible]),
        moc.Constraints(require=is_possible),
    )
    with pytest.raises(AssertionError):
        explainer.reasons(ROW, PASSES)
    for budget, cause in ((4000, "too much debt"), (30, "Raise max_evaluations")):
        advice = explainer.advise(
            ROW, PASSES, constraints=rules, search=moc.Search(max_evaluations=budget)
        )
        assert advice.status != "failed"
        with pytest.warns(UserWarning, match=cause):
            assert advice.reasons.empty
        assert "We cannot give the reasons here" in advice.to_text()
        assert cause in " ".join(repr(advice).split())


@pytest.mark.core
def test_what_if_gives_each_change_as_it_was_asked():
    changes = [{"income": 999}, {"shoe": 38.123456789, "home": "own"}, {}, {"income": 999}]
    explainer = moc.Explainer(Lender(), DATA, steps={"income": 50})
    tried = explainer.what_if(ROW, changes, "yes")
    expected = pd.DataFrame([ROW | change for change in changes]).astype(DATA.dtypes)
    pd.testing.assert_frame_equal(tried.rows, expected)
    assert tried.probabilities.tolist() == pytest.approx(Lender().predict_proba(expected)[:, 1])
    assert tried.predictions.tolist() == ["yes", "no", "no", "yes"]
    assert tried.objectives.equals(explainer.evaluate(ROW, expected, "yes"))
    assert len(tried.valid) == 2
    assert (
        tried[2].to_text()
        == "With no change, the prediction is no (8% for yes), which misses the target."
    )
    assert len(explainer.what_if(ROW, [], "yes")) == 0


def test_what_if_lets_consequences_follow():
    causal = moc.Causal({"debt": "income"}, {"debt": lambda d: d.income / 2})
    derived = {"net": lambda d: d.income - d.debt}
    explainer = moc.Explainer(
        lambda d: d.net, DATA.assign(**derived), causal=causal, derived=derived
    )
    row = ROW | {"net": -80}
    tried = explainer.what_if(row, [{"income": 100}, {"income": 100, "debt": 90}], PASSES)
    assert tried.rows[["debt", "net"]].to_numpy().tolist() == [[150, -50], [90, 10]]
    assert tried[0].changes().kind.tolist() == ["action", "consequence", "consequence"]
    with pytest.raises(ValueError, match="'net' is derived"):
        explainer.what_if(row, {"net": 0}, PASSES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"incom": 1}, "Did you mean 'income'"),
        ({"home": "owner"}, "Did you mean 'own'"),
        ({"income": 1.5}, "cannot hold 1.5"),
        ({"income": "more"}, "must be a number"),
        ({"shoe": np.inf}, "finite"),
        ({"shoe": None}, "cannot be made missing"),
        ({"income": [1, 2]}, "pass a list of dicts"),
        ("income", "must be a dict"),
    ],
)
def test_a_mistake_in_what_if_is_named(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        moc.Explainer(score, DATA).what_if(ROW, changes, PASSES)
