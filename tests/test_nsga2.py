"""The search is pymoo's NSGA-II, on the problem that users get."""

import numpy as np
import pandas as pd
import pytest
from pymoo.algorithms.moo.nsga2 import NSGA2

import moc
from moc.search.archive import Archive
from moc.search.nsga2 import mating, survival
from moc.search.nsga2.operators import Blend, Moves
from moc.search.nsga2.population import entries_of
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
    told, archives, spy = [], [], Spy(score)
    watch(monkeypatch, NSGA2, "advance", lambda _, infills: told.append(entries_of(infills)))
    watch(monkeypatch, Archive, "add", lambda archive, *_: archives.append(archive))
    moc.Explainer(spy, DATA).explain(*QUESTION, search=QUICK)

    problem = moc.Explainer(score, DATA).problem(*QUESTION)
    assert type(archives[0].problem) is type(problem)
    assert len(told) > 3
    for entries, scored in zip(told, spy.seen[1:], strict=False):
        np.testing.assert_array_equal(archives[0].rows[entries], scored)
        F = problem.evaluate(problem.encode(scored))
        np.testing.assert_array_equal(F, archives[0].objectives[entries])


def test_every_parent_is_a_survivor(monkeypatch):
    populations, strangers, n_parents = [], [], []

    def note_parents(actions):
        survivors = set(map(tuple, populations[-1]))
        strangers.extend(x for x in map(tuple, actions) if x not in survivors)
        n_parents.append(len(actions))

    def note_population(mating, _problem, pop, *_, **__):
        populations.append(mating._state.archive.actions[entries_of(pop)])

    def note_mutated(moves, entries, _chosen):
        note_parents(moves._state.archive.actions[entries])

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


def test_survival_goes_by_rank_then_by_crowding_and_caps_the_misses():
    line = [[0, d, 1, 1 - d] for d in (0, 0.1, 0.11, 0.12, 0.6, 1)]
    dominated, misses = [0, 0.5, 2, 0.9], [[1, 0, 1, 0], [2, 0, 0, 0]]
    order = survival.best_first(
        np.array([*line, dominated, *misses]), np.arange(9) != 6, 4
    ).tolist()
    assert order == [0, 5, 7, 4, 3, 1, 2, 6, 8]
