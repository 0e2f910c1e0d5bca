"""The search is pymoo's NSGA-II, on the problem that users get."""

import numpy as np
import pandas as pd
import pytest
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.population import Population

import moc
from moc.search.nsga2 import mating, survival
from moc.search.nsga2.operators import Blend, Moves
from tests.tables import QUICK, Spy

pytestmark = pytest.mark.core

DATA = pd.DataFrame(np.random.default_rng(0).random((300, 8)), columns=list("abcdefgh"))
QUESTION = DATA.iloc[0] / 2, moc.Value(at_least=1.5)


def score(d):
    return d.a + d.b + d.c * d.d


def watch(monkeypatch, owner, method, before):
    original = getattr(owner, method)

    def watched(*args, **options):
        before(*args, **options)
        return original(*args, **options)

    monkeypatch.setattr(owner, method, watched)


def test_each_generation_is_one_call_and_has_the_public_problems_objectives(monkeypatch):
    told, spy = [], Spy(score)
    watch(monkeypatch, NSGA2, "advance", lambda _, infills: told.append(infills.get("X", "F")))
    moc.Explainer(spy, DATA).explain(*QUESTION, search=QUICK)

    problem = moc.Explainer(score, DATA).problem(*QUESTION)
    assert len(told) > 3
    for (X, F), scored in zip(told, spy.seen[1:], strict=False):
        pd.testing.assert_frame_equal(problem.decode(X), scored, check_exact=True)
        np.testing.assert_array_equal(problem.evaluate(X), F)


def test_every_parent_is_a_survivor(monkeypatch):
    populations, strangers, n_parents = [], [], []

    def note_parents(actions):
        survivors = set(map(tuple, populations[-1]))
        strangers.extend(x for x in map(tuple, actions) if x not in survivors)
        n_parents.append(len(actions))

    def note_population(_mating, problem, pop, *_, **__):
        populations.append(problem._unpack(pop.get("X"))[0])

    def note_mutated(moves, entries, _chosen):
        note_parents(moves._guide.archive.actions[entries])

    def note_blended(_blend, _problem, first, second, _rng):
        note_parents(np.vstack([first, second]))

    watch(monkeypatch, mating.ScreenedMating, "do", note_population)
    watch(monkeypatch, Moves, "children", note_mutated)
    watch(monkeypatch, Blend, "children", note_blended)
    search = moc.Search(max_evaluations=600, population=30)
    moc.Explainer(score, DATA).explain(*QUESTION, search=search)
    assert [len(population) for population in populations[1:4]] == [30, 30, 30]
    assert sum(n_parents) > 30 * len(populations)
    assert strangers == []


def test_the_operators_work_through_pymoos_own_interface(monkeypatch):
    seen = []
    watch(monkeypatch, mating.ScreenedMating, "do", lambda *args, **_: seen.append(args[:3]))
    moc.Explainer(score, DATA).explain(*QUESTION, search=QUICK)
    breeder, problem, pop = seen[-1]
    X = pop.get("X")
    children = breeder._mutation.do(problem, Population.new(X=X), seed=0).get("X")
    assert not problem.decode(children).equals(problem.decode(X))
    child = Blend().do(problem, Population.new(X=X), parents=[[0, 1]], seed=0).get("X")
    first, second, between = problem.decode(np.vstack([X[:2], child])).to_numpy()
    assert ((first - between) * (second - between) <= 0).all()


def test_survival_goes_by_rank_then_by_crowding_and_caps_the_misses():
    line = [[0, d, 1, 1 - d] for d in (0, 0.1, 0.11, 0.12, 0.6, 1)]
    dominated, misses = [0, 0.5, 2, 0.9], [[1, 0, 1, 0], [2, 0, 0, 0]]
    order = survival.best_first(
        np.array([*line, dominated, *misses]), np.arange(9) != 6, 4
    ).tolist()
    assert order == [0, 5, 7, 4, 3, 1, 2, 6, 8]
