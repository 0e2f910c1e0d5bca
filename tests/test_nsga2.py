"""The search is pymoo's NSGA-II, on the problem that users get."""

import numpy as np
import pandas as pd
import pytest
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance

import moc
from moc.search.archive import Archive
from moc.search.nsga2 import mating, operators, solver, survival
from moc.search.nsga2.screen import lead_over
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
    watch(monkeypatch, NSGA2, "advance", lambda _, infills: told.append(np.asarray(infills)))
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
    populations, parents = [], []
    watch(monkeypatch, solver, "mate", lambda _, population, n: populations.append(population))

    def note(entries):
        parents.extend(np.isin(entries, populations[-1]))

    watch(monkeypatch, mating, "_mutate", lambda _, each: note(np.concatenate([*each.values()])))
    watch(monkeypatch, operators, "blend", lambda _, *pairs: note(np.concatenate(pairs)))
    search = moc.Search(max_evaluations=600, population=30)
    moc.Explainer(score, DATA).explain(*QUESTION, search=search)
    assert [len(population) for population in populations[1:4]] == [30, 30, 30]
    assert len(parents) > 30 * len(populations)
    assert all(parents)


def test_survival_goes_by_rank_then_by_crowding_and_caps_the_misses():
    line = [[0, d, 1, 1 - d] for d in (0, 0.1, 0.11, 0.12, 0.6, 1)]
    dominated, misses = [0, 0.5, 2, 0.9], [[1, 0, 1, 0], [2, 0, 0, 0]]
    order = survival.best_first(
        np.array([*line, dominated, *misses]), np.arange(9) != 6, 4
    ).tolist()
    assert {0, 5} < set(order[:3])
    assert order[3:-1] == [4, 3, 1, 2, 6]
    assert order[-1] in (7, 8)


@pytest.mark.parametrize("n_obj", [4, 5, 9])
def test_crowding_is_pymoos_in_any_number_of_objectives_and_in_any_units(n_obj):
    objectives = np.random.default_rng(0).random((60, n_obj)) * 100.0 ** np.arange(n_obj)
    objectives[:, [0, 2]] = 0, 1
    order = survival.best_first(objectives, np.ones(60, dtype=bool), 60)
    crowding = calc_crowding_distance(np.delete(objectives, [0, 2], axis=1))
    np.testing.assert_array_equal(crowding[order], np.sort(crowding)[::-1])


@pytest.mark.parametrize("n_obj", [4, 5, 9])
def test_the_screen_drops_just_the_children_that_would_be_dominated(n_obj):
    rng = np.random.default_rng(0)
    front, children = rng.random((80, n_obj)), rng.random((200, n_obj))
    front[:, 0], children[:, 0] = 0, np.nan
    is_dominated = (front[None, :, 1:] <= children[:, None, 1:]).all(axis=2).any(axis=1)
    assert 0 < is_dominated.sum() < len(children)
    np.testing.assert_array_equal(lead_over(front, children) < 0, is_dominated)
    children[:, -1] = np.nan  # The last objective awaits the model.
    assert (lead_over(front, children) > 0).all()
