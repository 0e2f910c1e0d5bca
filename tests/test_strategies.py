import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import moc
from tests import truth
from tests.tables import SMALL_KINDS, problems, wiggly_score


def strategy_of(row, x, data):
    def direction(name):
        column = data[name]
        if pd.isna(x[name]):
            return 0
        if column.dtype == "category" and column.dtype.ordered:
            levels = list(column.dtype.categories)
            return np.sign(levels.index(row[name]) - levels.index(x[name]))
        return np.sign(row[name] - x[name]) if column.dtype.kind in "iuf" else 0

    return frozenset((name, direction(name)) for name in truth.changed(row, x))


def is_minimal(row, x, data, meets, rules):
    undone = [row | {name: x[name]} for name in truth.changed(row, x)]
    allowed = [r for r in undone if not truth.breaches(r, x, data, rules)]
    return not allowed or not meets(pd.DataFrame(allowed).astype(data.dtypes)).any()


@settings(max_examples=40)
@given(problems(SMALL_KINDS, most=3))
def test_a_small_space_gives_every_strategy_at_its_closest(problem):
    data, row, target, rules = problem
    rules = {name: rule for name, rule in rules.items() if name != "together"}
    front = moc.Explainer(wiggly_score, data).explain(
        row, target, constraints=moc.Constraints(**rules)
    )
    if front.status == "already_met":
        return

    def meets(frame):
        return wiggly_score(frame) >= target.at_least

    (x,), rows = truth.records(row), truth.every_row(data, row)
    rows = rows[meets(rows)]
    expected = {}
    for candidate, distance in zip(
        truth.records(rows), truth.costs(data, row, rows)[:, 0], strict=True
    ):
        if not truth.breaches(candidate, x, data, rules) and is_minimal(
            candidate, x, data, meets, rules
        ):
            strategy = strategy_of(candidate, x, data)
            expected[strategy] = min(distance, expected.get(strategy, 1))
    found = front.strategies()
    strategies = [strategy_of(candidate, x, data) for candidate in truth.records(found.rows)]
    assert len(strategies) == len(expected)
    assert dict(zip(strategies, found.objectives.distance, strict=True)) == pytest.approx(expected)


def test_searched_strategies_are_valid_minimal_distinct_and_sorted(loans, loan_front):
    model, data, _ = loans
    strategies, (x,) = loan_front.strategies(), truth.records(loan_front.original)
    rows = truth.records(strategies.rows)
    assert len(rows) >= 5
    assert (model.predict(strategies.rows) == "good").all()
    assert all(is_minimal(r, x, data, lambda f: model.predict(f) == "good", {}) for r in rows)
    assert len({strategy_of(row, x, data) for row in rows}) == len(rows)
    assert strategies.objectives.distance.is_monotonic_increasing
    assert strategies.objectives.distance[0] == loan_front.valid.objectives.distance.min()
    on_front = [bool(truth.as_set(one.rows) & truth.as_set(loan_front.rows)) for one in strategies]
    assert strategies.dominated.tolist() == [not is_on for is_on in on_front]


@pytest.fixture(scope="module")
def front():
    """Raising a, raising b, and moving c either strategy all work, in that order of cost."""
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (400, 4)), columns=list("abcd"))
    explainer = moc.Explainer(lambda d: 4 * d.a + 2 * d.b + abs(d.c - 50.5), data)
    return explainer.explain(dict.fromkeys("abcd", 50), moc.Value(at_least=340))


def test_select_takes_the_closest_and_then_the_most_different(front):
    changes = front.select(3).changes()
    assert changes[["feature", "after"]].to_numpy().tolist() == [["a", 60], ["b", 70], ["c", 10]]
    assert len(front.select(1000)) == len(front.strategies())
    with pytest.raises(ValueError, match="k must be"):
        front.select(0)


def test_conflicts_names_the_feature_that_goes_both_ways(front):
    assert front.conflicts().feature.tolist() == ["c"]


@pytest.mark.parametrize(
    "weights", [{"distance": 1}, {"target_gap": 9, "n_changes": 0.01, "data_distance": 1}]
)
def test_best_minimises_the_weighted_sum(front, weights):
    def total(chosen):
        return chosen.objectives[list(weights)] @ pd.Series(weights)

    assert total(front.best(weights)).tolist() == pytest.approx([total(front).min()])


def test_best_names_a_misspelt_objective(front):
    with pytest.raises(ValueError, match="Did you mean 'n_changes'"):
        front.best({"changes": 1})


def test_subsets_are_plain_counterfactuals(front):
    mask = front.objectives.n_changes == 2
    for subset, expected in ((front[mask], front.rows[mask]), (front[2:5], front.rows[2:5])):
        assert type(subset) is moc.Counterfactuals
        pd.testing.assert_frame_equal(subset.rows, expected.reset_index(drop=True))
    assert len(front[[]].rows) == 0


def test_to_frame_keeps_a_feature_that_is_named_like_an_objective():
    data = pd.DataFrame({"distance": [1, 5, 9]})
    front = moc.Explainer(lambda d: d.distance, data).explain(
        {"distance": 1}, moc.Value(at_least=5)
    )
    assert front.to_frame().loc[0, ["distance", "distance_"]].tolist() == [5, 0.5]


@pytest.mark.parametrize(
    "shape", [lambda z: z, lambda z: z**3, np.floor], ids=["line", "curve", "steps"]
)
def test_each_of_many_single_strategies_goes_hardly_further_than_it_must(shape):
    slopes = np.linspace(2, 9, 20)
    data = pd.DataFrame([np.zeros(20), np.ones(20)])
    explainer = moc.Explainer(
        lambda d: shape(d.to_numpy() * slopes).max(axis=1), data, steps=dict.fromkeys(data, 0)
    )
    strategies = explainer.explain(np.zeros(20), moc.Value(at_least=1)).strategies().changes()
    assert sorted(strategies.feature) == list(range(20))
    assert (strategies.after * slopes[strategies.feature.to_numpy(int)]).between(1, 1.05).all()


def test_a_subset_chooses_among_its_own_rows(front):
    assert front.best({"distance": 1}).objectives.target_gap[0] > 0
    assert front.valid.best({"distance": 1}).rows.equals(front.select(1).rows)
    assert front.strategies().select(3).rows.equals(front.select(3).rows)
    assert front.strategies().conflicts().equals(front.conflicts())

    long = front.valid[front.valid.objectives.n_changes > 2]
    assert long.select(3).rows.equals(long[:1].rows)  # none is minimal, so the closest stands in
    assert truth.as_set(front[:].select(9).rows) <= truth.as_set(front.rows)
    assert len(front[[]].select(3)) == len(front[[]].best({"distance": 1})) == 0


def test_the_valid_part_chooses_as_the_whole_front_does(loan_front):
    assert loan_front.strategies().dominated.any()
    assert not loan_front.valid.dominated.any()
    assert loan_front.valid.strategies().rows.equals(loan_front.strategies().rows)
    assert loan_front.valid.select(3).rows.equals(loan_front.select(3).rows)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("step", "least"), [(1, 85_000), (0, 50)])
def test_the_closest_row_is_tight_to_its_last_digit(seed, step, least):
    data = pd.DataFrame({"a": [0.0, 150_000], "b": [0.0, 150_000]})
    explainer = moc.Explainer(lambda d: d.a + d.b / 9, data, steps={"a": step})
    front = explainer.explain([0.8 * least, 0], moc.Value(at_least=least), random_state=seed)
    assert front.select(1).rows.iloc[0].tolist() == [least, 0]
