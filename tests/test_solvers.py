"""The contract that every solver keeps, and that a solver, a cost or a target is one new class."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import moc
from moc.common.arrays import RowIndex
from moc.models.scores import Scores
from moc.problem.costs import Cost
from moc.problem.objectives import DISTANCE
from moc.problem.targets import Target
from moc.search.enumeration import Enumeration
from moc.search.local.solver import LocalSearch
from moc.search.nsga2.solver import Nsga2
from moc.search.solver import Solver
from tests import truth
from tests.tables import SMALL_KINDS, Spy, problems, wiggly_score


class Blind(Solver):
    """Knows nothing of the budget, the strategies or the finish."""

    def propose(self):
        space = self.problem.space
        for _ in range(20):
            proposed = space.grid.low + self.rng.random((60, len(space.x))) * (
                space.grid.high - space.grid.low
            )
            priority = self.rng.random(proposed.shape)
            sparse = np.where(priority < 0.5, space.x, np.round(proposed))
            yield self.archive.candidates(space.repair(sparse, priority))


class LocalForGower(LocalSearch):
    """By itself, the local search would leave Gower distance to NSGA-II."""

    def __init__(self, problem, *others):
        super().__init__(problem, *others)
        self.columns = [DISTANCE] if problem.space.grid.movable.any() else []


def solve(question, model, budget=400, seed=0, **parts):
    data, row, target, rules = question
    search = moc.Search(max_evaluations=budget)
    job = moc.Explainer(model, data)._job(target, moc.Constraints(**rules), search, seed)
    return moc.ParetoSet(replace(job, **parts).solve(row))


every_solver = pytest.mark.parametrize("solver", [Enumeration, Nsga2, LocalForGower, Blind])
GRID = pd.DataFrame({"a": [0, 7], "b": [0, 7], "c": [0, 2]})
SUM_OF_TWO = (GRID, GRID[:1], moc.Value(at_least=9), {})


@every_solver
@settings(max_examples=25)
@given(problems() | problems(SMALL_KINDS, most=3), st.sampled_from([1, 2, 9, 60, 300]))
def test_a_solver_keeps_the_constraints_and_the_budget_and_tells_the_truth(
    solver, question, budget
):
    data, row, target, rules = question
    spy, (x,) = Spy(wiggly_score), truth.records(row)
    front = solve(question, spy, budget, solvers=[solver])
    assert spy.n_rows <= budget
    for frame in spy.seen[1:]:
        assert not any(truth.breaches(c, x, data, rules) for c in truth.records(frame))
    assert (
        (wiggly_score(front.rows) >= target.at_least) == (front.objectives.target_gap == 0)
    ).all()
    costs = truth.costs(data, row, front.rows)
    np.testing.assert_allclose(front.objectives.iloc[:, 1:].astype(float), costs, atol=1e-12)
    assert truth.non_dominated(front.objectives).all()
    assert solve(question, wiggly_score, budget, solvers=[solver]).to_json() == front.to_json()


@every_solver
def test_the_finish_leaves_every_solvers_answer_minimal_and_tight(solver):
    front = solve(SUM_OF_TWO, lambda d: d.a + d.b, solvers=[solver])
    (best,) = truth.records(front.select(1).rows)
    assert (best["a"] + best["b"], best["c"]) == (9, 0)


@every_solver
def test_only_a_solver_that_covered_the_space_proves_that_none_exists(solver):
    front = solve(SUM_OF_TWO, lambda d: d.a, solvers=[solver])
    assert front.status == ("none_exists" if solver is Enumeration else "none_found")


@every_solver
def test_a_solver_starts_from_what_an_earlier_one_found(solver):
    spy = Spy(lambda d: d.a + d.b)
    solve(SUM_OF_TWO, spy, solvers=[Blind, solver])
    searched = pd.concat(spy.seen[:-1])
    assert not searched.duplicated().any()


@every_solver
@pytest.mark.parametrize("budget", [*range(2, 26), 60])
def test_no_budget_lets_a_row_through_unconfirmed(solver, budget):
    """The model's last bits fall the wrong way whenever it sees a row again."""
    seen = set()

    def fickle(d):
        again = d.a.isin(seen)
        seen.update(d.a)
        return d.a - 1e-12 * again

    data = pd.DataFrame({"a": [0, 19]})
    front = solve((data, data[:1], moc.Value(at_least=10), {}), fickle, budget, solvers=[solver])
    assert (front.valid.rows.a > 10).all()
    assert (front.strategies().rows.a > 10).all()
    assert front.status == ("found" if len(front.valid) else "none_found")
    assert budget < 60 or front.valid.rows.a[0] == 11


def test_rows_that_fail_when_scored_as_returned_are_not_called_valid():
    calls = itertools.count()
    data = pd.DataFrame({"a": range(20)})
    front = moc.Explainer(lambda d: d.a - 1e-12 * (next(calls) > 1), data).explain(
        {"a": 0}, moc.Value(at_least=10)
    )
    assert front.valid.rows.a.tolist() == [11]


def test_a_space_that_takes_the_whole_budget_can_still_be_proven_empty():
    assert solve(SUM_OF_TWO, lambda d: d.a, budget=8 * 8 * 3).status == "none_exists"


class Squared(Cost):
    def __init__(self, original):
        self.x = original.x

    def of_moves(self, features, values):
        return ((values - self.x[features]) / 1000) ** 2


def test_a_new_cost_steers_the_search_and_leaves_the_metric_alone():
    data = pd.DataFrame({"a": [0, 1000], "b": [0, 1000]})
    question = data, data[:1], moc.Value(at_least=1000), {}
    valid = solve(question, lambda d: 2 * d.a + d.b, 4000, cost=Squared).valid
    assert valid.objectives.distance[0] == pytest.approx(0.4**2 + 0.2**2, rel=0.01)
    to_data = truth.costs(data, data[:1], valid.rows)[:, 2]
    np.testing.assert_allclose(valid.objectives.data_distance, to_data, atol=1e-12)


@dataclass(frozen=True)
class Beyond(Target):
    size: float

    def _check(self, model):
        pass

    def _score(self, model, frame):
        value = model.predict(frame).astype(float)
        margins = np.column_stack([abs(value) - self.size, np.full(len(value), np.inf)])
        return Scores.of((-margins[:, 0]).clip(0), margins, value, np.nan)

    def _accepts(self, prediction):
        return abs(prediction) >= self.size

    def _goal(self, style):
        return f"{self.size} or more from zero"

    def _outcome(self, prediction, probability, style):
        return style.roughly(prediction)


def test_a_new_target_is_searched_worded_drawn_and_stored(tmp_path):
    explainer = moc.Explainer(lambda d: d.a - d.b, pd.DataFrame({"a": [0, 900], "b": [0, 900]}))
    (front,) = explainer.explain_many([[10, 0]], Beyond(300), checkpoint=tmp_path)
    assert front.select(1).to_text().startswith("If a had been 300 instead of 10")
    assert "wanted: 300 or more from zero" in repr(moc.ParetoSet.from_json(front.to_json()))
    assert explainer.plot_surface(front, "a", "b").get_xlabel() == "a"


def test_the_index_finds_the_rows_that_a_dict_finds():
    rng, index, known = np.random.default_rng(0), RowIndex(4), {}
    for _ in range(20):
        rows = rng.choice([0.0, -0.0, 1, 2, 4, -1, 0.5, 1e150, 1 + 2e-16], (500, 4))
        keys, n_before = list(map(tuple, rows)), len(known)
        assert index.find(rows).tolist() == [known.get(key, -1) for key in keys]
        for key in keys:
            known.setdefault(key, len(known))
        new = rows[index.new_among(rows)]
        assert list(map(tuple, new)) == list(known)[n_before:]
        index.append(new)
