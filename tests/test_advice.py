"""Plans: round, of little effort, sturdy, and true to the range that they give."""

import itertools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import percentileofscore
from sklearn.linear_model import LinearRegression

import moc
from tests import truth
from tests.tables import Spy, problems, wiggly_score

_rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "income": _rng.integers(0, 201, 1500),
        "debt": _rng.integers(0, 201, 1500),
        "savings": _rng.lognormal(7, 1.5, 1500),
        "home": _rng.choice(["rent", "own", "parents"], 1500),
    }
)
ROW = {"income": 40, "debt": 120, "savings": 400.0, "home": "rent"}
PASSES = moc.Value(at_least=0.5)


def advise(model, target=PASSES, data=DATA, row=ROW, rules=None, **options):
    constraints = moc.Constraints(**rules or {})
    return moc.Explainer(model, data).advise(row, target, constraints=constraints, **options)


def net(d):
    return d.income - d.debt


def moves(advice):
    return dict(zip(*advice[:1].changes()[["feature", "after"]].T.to_numpy(), strict=True))


class Lender:
    classes_ = ("no", "yes")

    def predict_proba(self, d):
        yes = expit(net(d).to_numpy() / 30 + 1.5 * (d.home == "own").to_numpy())
        return np.column_stack([1 - yes, yes])


@pytest.mark.core
@settings(max_examples=60)
@given(
    problems(sizes=(6, 25, 120)), st.sampled_from([1, 9, 60, 300, 1200]), st.sampled_from([0, 1])
)
def test_the_promises_hold(problem, budget, caution):
    data, row, target, rules = problem
    spy, (x,) = Spy(wiggly_score), truth.records(row)
    explainer, search = moc.Explainer(spy, data), moc.Search(max_evaluations=budget)
    options = {"constraints": moc.Constraints(**rules), "search": search, "caution": caution}
    first = explainer.advise(row, target, **options)
    for frame in spy.seen:
        pd.testing.assert_frame_equal(frame.iloc[:0], data.iloc[:0], check_index_type=False)
    spy.seen.clear()
    advice = explainer.advise(row, target, **options)
    assert spy.n_rows <= advice.front.history.evaluations.iloc[-1] <= budget
    assert advice.to_json() == first.to_json() == moc.Advice.from_json(first.to_json()).to_json()

    assert (len(advice) > 0) == (advice.status in ("found", "already_met"))
    assert (wiggly_score(advice.rows) >= target.at_least).all()
    assert advice.effort.is_monotonic_increasing
    assert advice.conflicts().empty
    assert advice.to_text()
    front = advice.front
    meets = wiggly_score(front.rows) >= target.at_least
    assert meets.tolist() == (front.objectives.target_gap == 0).tolist()
    for plan in truth.records(pd.concat([advice.rows, front.rows])):
        assert truth.breaches(plan, x, data, rules) == []
        filled = {name for name in truth.changed(plan, x) if pd.isna(x[name])}
        assert filled <= {*rules.get("ranges", ()), *rules.get("levels", ())}
    for change in advice.changes().dropna(subset="up_to").itertuples():
        far = advice.rows.iloc[[change.counterfactual]].assign(**{change.feature: change.up_to})
        far = far.astype(data.dtypes.to_dict())
        assert wiggly_score(far)[0] >= target.at_least
        assert truth.breaches(truth.records(far)[0], x, data, rules) == []


@pytest.mark.core
def test_effort_is_the_shift_in_percentiles():
    advice = advise(Lender(), "yes")
    assert len(advice) == 3
    expected = np.zeros(3)
    for change in advice.changes().itertuples():
        shift = 30
        if change.feature != "home":
            ends = [change.before, change.after]
            shift = np.ptp(percentileofscore(DATA[change.feature], ends, "mean"))
        expected[change.counterfactual] += shift / 100
    assert advice.effort.tolist() == pytest.approx(expected, abs=0.005)


def test_a_skewed_column_is_not_free():
    def model(d):
        return 1.0 * ((d.savings >= 4000) | (d.income >= 70))

    closest = moc.Explainer(model, DATA).explain(ROW, PASSES).select(1)
    assert closest.changes().feature.tolist() == ["savings"]
    assert list(moves(advise(model))) == ["income"]


def test_a_column_that_is_mostly_zero_can_carry_a_sturdy_plan():
    data = DATA.assign(savings=DATA.savings.where(DATA.index % 15 == 0, 0))
    least = data.savings[data.savings > 0].quantile(0.3)
    advice = advise(lambda d: 1.0 * (d.savings >= least), data=data, row=ROW | {"savings": 0})
    assert advice.sturdy.tolist() == [True]


def test_without_caution_the_plan_is_nearly_the_least_effort():
    grid = pd.DataFrame(itertools.product(range(40, 201), range(121)), columns=["income", "debt"])
    valid = grid[2 * grid.income - grid.debt >= 60]
    least = sum(
        abs(np.subtract(*(percentileofscore(DATA[n], v, "mean") for v in (valid[n], ROW[n]))))
        for n in grid
    ).min()
    advice = advise(lambda d: 2 * d.income - d.debt, moc.Value(at_least=60), caution=0)
    assert least / 100 <= advice.effort[0] <= least / 100 + 0.04  # one round move


def test_more_caution_asks_for_more_chance():
    each = [advise(Lender(), "yes", DATA[:150], caution=caution) for caution in (0, 1, 2)]
    assert all(advice.sturdy.all() for advice in each)
    assert 0.5 < each[0].probabilities[0] < each[1].probabilities[0] < each[2].probabilities[0]
    assert each[0].chance[0] < 0.85 <= each[1].chance.min() < 0.98 <= each[2].chance.min()


def test_without_a_chance_caution_asks_for_a_margin():
    each = [advise(Lender(), "yes", DATA[:49], caution=caution) for caution in (0, 1, 2)]
    assert all(advice.sturdy.all() and advice.chance.isna().all() for advice in each)
    shares = [advice.probabilities[0] for advice in each]
    assert 0.5 < shares[0] < expit(1.39) <= shares[1] < expit(2.5) <= shares[2]


@pytest.mark.parametrize("caution", [0, 1])
@pytest.mark.parametrize("hole", [(80, 120), (80, 81), (92, 92)])
def test_a_plan_lies_beyond_a_hole_that_overshooting_would_fall_into(hole, caution):
    def model(d):
        return 1.0 * ((d.income >= 75) & ~d.income.between(*hole))

    advice = advise(model, caution=caution)
    assert advice.sturdy.tolist() == [True]
    assert moves(advice)["income"] > hole[1]
    assert advice.changes().up_to.tolist() == [200]
    assert "to at least" in advice.to_text()


def test_a_spike_is_offered_only_with_a_warning_and_its_true_range():
    advice = advise(lambda d: 1.0 * d.income.between(75, 79), rules={"only": "income"})
    assert (advice.status, advice.sturdy.tolist()) == ("found", [False])
    ((after, up_to),) = advice.changes()[["after", "up_to"]].to_numpy()
    assert 75 <= after < up_to == 79
    assert f"Raise income to between {after} and 79 (now 40)." in advice.to_text()
    assert "allowed room to spare" not in advice.to_text()


def test_a_range_ends_where_the_numbers_fail_together():
    def model(d):
        return 1.0 * ((d.income >= 60) & (d.debt <= 100) & (net(d) <= 90))

    advice = advise(model)
    (debt, least_debt), (income, most_income) = (
        advice[0].changes().sort_values("feature")[["after", "up_to"]].to_numpy()
    )
    assert advice.sturdy[0]
    assert most_income >= income + (income - 40) / 2
    assert least_debt <= debt - (120 - debt) / 2
    assert most_income - least_debt <= 90
    assert " to at " not in advice.to_text()


@pytest.mark.parametrize("tolerance", [30, 3])
def test_for_an_interval_the_plan_lands_inside_and_gives_a_range(tolerance):
    advice = advise(net, moc.Value.near(0, tolerance), rules={"only": "income"})
    ((after, up_to),) = advice.changes()[["after", "up_to"]].to_numpy()
    assert advice.sturdy[0] == (tolerance == 30)  # Retraining moves the score by more than 3.
    assert 120 - tolerance < after <= up_to <= 120 + tolerance
    assert f"between {after} and {up_to}" in advice.to_text()


@pytest.mark.parametrize(
    ("model", "target", "is_met"),
    [
        (Lender(), moc.Probability("yes", at_least=0.9), lambda d: net(d) > 65),
        (Lender(), moc.Probability("no", at_most=0.1), lambda d: net(d) > 65),
        (lambda d: -net(d), moc.Value(at_most=-20), lambda d: net(d) > 20),
        (lambda d: np.where(net(d) > 0, "yes", "no"), "yes", lambda d: net(d) > 0),
        ([net, lambda d: d.income - 100], moc.Value(at_least=0), lambda d: d.income > 100),
    ],
)
def test_every_kind_of_target_gets_sturdy_plans(model, target, is_met):
    advice = advise(model, target, rules={"fixed": "home"})
    assert advice.sturdy[0]
    assert is_met(advice.rows).all()


def test_the_margin_is_measured_from_a_models_own_threshold():
    class Strict(Lender):
        def predict(self, d):
            return np.where(self.predict_proba(d)[:, 1] > 0.8, "yes", "no")

    assert advise(Strict(), "yes").probabilities.min() > 0.82
    assert advise(Strict(), "yes", DATA[:49]).probabilities.min() > 0.88


def test_a_model_that_is_no_sum_of_effects_gets_sturdy_plans_too():
    advice = advise(lambda d: 1.0 * ((d.income > 100) == (d.debt > 100)))
    assert advice.sturdy.tolist() == [True, True]
    assert set(advice.changes().feature) == {"income", "debt"}


def test_no_change_is_there_only_to_please_the_refits():
    def model(d):  # A refit takes savings for a sign of income.
        return np.maximum(d.income - 100, 60 - d.debt) + np.sin(d.debt)

    data = DATA.assign(savings=DATA.income**2 + DATA.savings / 10)
    advice = advise(model, data=data, effort={"savings": 0.1})
    assert advice.sturdy.all()
    assert "savings" not in set(advice.changes().feature)


def test_consequences_follow_and_have_no_range():
    data = DATA.assign(savings=DATA.income * 10.0 + DATA.debt)
    causal = moc.Causal({"savings": "income"}, {"savings": lambda d: 10 * d.income})
    spy = Spy(lambda d: d.savings)
    advice = moc.Explainer(spy, data, causal=causal).advise(
        ROW, moc.Value(at_least=1000), constraints=moc.Constraints(only="income")
    )
    assert advice.sturdy[0]
    assert advice.changes().kind.tolist() == ["action", "consequence"]
    assert advice.changes().up_to.isna().tolist() == [False, True]
    assert "That would also take savings from 400 to " in advice.to_text()
    # The data, its variations, the row itself and the reasons come first, and follow no equation.
    assert all((frame.savings == 10 * frame.income).all() for frame in spy.seen[4:])


@pytest.mark.parametrize(
    ("column", "steps", "is_round"),
    [
        (_rng.uniform(0, 1, 500), None, lambda v: v == round(v, 2)),
        (_rng.uniform(-9e6, -1e6, 500), None, lambda v: v % 1e5 == 0),
        (_rng.integers(1000, 5000, 500), {"a": 25}, lambda v: v % 50 == 0),
        (_rng.integers(1000, 5000, 500), {"a": 7}, lambda v: v % 70 == 0),
        (_rng.choice([6, 12, 18, 24, 36, 48], 500), None, lambda v: v in (24, 36, 48)),
        (_rng.integers(2001, 2020, 500), None, lambda v: 2010 < v < 2019),
        (_rng.uniform(0, 1, 500).astype("float32"), None, lambda v: len(str(np.float32(v))) <= 4),
    ],
)
def test_values_are_round(column, steps, is_round):
    data = pd.DataFrame({"a": column})
    explainer = moc.Explainer(lambda d: d.a, data, steps=steps)
    advice = explainer.advise(data.min(), moc.Value(at_least=float(data.a.quantile(0.6))))
    assert advice.sturdy[0]
    assert is_round(advice.rows.a[0])


@pytest.mark.parametrize(
    ("effort", "first"),
    [
        ({"income": 9, "home": 9}, "debt"),
        ({"debt": {"down": 9}, "income": {"down": 90}, "home": {"own": 9}}, "income"),
        ({"income": 9, "debt": 9, "home": {"parents": 90}}, "home"),
    ],
)
def test_each_person_has_their_own_effort(effort, first):
    def model(d):
        return 1.0 * ((d.income > 80) | (d.debt < 80) | (d.home != "rent") & (d.home != "parents"))

    advice = advise(model, effort=effort)
    assert list(moves(advice)) == [first]
    hard = advise(model, effort=dict.fromkeys(DATA, 3))
    assert hard.effort.tolist() == pytest.approx(3 * advise(model).effort)


def test_plans_do_not_contradict_each_other():
    def model(d):
        return 1.0 * ((abs(d.debt - 120) > 30) | (d.income > 150))

    assert len(moc.Explainer(model, DATA).explain(ROW, PASSES).conflicts())
    assert sorted(advise(model, k=5).changes().feature) == ["debt", "income"]


@pytest.mark.parametrize(
    ("rules", "named", "in_the_letter"),
    [
        ({"fixed": ["income", "home"]}, "income is fixed", "income could change"),
        ({"only": ["debt", "home"]}, "income may not change", "income could change"),
        (
            {"max_shift": {"income": "30%", "savings": 5}},
            "income moves by at most 30%",
            "limit: a change of at most 30% in income",
        ),
        (
            {"ranges": {"income": (0, 90)}, "decrease": "debt"},
            "income is at most 90",
            "limit: income no higher than 90",
        ),
        ({"increase": ["debt", "income"]}, "debt may only increase", "limit: no fall in debt"),
        (
            {"levels": {"debt": [120, 130]}, "fixed": "savings"},
            "debt is one of 120, 130",
            "limit: debt limited to 120, 130",
        ),
        (
            {"max_changes": 1, "fixed": "home"},
            "at most 1 change",
            "limit: no more than 1 change at once",
        ),
        (
            {"require": {"a": lambda d: d.income > 0, "b": lambda d: d.debt > 99}},
            "b holds",
            "limit: b",
        ),
    ],
)
def test_without_a_plan_the_constraint_that_binds_is_named(rules, named, in_the_letter):
    advice = advise(lambda d: np.minimum(d.income - 100, 80 - d.debt), rules=rules)
    assert advice.status in ("none_found", "none_exists")
    assert advice.rows.empty
    assert f"without this constraint: {named}." in repr(advice)
    (way_out,) = [
        line
        for line in advice.to_text().splitlines()
        if f"{in_the_letter}." in line and line.startswith("- ")
    ]
    goals = {
        name: int(goal) for name, goal in re.findall(r"(?:raise|lower) (\w+) to (\d+)", way_out)
    }
    assert goals["income"] > 100
    assert goals["debt"] < 80
    assert moc.Advice.from_json(advice.to_json()).to_text() == advice.to_text()


def test_a_target_out_of_reach_is_not_blamed_on_a_constraint():
    text = advise(net, moc.Value(at_least=500), rules={"fixed": "debt"}).to_text()
    assert "Nor did we find a plan when we allowed more." in text


def test_none_exists_rests_on_every_allowed_value():
    assert advise(net, moc.Value(at_least=500), rules={"only": "income"}).status == "none_exists"
    wide = DATA.assign(income=DATA.income * 700)
    advice = advise(net, moc.Value(at_least=500_000), wide, rules={"only": "income"})
    assert advice.status == "none_found"


@pytest.mark.parametrize(
    ("target", "rules", "expected"),
    [
        (moc.Value(at_least=12_340), {"max_shift": {"income": "10%"}}, 12_340),
        (moc.Value(at_least=12_310, at_most=12_390), {}, 12_310),
        (moc.Value(at_least=12_350), {"ranges": {"income": (12_310, 12_390)}}, 12_350),
        (moc.Value(at_least=12_300, at_most=12_300), {}, 12_300),
    ],
)
def test_a_narrow_way_through_is_offered_though_it_is_not_sturdy(target, rules, expected):
    data = pd.DataFrame({"income": range(1000, 20_000, 7)})
    advice = advise(lambda d: d.income, target, data, {"income": 11_234}, rules)
    assert advice.rows.income.tolist() == [expected]
    assert advice.sturdy.tolist() == [False]


@pytest.mark.parametrize("seed", range(6))
def test_a_range_holds_no_point_that_was_seen_to_fail(seed):
    def model(d):
        hole = (d.income >= 170) & d.debt.between(20, 34)
        return 1.0 * ((d.income >= 80) & (d.debt <= 70) & ~hole)

    spy, data = Spy(model), DATA[["income", "debt"]]
    explainer = moc.Explainer(spy, data)
    ranges = explainer.advise(ROW, PASSES, k=1, random_state=seed).changes()
    checked = pd.concat(spy.seen)
    for change in ranges.itertuples():
        checked = checked[checked[change.feature].between(*sorted([change.after, change.up_to]))]
    assert len(checked) > 10
    assert model(checked).all()


def test_a_row_that_meets_the_target_needs_no_plan():
    advice = advise(net, moc.Value(at_least=-80))
    assert (advice.status, advice.effort.tolist()) == ("already_met", [0])
    assert advice.to_text(next_step="") == "The result: -80. Nothing has to change."


def test_the_cache_changes_no_answer_and_notices_a_refit():
    numbers, row = DATA[["income", "debt"]], {"income": 40, "debt": 120}
    model = LinearRegression().fit(numbers, net(numbers))
    used = moc.Explainer(model, numbers)
    used.advise(numbers.iloc[0], moc.Value(at_least=150), caution=2)
    for _ in range(2):
        fresh = moc.Explainer(model, numbers).advise(row, PASSES)
        assert used.advise(row, PASSES).to_json() == fresh.to_json()
        model.fit(numbers, 3 * numbers.debt - 450)


def test_rows_of_the_data_that_the_model_refuses_do_not_matter():
    def model(d):
        assert DATA.savings[7] not in set(d.savings)
        return net(d)

    assert advise(model, rules={"fixed": "savings"}).sturdy.all()


def test_parts_and_copies_keep_the_ranges():
    advice = advise(Lender(), "yes")
    last = advice.changes().query("counterfactual == 2").drop(columns="counterfactual")
    for whole in (
        advice,
        pickle.loads(pickle.dumps(advice)),
        moc.Advice.from_json(advice.to_json()),
    ):
        assert whole[2].changes().up_to.tolist() == last.up_to.tolist()
        assert whole[whole.sturdy].to_text() == advice.to_text()
    assert moc.ParetoSet.from_json(advice.front.to_json()).rows.equals(advice.front.rows)
    with pytest.raises(ValueError, match="not a stored moc\\.Advice"):
        moc.Advice.from_json(advice.front.to_json())


def test_plans_outlast_the_closest_counterfactuals(loans):
    model, data, rejected = loans
    refits = moc.refit(model, data, moc.datasets.load_credit()[1][: len(data)], n=12)
    explainer, rules = moc.Explainer(model, data), moc.Constraints(max_changes=3)
    plans = explainer.advise_many(rejected[:10], "good", constraints=rules)
    fronts = explainer.explain_many(rejected[:10], "good", constraints=rules)
    assert np.mean([advice.holds_under(refits)[0] for advice in plans]) >= 0.9
    assert np.mean([front.holds_under(refits)[0] for front in fronts]) <= 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effort": {"incom": 2}}, "effort: unknown feature 'incom'. Did you mean 'income'"),
        ({"effort": {"income": -1}}, r"effort\['income'\] must be a finite number"),
        ({"effort": {"income": {"upward": 2}}}, "no use for 'upward'.*'down', 'up'"),
        ({"effort": {"home": {"up": 2}}}, "no use for 'up'. Its levels have no order"),
        ({"effort": {"home": {"owner": 2}}}, "Did you mean 'own'"),
        ({"effort": 2}, "effort must be a dict"),
        ({"effort": moc.PerRow([None])}, "is for explain_many and advise_many"),
        ({"rules": {"max_shift": {"home": "30%"}}}, "'home' has levels, and a percentage"),
        ({"rules": {"max_shift": {"income": "a third"}}}, 'a percentage such as "30%"'),
        ({"caution": -1}, "caution must be"),
        ({"k": 0}, "k must be"),
    ],
)
def test_a_mistake_is_named_before_the_model_is_asked(options, message):
    spy = Spy(net)
    with pytest.raises((ValueError, TypeError), match=message):
        advise(spy, **options)
    assert not spy.seen


def test_a_derived_column_has_no_effort_of_its_own():
    explainer = moc.Explainer(net, DATA.assign(net=net), derived={"net": net})
    with pytest.raises(ValueError, match=r"effort\['net'\]: it is derived"):
        explainer.advise(ROW | {"net": -80}, PASSES, effort={"net": 3})
