"""pymoo's individuals and populations, tied to the archive."""

from functools import partial
from itertools import count
from operator import attrgetter
from typing import Any

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.population import Population

from moc.common.arrays import Floats, Ints
from moc.problem.problem import Candidates, Problem
from moc.search.archive import Archive


class Member(Individual):
    """A search makes thousands, so each only points to its entry in the archive."""

    def __init__(self, problem: Problem, archive: Archive, entry: int) -> None:
        self._problem, self._archive, self.entry = problem, archive, entry

    @property
    def F(self) -> Floats:
        return self._archive.objectives[self.entry]


class Offspring(Population):
    """Members that will be the archive's next entries, once their ``candidates`` are scored."""

    candidates: Candidates

    def set(self, *_: Any, **__: Any) -> None:
        """pymoo would stamp each with its generation, which the archive's order already tells."""


def offspring_of(candidates: Candidates, problem: Problem, archive: Archive) -> Offspring:
    members = map(partial(Member, problem, archive), count(archive.size))
    offspring: Any = np.fromiter(members, dtype=object, count=len(candidates)).view(Offspring)
    offspring.candidates = candidates
    return offspring


class Survivors(Population):
    """With their entries at hand, which every selection reads."""

    entries: Ints


def entries_of(population: Population) -> Ints:
    if hasattr(population, "entries"):
        return population.entries
    return np.fromiter(map(attrgetter("entry"), population.tolist()), np.intp, len(population))
