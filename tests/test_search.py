import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import moc
from tests import truth
from tests.tables import QUICK, SMALL_KINDS, Spy, problems, wiggly_score


@settings(max_examples=60)
@given(problems(SMALL_KINDS, most=4))
def test_a_small_space_gives_the_exact_front_with_its_ties(problem):
    data, row, target, rules = problem
    front = moc.Explainer(wiggly_score, data).explain(
        row, target, constraints=moc.Constraints(**rules)
    )

    (x,) = truth.records(row)
    if wiggly_score(row)[0] >= target.at_least and not truth.breaches(x, x, data, rules):
        assert front.status == "already_met"
        assert truth.as_set(front.rows) == truth.as_set(row)
        return
    rows = truth.every_row(data, row)
    rows = rows.loc[[not truth.breaches(c, x, data, rules) for c in truth.records(rows)]]
    gap = np.maximum(target.at_least - wiggly_score(rows), 0)
    expected = truth.non_dominated(np.column_stack([gap, truth.costs(data, row, rows)]))
    assert truth.as_set(front.rows) == truth.as_set(rows[expected])
    assert front.status == ("found" if (gap == 0).any() else "none_exists")


@pytest.fixture
def cube():
    return pd.DataFrame(np.random.default_rng(0).random((300, 8)), columns=list("abcdefgh"))


def test_the_closest_point_of_a_linear_model_is_the_closed_form(cube):
    weights = np.array([5, -4, 3, 2, 1, 0, 0, 0.5])
    row = pd.Series(0.5, cube.columns)
    front = moc.Explainer(lambda d: d.to_numpy() @ weights, cube).explain(
        row, moc.Value(at_least=row @ weights + 3.5)
    )
    from_a = cube.a.max() - 0.5  # the best feature is used up, and the next does the rest
    optimum = (from_a / np.ptp(cube.a) + (3.5 - 5 * from_a) / 4 / np.ptp(cube.b)) / 8
    assert optimum <= front.valid.objectives.distance.min() <= 1.002 * optimum
    assert front.valid.objectives.n_changes.min() == 2


def test_several_small_steps_beat_one_large_one(cube):
    def staircase(d):
        return 1.0 * (d.a > 0.52) + (d.b < 0.47) + (d.c > 0.51) + 3 * (d.d > 0.8)

    front = moc.Explainer(staircase, cube).explain(
        pd.Series(0.5, cube.columns), moc.Value(at_least=3)
    )
    assert front.valid.objectives.distance.min() < 1.05 * 0.06 / 8
    assert front.valid.objectives.n_changes.min() == 1


def test_a_narrow_interval_is_hit(cube):
    target = moc.Value.near(3, tolerance=0.002)
    front = moc.Explainer(lambda d: np.exp(d.a + d.b**2), cube).explain(cube.iloc[0] / 4, target)
    assert front.status == "found"


def test_a_target_that_no_single_change_moves_towards_is_found(cube):
    front = moc.Explainer(lambda d: 1.0 * ((d.a > 0.8) & (d.b > 0.8) & (d.c < 0.2)), cube).explain(
        pd.Series(0.5, cube.columns), moc.Value(at_least=1)
    )
    assert front.valid.objectives.n_changes.min() == 3
    assert front.valid.objectives.distance.min() < 1.1 * 0.9 / 8


def test_the_search_stops_when_the_front_stops_improving(cube):
    spy = Spy(lambda d: d.a + d.b)
    moc.Explainer(spy, cube[["a", "b"]]).explain(
        {"a": 0.2, "b": 0.2}, moc.Value(at_least=1), search=moc.Search(max_evaluations=200_000)
    )
    assert spy.n_rows < 20_000


@pytest.mark.parametrize("n_features", [1, 8], ids=["enumerated", "evolved"])
def test_the_time_limit_is_honoured(cube, monkeypatch, n_features):
    spy = Spy(lambda d: d.a)
    monkeypatch.setattr(
        "moc.search.budget.time.monotonic", lambda: len(spy.seen)
    )  # a second a call
    data = cube.iloc[:, :n_features].round(3)
    front = moc.Explainer(spy, data).explain(
        data.iloc[0], moc.Value(at_least=2), search=moc.Search(time_limit=5, population=50)
    )
    assert len(spy.seen) <= 5
    assert front.status == "none_found"


def test_a_rule_that_rejects_everything_ends_with_a_status(cube):
    rules = moc.Constraints(require=lambda d: d.a > 5)
    front = moc.Explainer(lambda d: d.a, cube).explain(
        cube.iloc[0], moc.Value(at_least=2), constraints=rules
    )
    assert (front.status, len(front)) == ("none_found", 0)


def test_a_rule_holds_in_every_row_even_if_the_original_breaks_it(cube):
    spy = Spy(lambda d: d.a + d.c)
    rules = moc.Constraints(require=lambda d: d.a <= d.b - 0.2)
    front = moc.Explainer(spy, cube).explain(
        pd.Series(0.5, cube.columns), moc.Value(at_least=1.6), constraints=rules
    )
    scored = pd.concat(spy.seen[1:])
    assert (scored.a <= scored.b - 0.2).all()
    assert front.status == "found"


def test_features_that_go_together_move_together():
    rng = np.random.default_rng(0)
    years = rng.integers(0, 12, 500)
    data = pd.DataFrame(
        {"school": [f"s{y}" for y in years], "years": years, "pay": rng.random(500)}
    )
    front = moc.Explainer(lambda d: d.years + d.pay, data).explain(
        {"school": "s2", "years": 2, "pay": 0.9},
        moc.Value(at_least=6.5),
        constraints=moc.Constraints(together=("school", "years")),
    )
    assert front.valid.rows.iloc[0].tolist() == ["s6", 6, 0.9]


def test_a_near_pocket_that_no_curve_shows_beats_a_change_of_category():
    data = pd.DataFrame({"a": [0, 1000], "b": [0, 1000], "kind": ["x", "y"]})

    def model(d):
        return (d.kind == "y") | (d.a.between(600, 800) & d.b.between(200, 400))

    explainer, row = moc.Explainer(model, data), {"a": 500, "b": 500, "kind": "x"}
    closest = explainer.explain(row, True).valid.rows.iloc[0]
    assert closest.tolist() == [pytest.approx(600, abs=10), pytest.approx(400, abs=10), "x"]


def closest(data, row, model, target, **rules):
    front = moc.Explainer(model, data).explain(row, target, constraints=moc.Constraints(**rules))
    assert front.select(1).rows.equals(front.valid[:1].rows)
    return front.select(1).rows.iloc[0].tolist()


@pytest.mark.parametrize("model", [lambda d: d.a, lambda d: 50 * (d.a >= 50)], ids=["line", "step"])
@pytest.mark.parametrize("far", [1000, 10**6], ids=["enumerated", "evolved"])
@pytest.mark.parametrize("values", [range(11), [5, 5]], ids=["beyond the range", "constant"])
def test_where_every_move_costs_the_same_the_smallest_wins(model, far, values):
    data = pd.DataFrame({"a": values})
    assert closest(data, [5], model, moc.Value(at_least=50), ranges={"a": (0, far)}) == [50]
    assert closest(
        data, [5], lambda d: model(-d), moc.Value(at_least=50), ranges={"a": (-far, 9)}
    ) == [-50]


def test_a_feature_that_costs_nothing_still_moves_no_further_than_it_must():
    data = pd.DataFrame({"a": [0, 1000], "b": [0, 1000]})
    front = moc.Explainer(lambda d: d.a, data, weights={"a": 0}).explain(
        [900, 0], moc.Value(at_most=300)
    )
    assert front.select(1).rows.iloc[0].tolist() == [300, 0]


@pytest.mark.parametrize("scale", [1, 1000], ids=["enumerated", "evolved"])
@pytest.mark.parametrize(
    ("wanted", "fill"), [({"at_least": 90}, 90), ({"at_most": 10}, 10), ({"at_least": 1}, 50)]
)
def test_of_equally_distant_fills_the_least_extreme_wins(scale, wanted, fill):
    data = pd.DataFrame({"a": [0, 50, 100, np.nan]}) * scale
    target = moc.Value(**{side: bound * scale for side, bound in wanted.items()})
    blank = -1 if "at_least" in wanted else 999 * scale
    front = moc.Explainer(lambda d: d.a.fillna(blank), data).explain([np.nan], target)
    assert front.select(1).rows.a[0] == pytest.approx(fill * scale, abs=0.01 * (scale - 1))


@pytest.mark.parametrize("dtype", ["float16", "float32", "Float32", "float64"])
@pytest.mark.parametrize("step", [0.1, 0])
@pytest.mark.parametrize(
    ("own", "only", "rules"),
    [
        (0.1, 0.3, {"ranges": {"a": (0.1, 0.3)}}),
        (0.9, 0.7, {"ranges": {"a": (0.7, 0.9)}}),
        (0.9, 0.3, {"ranges": {"a": (0.3, 0.3)}}),
        (0.2, 0.3, {"max_shift": {"a": 0.1}}),
        (0.8, 0.7, {"max_shift": {"a": 0.1}}),
        (0.7, 0.8, {"max_shift": {"a": 0.1}}),
    ],
)
def test_a_bound_means_the_decimal_that_was_typed(dtype, step, own, only, rules):
    data = pd.DataFrame({"a": [0, 0.5, 1]}, dtype=dtype)
    target = moc.Value(at_least=only) if only > own else moc.Value(at_most=only)
    front = moc.Explainer(lambda d: d.a.to_numpy(dtype.lower()), data, steps={"a": step}).explain(
        [own], target, constraints=moc.Constraints(**rules), search=QUICK
    )
    assert [str(value) for value in front.valid.rows.a.to_numpy(dtype.lower())] == [str(only)]


def test_an_ordered_column_that_no_row_has_filled_can_be_filled():
    data = pd.DataFrame({"a": [0, 9], "grade": [None, None]})
    explainer = moc.Explainer(lambda d: d.grade.notna(), data, ordinal={"grade": list("pqr")})
    front = explainer.explain(
        [0, None], True, constraints=moc.Constraints(levels={"grade": ["q", "r"]})
    )
    assert front.select(1).rows.grade[0] == "q"


def test_a_rule_that_rejects_nearly_everything_gets_the_budget_and_is_named():
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 1000, (99, 3)), columns=[*"abc"])
    explainer, search = moc.Explainer(lambda d: d.c, data), moc.Search(max_evaluations=20_000)

    def explain(rule):
        rules = moc.Constraints(require={"the odd rule": rule})
        return explainer.explain(
            [0, 0, 0], moc.Value(at_least=500), constraints=rules, search=search
        )

    assert explain(lambda d: (d.a * 31 + d.b * 17 + d.c * 7) % 19_997 == 12_345).status == "found"
    stored = moc.ParetoSet.from_json(explain(lambda d: d.a + d.b + d.c < 0).to_json())
    assert "rejected unscored by: the odd rule holds" in stored.to_text()
    assert "max_evaluations" not in stored.to_text()
