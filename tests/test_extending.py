"""An objective and a kind of constraint are each one new class, with no edit to the library."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize
from sklearn.linear_model import LinearRegression

import moc
from moc.batch.checkpoint import Checkpoint
from moc.batch.dispatch import run_batch
from moc.problem.constraints.base import Constraint
from moc.problem.constraints.clauses import Clause
from moc.problem.objectives import Objective
from tests import truth
from tests.tables import Spy

pytestmark = pytest.mark.core

DATA = pd.DataFrame(np.random.default_rng(0).integers(0, 41, (300, 4)), columns=list("abcd"))
ROW, TARGET = DATA[:1] * 0 + [10, 10, 10, 30], moc.Value(at_least=100)
PRICES = np.array([9.0, 3.0, 1.0, 0.5])


def score(d):
    return 3 * d.a + 2 * d.b + d.c


def euros(rows):
    return abs(rows - ROW.to_numpy()).to_numpy() @ PRICES


class Euros(Objective):
    name = "euros in $"

    def values(self, problem, candidates):
        return abs(candidates.rows - problem.original.x) @ PRICES


class Excess(Objective):
    name, needs_model = "excess", True

    def values(self, problem, candidates):
        return -candidates.scores.prediction


@dataclass(frozen=True)
class OnlyChecked(Constraint):
    """The sum of all the features stays as it is."""

    def check(self, space, rows):
        return rows.sum(axis=1) == space.x.sum()

    def describe(self):
        return [Clause.text("the total stays the same")]


class ConstantSum(OnlyChecked):
    def repair(self, space, actions, priority):
        actions[:, -1] += space.x.sum() - actions.sum(axis=1)
        actions[:] = space.grid.snap(actions)


def extended(job, objective=None, constraint=None):
    objectives = [*job.objectives, *filter(None, [objective])]
    return replace(
        job, objectives=objectives, constraints=[*job.constraints, *filter(None, [constraint])]
    )


def job_with(*parts, model=score):
    return extended(moc.Explainer(model, DATA)._job(TARGET), *parts)


@pytest.fixture(scope="module")
def every_valid_row():
    rows = pd.DataFrame(np.indices((41,) * 3).reshape(3, -1).T, columns=list("abc"))
    rows["d"] = 60 - rows.sum(axis=1)
    return rows[rows.d.between(0, 40) & (score(rows) >= 100)]


@pytest.fixture(scope="module")
def front():
    return moc.ParetoSet(job_with(Euros(), ConstantSum()).solve(ROW))


def test_both_are_searched(front, every_valid_row):
    assert list(front.objectives)[4:] == [Euros.name]
    np.testing.assert_allclose(front.objectives[Euros.name], euros(front.rows))
    assert (front.rows.sum(axis=1) == 60).all()
    assert truth.non_dominated(front.objectives).all()
    assert not truth.non_dominated(front.objectives.iloc[:, :4]).all()

    cheapest = euros(front.valid.best({Euros.name: 1}).rows)[0]
    unaware = moc.ParetoSet(job_with(None, ConstantSum()).solve(ROW))
    assert cheapest <= 1.05 * euros(every_valid_row).min()
    assert cheapest < euros(unaware.valid.rows).min()
    closest = (abs(every_valid_row - ROW.to_numpy()) / (DATA.max() - DATA.min())).mean(axis=1).min()
    assert front.valid.objectives.distance[0] == pytest.approx(closest)


def test_both_are_stored(front):
    restored = moc.ParetoSet.from_json(front.to_json())
    pd.testing.assert_frame_equal(restored.to_frame(), front.to_frame())
    assert restored.to_json() == front.to_json()
    assert "the total stays the same" in restored.to_html()
    assert restored.hypervolume([40, 1, 4, 1, 500]) > 0


def test_the_objective_is_plotted(front):
    ax = front.plot_tradeoff("distance", Euros.name)
    (valid,) = [each for each in ax.collections if each.get_label() == "valid"]
    np.testing.assert_array_equal(
        valid.get_offsets(), front.valid.objectives[["distance", Euros.name]]
    )
    assert ax.get_ylabel() == r"euros in \$"
    panels = front.plot_tradeoff(all_pairs=True)
    assert sum(panel.has_data() for panel in panels.flat) == 10


def test_pymoo_gets_both():
    problem = job_with(Euros(), OnlyChecked()).problem(ROW)
    F, G = problem.evaluate(X := np.random.default_rng(0).uniform(problem.xl, problem.xu, (99, 8)))
    np.testing.assert_allclose(F[:, 4], euros(problem.decode(X)))
    np.testing.assert_array_equal(G[:, 0], problem.decode(X).sum(axis=1) != 60)
    found = minimize(job_with(Euros()).problem(ROW), NSGA2(pop_size=20), ("n_gen", 2), seed=0)
    assert found.F.shape[1] == 5


def test_a_constraint_that_only_checks_keeps_rows_from_the_model():
    spy = Spy(score)
    job_with(None, OnlyChecked(), model=spy).solve(ROW)
    assert spy.n_rows > 1
    assert (pd.concat(spy.seen).sum(axis=1) == 60).all()


def test_an_objective_may_need_the_model():
    front = moc.ParetoSet(job_with(Excess()).solve(ROW))
    np.testing.assert_array_equal(front.objectives.excess, -score(front.rows))
    assert front.objectives.excess.min() <= -0.98 * 6 * 40


def test_workers_get_both_and_a_checkpoint_tells_them_apart(tmp_path, front):
    job, rows, weights = job_with(Euros(), ConstantSum()), pd.concat([ROW, ROW]), np.ones(4)
    for n_jobs in (2, 1):
        results = run_batch([job], rows, n_jobs, False, Checkpoint(tmp_path, [job], rows, weights))
        assert moc.ParetoSet(results[1]).to_frame().equals(front.to_frame())
    with pytest.raises(ValueError, match="differs in objectives"):
        Checkpoint(tmp_path, [job_with(None, ConstantSum())], rows, weights)
    with pytest.raises(ValueError, match="differs in constraints"):
        Checkpoint(tmp_path, [job_with(Euros())], rows, weights)


def test_advice_keeps_the_constraint_and_names_it_when_it_binds():
    def advise(target):
        (job,) = moc.Explainer(score, DATA)._advice_jobs(None, target, None, None)
        return moc.Advice(extended(job, Euros(), ConstantSum()).solve(ROW))

    advice = advise(TARGET)
    assert advice.status == "found"
    assert (advice.rows.sum(axis=1) == 60).all()
    np.testing.assert_allclose(advice.objectives[Euros.name], euros(advice.rows))
    letter = advise(moc.Value(at_least=200)).to_text()
    assert "There would be a plan if we dropped this limit: the total stays the same." in letter


def test_a_proof_refuses_the_constraint_by_name():
    job = job_with(None, ConstantSum(), model=LinearRegression().fit(DATA, score(DATA)))
    predictor = job.predictor.for_proofs(job.dataset)
    with pytest.raises(ValueError, match="'the total stays the same' is no bound"):
        replace(job, predictor=predictor, search=moc.Search(exact=True))
