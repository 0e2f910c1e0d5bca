"""Nothing that cannot exist: codes for "no record", pairs that no one has, and made-up values."""

import numpy as np
import pandas as pd
import pytest

import moc
from tests.tables import Spy

_rng = np.random.default_rng(0)
N = 2000
BUREAU = pd.DataFrame(
    {
        "months": np.where(_rng.random(N) < 0.2, _rng.choice([-9, -8], N), _rng.integers(1, 80, N)),
        "trades": _rng.integers(0, 40, N),
    }
)


@pytest.mark.parametrize("sentinels", [[-9, -8], {"months": (-8, -9)}])
def test_sentinels_lie_outside_the_range_and_are_never_proposed(sentinels):
    explainer = moc.Explainer(lambda d: d.trades - d.months, BUREAU, sentinels=sentinels)
    assert explainer.features["min"].tolist() == [1, 0]
    assert explainer.features.note[0] == "counted as missing: -8, -9"
    for ask in (explainer.explain, explainer.advise):
        found = ask({"months": 30, "trades": 3}, moc.Value(at_least=20))
        assert found.status == "found"
        assert found.rows.months.min() >= 1


def test_a_sentinel_in_the_row_is_kept_or_filled():
    explainer = moc.Explainer(lambda d: d.trades + d.months, BUREAU, sentinels=[-9, -8])
    row, target = {"months": -8, "trades": 3}, moc.Value(at_least=15)
    front = explainer.explain(row, target)
    assert "instead of missing" in front.to_text()
    assert explainer.evaluate(row, {"months": 1, "trades": 3}, target).distance.item() == 0.5
    assert moc.ParetoSet.from_json(front.to_json()).rows.equals(front.rows)
    assert set(explainer.advise(row, target).rows.months) == {-8}


@pytest.mark.parametrize("dtype", ["int64", "float32", "Int64"])
def test_a_sentinel_inside_the_range_is_stepped_over(dtype):
    spy = Spy(lambda d: d.a.astype(float))
    explainer = moc.Explainer(spy, pd.DataFrame({"a": range(-50, 50)}, dtype=dtype), sentinels=[0])
    target = moc.Value(at_least=0)
    assert explainer.explain({"a": -20}, target).select(1).rows.a.item() == 1
    problem = explainer.problem({"a": -20}, target)
    assert problem.decode([[0.2, 1], [-0.2, 1]]).a.tolist() == [1, -1]
    assert "a never 0" in explainer.explain({"a": -20}, moc.Value.near(0, 0)).to_text()
    assert not any((frame.a == 0).any() for frame in spy.seen)


def test_a_sentinel_is_no_level():
    data = pd.DataFrame({"code": [1, 2, -9, 2], "job": ["a", "?", "b", "a"]})
    explainer = moc.Explainer(len, data, categorical="code", sentinels={"code": -9, "job": "?"})
    assert explainer.features.levels.tolist() == [(1, 2), ("a", "b")]


@pytest.mark.parametrize(
    ("sentinels", "message"),
    [
        ({"month": [-9]}, "sentinels: unknown column 'month'"),
        (["n/a"], "sentinels must list numbers"),
        ({"months": ["-9"]}, r"sentinels\['months'\] must list numbers"),
    ],
)
def test_wrong_sentinels_are_named(sentinels, message):
    with pytest.raises(ValueError, match=message):
        moc.Explainer(len, BUREAU, sentinels=sentinels)


def test_a_level_and_its_code_move_together():
    years = _rng.choice(16, N, p=np.r_[0.003, 0.003, np.full(14, 0.071)]) + 1
    data = pd.DataFrame({"school": [f"s{y}" for y in years], "years": years, "age": BUREAU.trades})
    explainer = moc.Explainer(lambda d: d.years + d.age / 20, data)
    for own in (1, 2, 6):
        advice = explainer.advise([f"s{own}", own, 10], moc.Value(at_least=11))
        assert advice.sturdy[0]
        rows = pd.concat([advice.rows, advice.front.rows])
        assert (rows.school == "s" + rows.years.astype(str)).all()


def test_a_level_that_needs_another_is_not_proposed_without_it():
    online = _rng.random(N) < 0.8
    data = pd.DataFrame(
        {
            "internet": np.where(online, _rng.choice(["dsl", "fibre"], N), "no"),
            "backup": np.where(online, _rng.choice(["yes", "no"], N), "no internet"),
            "months": _rng.integers(1, 72, N),
        }
    )
    explainer = moc.Explainer(lambda d: d.months + 60 * (d.backup == "no internet"), data)
    row, target = ["dsl", "no", 5], moc.Value(at_least=40)
    for found, is_possible in (explainer.explain, False), (explainer.advise, True):
        rows = found(row, target).select(3).rows
        assert ((rows.internet == "no") == (rows.backup == "no internet")).all() == is_possible


def test_a_level_with_one_value_rules_out_those_that_no_row_has_too():
    data = pd.DataFrame({"degree": ["none", "school", "college"] * 100, "years": [8, 11, 14] * 100})
    rules = moc.Constraints(ranges={"years": (12, 13)})
    explainer = moc.Explainer(lambda d: d.years, data)
    assert not len(explainer.advise(["school", 11], moc.Value(at_least=12), constraints=rules))


def test_a_refusal_that_rests_on_the_pairs_alone_says_so():
    data = pd.DataFrame({"home": ["rent", "own"] * 100, "mortgage": [None, "fixed"] * 100})
    explainer = moc.Explainer(lambda d: 1.0 * (d.home == "rent"), data)
    advice = explainer.advise(["own", "fixed"], moc.Value(at_least=1))
    assert "only combinations of details that occur in practice" in advice.to_text()
    assert advice.front.to_text().splitlines()[-2:] == [
        "Values allowed: no pair of levels that the data rules out.",
        "To allow others, ask explain, which tries any pair of levels.",
    ]


def test_a_pair_that_is_absent_by_chance_is_allowed():
    data = pd.DataFrame({"town": _rng.choice(list("abcdefgh"), 60), "job": _rng.choice(8, 60)})
    data = data[(data.town != "a") | (data.job != 3)]
    explainer = moc.Explainer(lambda d: 1.0 * (d.town == "a"), data, categorical="job")
    assert explainer.advise(["b", 3], moc.Value(at_least=1)).rows.to_numpy().tolist() == [["a", 3]]


GAPS = BUREAU.mask(BUREAU < 0)
BLANK = {"months": np.nan, "trades": 3}


def filled_sum(d):
    return d.months.fillna(0) + d.trades


@pytest.mark.parametrize("rules", [{"ranges": {"months": (1, 79)}}, {"levels": {"months": [70]}}])
def test_a_missing_value_is_filled_only_if_it_is_named(rules):
    explainer, target = moc.Explainer(filled_sum, GAPS), moc.Value(at_least=60)
    left = explainer.advise(BLANK, target, constraints=moc.Constraints(max_shift={"months": 5}))
    assert left.rows.empty
    assert "without this constraint: months stays missing" in repr(left)
    assert "There may be a plan if you can tell us months." in left.to_text()
    named = explainer.advise(BLANK, target, constraints=moc.Constraints(**rules))
    assert named.rows.months.notna().tolist()[0]


def test_audits_report_fills_apart():
    rows = pd.DataFrame([BLANK, {"months": 50, "trades": 3}])
    batch = moc.Explainer(filled_sum, GAPS).explain_many(rows, moc.Value(at_least=60))
    group = batch.by_group(["a", "a"]).iloc[0]
    assert (group.n_filled, group.distance_unfilled) == (1, pytest.approx(7 / 78 / 2))
    assert batch.feature_counts().set_index("feature").n_filled.to_dict() == {
        "months": 1,
        "trades": 0,
    }
