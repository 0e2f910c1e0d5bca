"""Linear constraints, against brute force on small grids."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import moc
from tests import truth
from tests.tables import Spy

pytestmark = pytest.mark.core

DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 41, (400, 4)), columns=list("abcd"))
ROW, TARGET = DATA[:1] * 0 + [10, 10, 10, 30], moc.Value(at_least=100)
CONSTANT = moc.Linear.constant(list("abcd"))


def score(d):
    return 3 * d.a + 2 * d.b + d.c


def rules(*linear, **more):
    return moc.Constraints(linear=linear, **more)


def random_system(rng, row):
    """Some bounds that a random row meets, and a function that checks them."""
    inside = row.to_numpy()[0] + rng.integers(-3, 4, 4) * (rng.random(4) < 0.6)
    linears, lines = [], []
    for _ in range(rng.integers(1, 3)):
        weights = rng.choice([0, 1, 1, -1, 2, 3, 0.5], 4)
        weights[rng.choice(4, 2, replace=False)] = 1, rng.choice([1, -1, 7])
        terms, total = dict(zip(row, weights, strict=True)), weights @ inside.clip(0, 11)
        low, high = [(total, total), (total, None), (None, total), (total - 2, total)][
            rng.integers(4)
        ]
        linears.append(moc.Linear(terms, at_least=low, at_most=high))
        lines.append((weights, -np.inf if low is None else low, np.inf if high is None else high))

    def holds(rows):
        totals = [(rows.to_numpy() @ w, low, high) for w, low, high in lines]
        return np.all([(t >= low - 1e-9) & (t <= high + 1e-9) for t, low, high in totals], axis=0)

    return linears, holds


@pytest.fixture(scope="module")
def small():
    data = pd.DataFrame(np.random.default_rng(1).integers(0, 12, (300, 4)), columns=list("abcd"))
    y = np.sin(data.a) * 4 + data.b - (data.c - 5) ** 2 / 5 + data.a * data.d / 10
    trees = GradientBoostingRegressor(n_estimators=15, random_state=0).fit(data, y)
    every = pd.DataFrame(np.indices((12,) * 4).reshape(4, -1).T, columns=list("abcd"))
    return data, {"trees": trees, "linear": LinearRegression().fit(data, y)}, every


@pytest.mark.parametrize("seed", range(24))
def test_the_search_and_the_proof_match_brute_force(small, seed):
    data, models, every = small
    rng, model = np.random.default_rng(seed), models["linear" if seed % 3 == 0 else "trees"]
    row, cap = data.iloc[[seed]], [None, 3, 2][rng.integers(3)]
    (linears, holds), need = random_system(rng, row), model.predict(row)[0] + 2.05
    n_changes = (every != row.to_numpy()).sum(axis=1)
    is_allowed = holds(every) & (n_changes <= (cap or 4))
    distance = (abs(every - row.to_numpy()) / 11).mean(axis=1)
    closest = distance[is_allowed & (model.predict(every) >= need)].to_numpy().min(initial=np.inf)

    explainer, options = (
        moc.Explainer(model, data),
        {"constraints": rules(*linears, max_changes=cap)},
    )
    if not is_allowed.any():
        with pytest.raises(ValueError, match="nothing can meet"):
            explainer.explain(row, moc.Value(at_least=need), **options)
        return
    front = explainer.explain(row, moc.Value(at_least=need), **options)
    assert holds(front.rows).all()
    assert front.valid.objectives.distance.to_numpy().min(initial=np.inf) == pytest.approx(closest)
    search = moc.Search(exact=True, max_evaluations=60)
    proved = explainer.explain(row, moc.Value(at_least=need), search=search, **options)
    assert holds(proved.rows).all()
    assert proved.proof.iloc[-1, 1:].tolist() == pytest.approx([closest, closest])


def test_the_model_sees_only_rows_that_keep_the_sum():
    front = moc.Explainer(spy := Spy(score), DATA).explain(ROW, TARGET, constraints=rules(CONSTANT))
    assert front.status == "found"
    assert (pd.concat(spy.seen).sum(axis=1) == 60).all()


@pytest.mark.parametrize(("dtype", "decimals"), [("float64", 1), ("float32", 1), ("float64", 12)])
def test_two_equalities_hold_on_decimals(dtype, decimals):
    data = (DATA + np.random.default_rng(1).random(DATA.shape)).round(decimals).astype(dtype)
    row, volume = (
        (ROW + data[:1] % 1).round(decimals).astype(dtype),
        {"a": 0.5, "b": 1, "c": 2, "d": 1},
    )
    constraints = rules(CONSTANT, moc.Linear.constant(volume))
    target = moc.Value(at_least=score(row).item() + 5)
    rows = moc.Explainer(score, data).explain(row, target, constraints=constraints).valid.rows
    assert len(rows) > 20
    noise = 1e-6 if dtype == "float32" else 1e-12
    for weights in (np.ones(4), [*volume.values()]):
        np.testing.assert_allclose(rows @ weights, (row @ weights).item(), rtol=noise)
    assert rows.equals(rows.astype(float).round(decimals).astype(dtype)) or decimals > 1


def test_values_off_the_steps_are_changed_only_in_sets_whose_sum_fits():
    explainer = moc.Explainer(score, DATA, steps=dict.fromkeys(DATA, 5))
    row = ROW * 0 + [11, 12, 13, 34]
    front = explainer.explain(row, TARGET, constraints=rules(CONSTANT))
    assert {
        tuple(front.changes().query(f"counterfactual == {i}").feature) for i in range(len(front))
    } == {
        ("a", "d"),
        ("b", "c"),
        ("a", "b", "c", "d"),
    }
    assert (front.changes().after % 5 == 0).all()


def test_a_constant_pair_is_enumerated_however_large_its_grid():
    data = pd.DataFrame({"a": [0, 3000, 7], "b": [0, 3000, 7]})
    explainer = moc.Explainer(lambda d: 1.0 * (d.a == 1777), data)
    constraints, target = rules(moc.Linear.constant(["a", "b"])), moc.Value(at_least=1)
    front = explainer.explain({"a": 100, "b": 2000}, target, constraints=constraints)
    assert front.valid.rows.to_numpy().tolist() == [[1777, 323]]
    none = explainer.explain({"a": 100, "b": 1600}, target, constraints=constraints)
    assert none.status == "none_exists"
    assert "a + b stays the same" in none.to_text()


def test_a_row_that_meets_the_target_but_not_the_bound_is_moved_inside():
    explainer, target = moc.Explainer(score, DATA), moc.Value(at_least=0)
    constraints = rules(moc.Linear({"d": 1, "a": -2}, at_most=0))
    assert explainer.explain(ROW, target, constraints=constraints).rows.a[0] == 15
    letter = explainer.advise(ROW, target, constraints=constraints).to_text()
    assert "d no higher than 2 \N{MULTIPLICATION SIGN} a" in letter


def test_a_proof_on_continuous_features_matches_a_linear_program():
    from scipy.optimize import linprog

    data = DATA + np.random.default_rng(1).random(DATA.shape)
    row, model = ROW + data[:1] % 1, LinearRegression().fit(data, score(data))
    search, x = moc.Search(exact=True), row.to_numpy()[0]
    front = moc.Explainer(model, data).explain(
        row, TARGET, constraints=rules(CONSTANT), search=search
    )
    slopes, ones = np.append(model.coef_, -model.coef_), np.repeat([1, -1], 4)
    best = linprog(
        np.tile(1 / np.ptp(data, axis=0) / 4, 2),
        *([-slopes], [score(row).item() - 100], [ones], [0]),
        bounds=[(0, room) for room in (*(data.max() - x), *(x - data.min()))],
    )
    assert front.proof.iloc[-1, 1:].tolist() == pytest.approx([best.fun] * 2, rel=1e-5)
    np.testing.assert_allclose(front.rows.sum(axis=1), x.sum(), rtol=1e-12)


def test_plans_are_sturdy_under_a_constant_sum_and_give_no_range():
    data, row = DATA * 37 + 3, ROW * 37 + 3
    advice = moc.Explainer(score, data).advise(
        row, moc.Value(at_least=3700), constraints=rules(CONSTANT)
    )
    assert advice.sturdy.all()
    assert (advice.rows.sum(axis=1) == row.sum(axis=1).item()).all()
    assert advice.changes().up_to.equals(advice.changes().after)
    assert "to at least" not in advice.to_text()


@pytest.mark.parametrize("is_read", [True, False])
def test_every_corner_of_a_letters_ranges_keeps_the_bound(is_read):
    model = LinearRegression().fit(DATA, DATA.a + DATA.b + DATA.c)
    bound = moc.Linear({"a": 1, "b": 1, "c": -1}, at_most=24)
    constraints = rules(bound, fixed="d", ranges=dict.fromkeys("abc", (None, 30)))
    explainer = moc.Explainer(model, DATA, read_model=is_read)
    for need in (50, 55, 60, 65):
        advice = explainer.advise(ROW, moc.Value(at_least=need), constraints=constraints)
        assert advice.status == "found"
        for plan, changes in advice.changes().groupby("counterfactual"):
            near, far = advice.rows.loc[plan], changes.set_index("feature").up_to
            assert far.get("a", near.a) + far.get("b", near.b) - near.c <= 24


def test_advice_names_the_bound_that_stands_in_the_way():
    constraints = rules(moc.Linear(["a", "b", "c"], at_most=32), CONSTANT)
    letter = moc.Explainer(score, DATA).advise(ROW, TARGET, constraints=constraints).to_text()
    assert "a + b + c no higher than 32" in letter.partition("There would be a plan")[2]


def test_every_step_of_a_path_keeps_a_constant_sum():
    goal, constraints = ROW * 0 + [30, 15, 10, 5], rules(CONSTANT)
    path = moc.Explainer(score, DATA).path(ROW, goal, constraints=constraints, max_step=0.12)
    assert len(path.rows) > 2
    assert (path.rows.sum(axis=1) == 60).all()


def test_shared_actions_keep_a_constant_sum():
    rows = DATA[(score(DATA) < 100) & (score(DATA) > 70) & (DATA.d > 15)] * 7
    shared = moc.Explainer(score, DATA * 7).shared_actions(
        rows, moc.Value(at_least=700), constraints=rules(CONSTANT), k=2
    )
    assert shared.coverage > 0.9
    assert shared.apply(rows).sum(axis=1).equals(rows.sum(axis=1))


def test_pymoo_gets_repaired_rows():
    problem = moc.Explainer(score, DATA).problem(ROW, TARGET, constraints=rules(CONSTANT))
    X = np.random.default_rng(0).uniform(problem.xl, problem.xu, (200, problem.n_var))
    assert (problem.decode(X).sum(axis=1) == 60).all()
    assert len(truth.as_set(problem.decode(X))) > 150


def test_a_sum_may_hold_a_derived_column_and_flags():
    data = DATA.assign(total=DATA.a + DATA.b, x=DATA.c > 20, y=DATA.d > 20)
    explainer = moc.Explainer(
        lambda d: score(d) + 30 * d.x + 30 * d.y, data, derived={"total": lambda d: d.a + d.b}
    )
    constraints = rules(moc.Linear.constant(["total", "c"]), moc.Linear(["x", "y"], at_most=1))
    row = ROW.assign(total=20, x=False, y=False)
    rows = explainer.explain(row, TARGET, constraints=constraints).valid.rows
    assert (rows.a + rows.b + rows.c == 30).all()
    assert (rows.x ^ rows.y).all()
    assert len(rows)


def test_a_missing_term_stays_missing_or_fails_only_its_row():
    data = DATA.astype(float)
    rows = pd.concat([ROW, ROW.assign(c=np.nan)], ignore_index=True)
    explainer = moc.Explainer(lambda d: score(d.fillna(0)), data)
    kept = explainer.explain(rows[1:], TARGET, constraints=rules(CONSTANT)).valid.rows
    assert kept.c.isna().all()
    assert set(kept.sum(axis=1)) == {50}
    batch = explainer.explain_many(
        rows, TARGET, constraints=rules(moc.Linear(list("ac"), at_most=40))
    )
    assert batch.summary().status.tolist() == ["found", "failed"]
    assert "'c' is missing in this row" in batch.summary().error[1]


def test_it_is_described_stored_and_checkpointed(tmp_path):
    bound = moc.Linear({"a": 2, "b": -1.5, "d": -1}, at_least=-70, at_most=5)
    constraints, explainer = rules(CONSTANT, bound), moc.Explainer(score, DATA)
    times = "\N{MULTIPLICATION SIGN}"
    assert constraints.describe() == [
        "a + b + c + d stays the same",
        f"2 {times} a is at least 1.5 {times} b + d - 70",
        f"2 {times} a is at most 1.5 {times} b + d + 5",
    ]
    (front,) = explainer.explain_many(ROW, TARGET, constraints=constraints, checkpoint=tmp_path)
    assert moc.ParetoSet.from_json(front.to_json()).to_html() == front.to_html()
    explainer.explain_many(ROW, TARGET, constraints=rules(bound, CONSTANT), checkpoint=tmp_path)
    with pytest.raises(ValueError, match="differs in constraints"):
        explainer.explain_many(ROW, TARGET, constraints=rules(CONSTANT), checkpoint=tmp_path)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: rules(moc.Linear(["a", "job"], at_most=3)), "'job' is a category"),
        (lambda: rules(moc.Linear(["a", "bb"], at_most=3)), "Did you mean 'b'"),
        (
            lambda: rules(moc.Linear(["a", "b"], at_least=81)),
            "nothing can meet 'a . b is at least 81'",
        ),
        (lambda: rules(moc.Linear({"a": 2, "b": 4}, at_least=7, at_most=7)), "nothing can meet"),
        (lambda: rules(moc.Linear(["a", "b"], at_least=55), max_changes=1), "nothing can meet"),
        (lambda: rules(moc.Linear(["a", "b"], at_most=9), fixed="a"), "nothing can meet"),
        (lambda: rules(CONSTANT, moc.Linear(list("abcd"), at_most=59)), "same', 'a . b"),
        (lambda: moc.Linear(["a"], at_least=2, at_most=1), "Nothing can meet"),
        (lambda: moc.Linear(["a"]), "needs at_least or at_most"),
        (lambda: moc.Linear({"a": 0}, at_most=1), "not 0"),
        (lambda: moc.Linear({"a": np.nan}, at_most=1), "weight of 'a'"),
        (lambda: moc.Linear(["a", "a"], at_most=1), "twice"),
        (lambda: rules({"a": 1}), "linear takes"),
    ],
)
def test_a_mistake_names_its_cause(make, cause):
    explainer = moc.Explainer(score, DATA.assign(job=["x", "y"] * 200))
    with pytest.raises((ValueError, TypeError), match=cause):
        explainer.explain(ROW.assign(job="x"), TARGET, constraints=make())


@pytest.mark.parametrize("own", ["x", "y"])
def test_switch_to_allows_the_listed_levels_and_staying(own):
    data = DATA.assign(job=["x", "y", "z", "w"] * 100)
    explainer = moc.Explainer(lambda d: score(d) + 50 * (d.job >= "y"), data)
    constraints = moc.Constraints(switch_to={"job": "z"}, only=["a", "job"])
    front = explainer.explain(ROW.assign(job=own), moc.Value(at_least=120), constraints=constraints)
    assert own in set(front.valid.rows.job)
    assert set(front.rows.job) <= {own, "z"}
    assert own != "x" or "z" in set(front.valid.rows.job)
    assert constraints.describe()[1] == "job stays, or switches to one of z"
