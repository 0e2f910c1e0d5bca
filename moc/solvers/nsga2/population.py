"""pymoo's individuals and populations, tied to the archive."""

from itertools import count
from typing import Any

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.population import Population

from moc.common.arrays import Floats, Ints
from moc.problem.problem import CounterfactualProblem
from moc.solvers.archive import Archive, Candidates


class Member(Individual):
    """A search makes thousands, so it leaves out the base class's gradients and constraints."""

    evaluated: frozenset[str] = frozenset()

    def __init__(self, variables: Floats, entry: int) -> None:
        self.X, self.entry = variables, entry
        self.data: dict[str, Any] = {}


class Offspring(Population):
    """Members that will be the archive's next entries, once their ``candidates`` are scored."""

    candidates: Candidates


def offspring_of(
    candidates: Candidates, problem: CounterfactualProblem, archive: Archive
) -> Offspring:
    members = map(Member, problem._pack(candidates.actions), count(archive.size))
    offspring: Any = np.fromiter(members, dtype=object, count=len(candidates)).view(Offspring)
    offspring.candidates = candidates
    return offspring


def entries_of(population: Population) -> Ints:
    return np.array([member.entry for member in population.tolist()], dtype=np.intp)
