"""The user's own objectives and effort, against brute force and closed forms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import moc
from tests import truth
from tests.tables import Spy, problems, wiggly_score

pytestmark = pytest.mark.core

DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 20, (400, 4)), columns=list("abcd"))
EVERY = pd.DataFrame(np.indices((20,) * 4).reshape(4, -1).T, columns=list("abcd"))
ROW, TARGET = DATA[:1] * 0 + [4, 4, 4, 4], moc.Value(at_least=60)


def score(d):
    return 3 * d.a + 2 * d.b + d.c


def bumpy(d):
    return 4 * np.sin(d.a / 2) + d.b - (d.c - 9) ** 2 / 8 + d.a * d.d / 12


def euros(new, old):
    """The feature that moves the score most is the dearest, and some changes have a fee."""
    moves = abs(new - old)
    return 40 * moves.a + moves.b**2 + 3 * moves.c + 2 * moves.d + 15 * (moves.c > 0)


@pytest.fixture(scope="module")
def explainer():
    return moc.Explainer(score, DATA)


@pytest.fixture(scope="module")
def models():
    y = bumpy(DATA)
    trees = GradientBoostingRegressor(n_estimators=40, random_state=0).fit(DATA, y)
    forest = RandomForestClassifier(10, random_state=0).fit(DATA, y > 20)
    tree = DecisionTreeClassifier(max_depth=6, random_state=0).fit(DATA, y > 20)
    line, high = LinearRegression().fit(DATA, y), moc.Value(at_least=20)
    return {
        "function": (bumpy, high, bumpy(EVERY) >= 20),
        "interval": (bumpy, moc.Value(at_least=20, at_most=21), bumpy(EVERY).between(20, 21)),
        "linear": (line, high, line.predict(EVERY) >= 20),
        "trees": (trees, high, trees.predict(EVERY) >= 20),
        "hidden trees": (lambda d: trees.predict(d), high, trees.predict(EVERY) >= 20),
        "forest with ties": (forest, True, forest.predict(EVERY)),
        "pure leaves": (tree, True, tree.predict(EVERY)),
        "labels alone": (lambda d: bumpy(d) >= 20, True, bumpy(EVERY) >= 20),
    }


@pytest.mark.parametrize(
    "name",
    [
        *("function", "interval", "linear", "trees", "hidden trees"),
        *("forest with ties", "pure leaves", "labels alone"),
    ],
)
def test_the_least_cost_is_brute_forces(models, name):
    model, target, is_valid = models[name]
    front = moc.Explainer(model, DATA).explain(ROW, target, minimize={"euros": euros})
    assert list(front.objectives)[4:] == ["euros"]
    np.testing.assert_array_equal(front.objectives.euros, euros(front.rows, ROW.iloc[0]))
    assert front.valid.objectives.euros.min() == euros(EVERY[is_valid], ROW.iloc[0]).min()
    assert truth.non_dominated(front.objectives).all()


def test_each_of_ten_objectives_gets_its_best(explainer):
    prices = np.random.default_rng(1).integers(1, 30, (10, 4))
    own = {f"p{i}": lambda new, old, p=p: (new - old) ** 2 @ p for i, p in enumerate(prices)}
    front = explainer.explain(ROW, TARGET, minimize=own)
    valid = EVERY[score(EVERY) >= 60]
    least = {name: function(valid, ROW.iloc[0]).min() for name, function in own.items()}
    assert front.valid.objectives[list(own)].min().to_dict() == least


@pytest.mark.parametrize("is_read", [False, True])
def test_a_dense_move_reaches_the_projection_on_a_plane(is_read):
    rng = np.random.default_rng(0)
    data, weights = pd.DataFrame(rng.normal(size=(500, 20))), rng.normal(size=20)
    model = LinearRegression().fit(data, data @ weights) if is_read else lambda d: d @ weights
    own = {"l2": lambda new, old: np.linalg.norm(new - old, axis=1)}
    front = moc.Explainer(model, data).explain(np.zeros(20), moc.Value(at_least=3), minimize=own)
    assert 1 <= front.valid.objectives.l2.min() / (3 / np.linalg.norm(weights)) < 1.002
    assert front.valid.objectives.n_changes.min() == 1


def test_an_objective_sees_the_consequences():
    data = DATA.assign(total=DATA.a + DATA.b)
    explainer = moc.Explainer(score, data, derived={"total": lambda d: d.a + d.b})
    own = {"total": lambda new, old: new.total}
    front = explainer.explain(ROW.assign(total=8), TARGET, minimize=own)
    valid = EVERY[score(EVERY) >= 60]
    assert front.valid.objectives.total.min() == (valid.a + valid.b).min()


@settings(max_examples=40)
@given(problems(), st.sampled_from([2, 10, 40, 400]))
def test_the_promises_hold_on_any_table(problem, budget):
    data, row, target, rules = problem
    spy, own = Spy(wiggly_score), Spy(lambda new: -(wiggly_score(new[::-1])[::-1] ** 2))
    front = moc.Explainer(spy, data).explain(
        row,
        target,
        minimize={"own": lambda new, old: own(new), "flat": lambda new, old: np.ones(len(new))},
        constraints=moc.Constraints(**rules),
        search=moc.Search(max_evaluations=budget),
    )
    assert spy.n_rows <= budget
    np.testing.assert_allclose(front.objectives.own, -(wiggly_score(front.rows) ** 2))
    assert (wiggly_score(front.valid.rows) >= target.at_least).all()
    (x,) = truth.records(row)
    for frame in [front.rows, *spy.seen[1:], *(seen[:20] for seen in own.seen[1:])]:
        pd.testing.assert_frame_equal(frame.iloc[:0], data.iloc[:0], check_index_type=False)
        assert not any(truth.breaches(each, x, data, rules) for each in truth.records(frame))


def test_evaluate_and_pymoo_get_the_objective(explainer):
    judged = explainer.evaluate(ROW, DATA[:9], TARGET, minimize={"euros": euros})
    np.testing.assert_array_equal(judged.euros, euros(DATA[:9], ROW.iloc[0]))
    problem = explainer.problem(ROW, TARGET, minimize={"euros": euros})
    np.testing.assert_array_equal(problem.evaluate(problem.encode(DATA[:9]))[:, 4], judged.euros)


def test_a_proof_is_still_of_the_closest_row(models):
    model, target, is_valid = models["trees"]
    front = moc.Explainer(model, DATA).explain(
        ROW, target, minimize={"euros": euros}, search=moc.Search(exact=True)
    )
    closest = (abs(EVERY[is_valid] - 4) / 19).mean(axis=1).min()
    assert front.proof.lower_bound.iloc[-1] == pytest.approx(closest)
    assert front.valid.objectives.euros.min() == euros(EVERY[is_valid], ROW.iloc[0]).min()


def test_a_batch_is_the_same_in_workers_and_from_a_checkpoint(explainer, tmp_path):
    rows, options = DATA[score(DATA) < 50][:3], {"search": moc.Search(max_evaluations=600)}
    own = {"euros": lambda new, old: euros(new, old)}
    alone = explainer.explain(rows[2:], TARGET, minimize=own, **options)
    for n_jobs in (2, 1):
        batch = explainer.explain_many(
            rows, TARGET, minimize=own, n_jobs=n_jobs, checkpoint=tmp_path, **options
        )
        pd.testing.assert_frame_equal(batch[2].to_frame(), alone.to_frame())
    dearer = {"euros": lambda new, old: euros(new, old) + (new.b != old.b)}
    with pytest.raises(ValueError, match="euros"):
        explainer.explain_many(rows, TARGET, minimize=dearer, checkpoint=tmp_path, **options)


FAULTS = [
    (lambda new, old: new.price, "raised AttributeError.*'price'"),
    (lambda new, old: new.a.where(new.a < 15), "gave NaN for the row in which 'a' is 1[5-9]"),
    (lambda new, old: 1 / (new.b - 19), "gave infinity for the row in which 'b' is 19"),
    (lambda new, old: new.sum(), "gave a result of the wrong length"),
    (lambda new, old: 3.0, "gave a result of the wrong length"),
    (lambda new, old: ["dear"] * len(new), "must give numbers"),
]


@pytest.mark.parametrize(("function", "cause"), FAULTS)
def test_a_faulty_function_is_named_with_the_cause(explainer, function, cause):
    with pytest.raises(ValueError, match=rf"minimize\['euros'\] {cause}"):
        explainer.explain(ROW, TARGET, minimize={"euros": function})
    with pytest.raises(ValueError, match=f"effort {cause.split(' for ')[0]}"):
        explainer.advise(ROW, TARGET, effort=function)


@pytest.mark.parametrize(
    ("minimize", "cause"),
    [
        ({"distance": euros}, "'distance' is taken"),
        ({"prediction": euros}, "'prediction' is taken"),
        ({3: euros}, "must be text"),
        ({"euros": 3}, "must be a function"),
        (euros, "minimize must be a dict"),
        (dict.fromkeys("abcdefghijk", euros), "11 objectives"),
    ],
)
def test_a_faulty_argument_is_refused(explainer, minimize, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        explainer.explain(ROW, TARGET, minimize=minimize)


def test_in_a_batch_only_the_row_with_the_fault_fails(explainer):
    def per_unit_of_d(new, old):
        return euros(new, old) / old.d

    rows, search = pd.concat([ROW, ROW.assign(d=0), ROW]), moc.Search(max_evaluations=400)
    for batch in (
        explainer.explain_many(rows, TARGET, minimize={"own": per_unit_of_d}, search=search),
        explainer.advise_many(rows, TARGET, effort=per_unit_of_d, search=search),
    ):
        assert batch.summary().status.tolist() == ["found", "failed", "found"]
        assert "finite number" in batch.summary().error.iloc[1]


@pytest.mark.parametrize(("factor", "rebate"), [(1, 0), (1e-6, 0), (1e6, 0), (1, 500)])
def test_the_first_plan_is_the_cheapest_in_any_unit(explainer, factor, rebate):
    def effort(new, old):
        return factor * euros(new, old) - rebate

    advice = explainer.advise(ROW, TARGET, effort=effort, caution=0)
    np.testing.assert_allclose(advice.effort, effort(advice.rows, ROW.iloc[0]))
    assert advice.effort[0] == pytest.approx(effort(EVERY[score(EVERY) >= 60], ROW.iloc[0]).min())
    assert list(advice.effort) == sorted(advice.effort)
    stored = moc.Advice.from_json(advice.to_json())
    assert stored.front.hypervolume() == advice.front.hypervolume() > 0


def test_a_sturdy_plan_follows_the_prices_too(explainer):
    own, usual = explainer.advise(ROW, TARGET, effort=euros), explainer.advise(ROW, TARGET)
    assert own.sturdy.all()
    assert own.effort[0] < euros(usual.rows, ROW.iloc[0]).min()


@pytest.mark.parametrize("seed", range(4))
def test_the_first_plan_is_as_cheap_as_the_safe_rows_of_the_front(explainer, seed):
    """Changing d is cheap and does nothing, so there are many needless changes to undo."""
    advice = explainer.advise(ROW, TARGET, effort=euros, random_state=seed)
    safe = advice.front.valid.to_frame().query("risk <= 0.1 and d == 4")  # No plan changes d.
    assert advice.effort[0] == safe.distance.min()


def test_shared_actions_are_priced_by_the_function(explainer):
    def effort(new, old):
        return abs(new - old) @ [100, 1, 100, 100]

    rows = DATA[score(DATA).between(45, 59) & (DATA.b < 10)]
    shared = explainer.shared_actions(rows, TARGET, k=1, effort=effort)
    changed = shared.apply(rows)
    assert (score(changed) >= 60).all()
    assert (changed != rows).any().tolist() == [False, True, False, False]
