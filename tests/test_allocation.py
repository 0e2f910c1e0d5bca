"""``Explanations.allocate`` and its knapsack, against enumeration and dynamic programming."""

import numpy as np
import pandas as pd
import pytest

import moc
from moc.results import knapsack

DATA = pd.DataFrame({"a": np.arange(13), "b": np.arange(13) % 5})
ROWS = pd.DataFrame(
    {"a": [0, 3, 12, 5, 1], "b": [0, 1, 4, 0, 2], "worth": [5.0, 1, 9, 2, 0]}, index=list("vwxyz")
)
TARGET = moc.Value(at_least=10)


def score(rows):
    return rows.a + 2 * rows.b


def euros(new, old):
    return 3 * (new.a - old.a) + 2 * (new.b - old.b) ** 2


@pytest.fixture(scope="module")
def explainer():
    return moc.Explainer(score, DATA)


@pytest.fixture(scope="module")
def batch(explainer):
    return explainer.explain_many(ROWS, TARGET, minimize={"euros": euros})


def optimum(costs, gains, budget):
    """By the textbook's table over the totals, for whole costs."""
    offset = -int(sum(np.min(each, initial=0) for each in costs))
    best = np.full(budget + 2 * offset + 1, -np.inf)
    best[offset] = 0
    for group in zip(costs, gains, strict=True):
        before = best.copy()
        for cost, gain in zip(*group, strict=True):
            totals = np.arange(len(best)) + round(cost)
            fits = (totals >= 0) & (totals < len(best))
            best[totals[fits]] = np.maximum(best[totals[fits]], before[fits] + gain)
    return best[: offset + budget + 1].max()


def total(amounts, positions):
    return sum(each[i] for each, i in zip(amounts, positions, strict=True) if i != knapsack.NONE)


GAINS = {
    "unrelated": lambda cost, rng: rng.normal(1, 1, len(cost)),
    "tied": lambda cost, rng: rng.integers(0, 3, len(cost)) * 1.0,
    "proportional": lambda cost, rng: 0.3 * cost,
    "with a bonus": lambda cost, rng: cost + 20.0,
    "with a fee": lambda cost, rng: cost - 20.0,
    "tiny": lambda cost, rng: 1e-12 * np.sqrt(abs(cost)) * rng.random(),
}


@pytest.mark.core
@pytest.mark.parametrize("kind", GAINS)
@pytest.mark.parametrize("unit", [1, 0.01, 1e9])
def test_the_knapsack_is_within_its_tolerance_and_budget(kind, unit):
    rng = np.random.default_rng(0)
    for n in [*range(1, 9)] * 4 + [40, 40, 300]:
        lowest = rng.choice([-20, 0, 60])
        costs = [rng.integers(lowest, 100, rng.integers(5)) for _ in range(n)]
        gains, budget = [GAINS[kind](each, rng) for each in costs], int(rng.integers(40 * n))
        positions = knapsack.solve([unit * 1.0 * each for each in costs], gains, unit * budget)
        assert total(costs, positions) <= budget
        assert total(gains, positions) >= 0.999 * optimum(costs, gains, budget)


def test_a_cost_that_is_barely_too_high_is_not_taken():
    costs = [np.array([50.0]), np.array([50 + 1e-9])]
    assert knapsack.solve(costs, [np.ones(1), 2 * np.ones(1)], 100).tolist() == [knapsack.NONE, 0]


def test_a_saving_without_gain_is_taken_only_to_pay_for_another():
    costs, gains = [np.array([-5.0]), np.array([8.0])], [np.zeros(1), np.ones(1)]
    found = [knapsack.solve(costs, gains, budget).tolist() for budget in (2, 3, 8)]
    assert found == [[-1, -1], [0, 0], [-1, 0]]


def offers(batch, rows, values):
    """Each counterfactual's cost and gain, worked out afresh from its row."""
    costs, gains = [], []
    for front, (_, old), value in zip(batch, rows.iterrows(), values, strict=True):
        new = front.rows[: len(front) * (front.status != "already_met")]
        costs.append(euros(new, old).to_numpy(float))
        gains.append(value * (max(10 - score(old), 0) - (10 - score(new)).clip(0).to_numpy(float)))
    return costs, gains


def assert_best(batch, rows, budget, cost, values):
    table = batch.allocate(budget, cost=cost, value=values)
    costs, gains = offers(batch, rows, values)
    assert table.index.equals(rows.index)
    assert list(table) == ["counterfactual", "cost", "gain"]
    for i, (position, *amounts) in enumerate(table.itertuples(index=False)):
        assert amounts == (
            [0, 0] if pd.isna(position) else [costs[i][position], gains[i][position]]
        )
    assert table.cost.sum() <= budget
    assert table.gain.sum() == pytest.approx(optimum(costs, gains, budget), rel=1e-3)
    return table


@pytest.mark.core
@pytest.mark.parametrize("budget", [0, 2, 11, 30, 500])
def test_the_allocation_is_the_best_of_the_fronts(batch, budget, capfd):
    table = assert_best(batch, ROWS, budget, "euros", ROWS.worth.tolist())
    assert pd.isna(table.counterfactual["x"])  # It meets the target already.
    assert capfd.readouterr() == ("", "")


def test_a_small_budget_buys_a_near_miss(batch):
    position = batch[:1].allocate(2, cost="euros").counterfactual["v"]
    assert batch[0][position].rows.to_numpy().tolist() == [[0, 1]]


def test_an_infinite_budget_serves_everyone_at_the_least_cost(batch):
    table = batch.allocate(np.inf, cost="euros")
    least = [front.valid.objectives.euros.min() for front in batch]
    assert table.gain.tolist() == [10, 5, 0, 5, 5]
    assert table.cost.drop("x").tolist() == least[:2] + least[3:]


def test_costs_in_tenths_fit_exactly(explainer):
    fee = {"fee": lambda new, old: np.full(len(new), 0.1)}
    table = explainer.explain_many(ROWS, TARGET, minimize=fee).allocate(0.3, cost="fee")
    assert table.counterfactual.count() == 3
    assert table.cost.sum() <= 0.3


def test_every_way_to_give_the_values(batch):
    wanted = batch.allocate(20, cost="euros", value=ROWS.worth.tolist())
    for value in ("worth", ROWS.worth[::-1], ROWS.worth.to_numpy(), ROWS.worth.astype("Int64")):
        pd.testing.assert_frame_equal(batch.allocate(20, cost="euros", value=value), wanted)
    plain = batch.allocate(20, cost="euros")
    assert batch.allocate(20, cost="euros", value=4).gain.sum() == 4 * plain.gain.sum()


def test_failed_rows_repeated_labels_and_a_checkpoint(explainer, tmp_path):
    def fussy(new, old):
        return euros(new, old) / (old.a != 3)

    rows = ROWS.set_axis(list("aabbb"))
    for _ in range(2):  # The second batch is read from the folder.
        batch = explainer.explain_many(rows, TARGET, minimize={"€": fussy}, checkpoint=tmp_path)
        assert batch[1].status == "failed"
        assert pd.isna(assert_best(batch, rows, 25, "€", rows.worth).counterfactual.iloc[1])


def test_advice_is_allocated_by_its_plans(explainer):
    advised = explainer.advise_many(ROWS, TARGET, effort=euros)
    assert assert_best(advised, ROWS, 40, "effort", [1] * 5).counterfactual.count()


def test_an_empty_batch(batch):
    table = batch[:0].allocate(5, cost="euros", value="worth")
    assert table.empty
    assert table.dtypes.equals(batch.allocate(5, cost="euros").dtypes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": "euro"}, "unknown objective 'euro'. Did you mean 'euros'"),
        ({"cost": "effort"}, "unknown objective 'effort'"),
        ({"cost": euros}, "name of an objective"),
        ({"budget": -1}, "budget must be zero or more"),
        ({"budget": np.nan}, "budget must be a number"),
        ({"budget": "10"}, "budget must be a number"),
        ({"value": -1}, "value must be a finite number, zero or more"),
        ({"value": "wort"}, "Did you mean 'worth'"),
        ({"value": [1, 2]}, "2 numbers for 5 rows"),
        ({"value": [1, None, 1, 1, 1]}, "NaN for the row 'w'"),
        ({"value": [1, 1, -2, 1, 1]}, "-2.0 for the row 'x'"),
        ({"value": [1, 1, np.inf, 1, 1]}, "inf for the row 'x'"),
        ({"value": list("abcde")}, "must hold numbers"),
        ({"value": pd.Series(range(5))}, "index that does not match"),
        ({"value": ROWS}, "one number per row, not DataFrame"),
    ],
)
def test_mistakes_are_named(batch, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        batch.allocate(**{"budget": 10, "cost": "euros"} | options)
