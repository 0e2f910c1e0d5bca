"""The search for counterfactuals as a pymoo problem with four objectives."""

from itertools import count
from typing import Any

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.population import Population
from pymoo.core.problem import Problem

from moc.arrays import Floats, Ints
from moc.objectives.costs import OBJECTIVES, Costs
from moc.objectives.scoring import Scores
from moc.search.archive import Archive, Batch
from moc.space.region import Region


class Candidate(Individual):
    """An individual that knows its entry in the archive, where the operators look it up.

    A search makes thousands, so it leaves out the base class's gradients and constraint values.
    """

    evaluated: frozenset[str] = frozenset()

    def __init__(self, actions: Floats, entry: int) -> None:
        self.X, self.entry = actions, entry
        self.data: dict[str, Any] = {}


def entries_of(population: Population) -> Ints:
    return np.array([candidate.entry for candidate in population.tolist()], dtype=np.intp)


class CounterfactualProblem(Problem):
    """The variables are one row's actions, as floats of mixed meaning.

    The problem never calls the model. Whoever drives the search scores the ``pending`` rows and
    passes the scores to ``evaluate``, so that many searches can share one call.
    """

    pending: Batch

    def __init__(self, region: Region, costs: Costs, archive: Archive) -> None:
        super().__init__(n_var=len(region.x), n_obj=len(OBJECTIVES), requires_kwargs=True)
        self.region, self.costs, self.archive = region, costs, archive

    def new_candidates(self, actions: Floats) -> tuple[Floats, Floats, Ints]:
        """The actions that are allowed and not yet scored, their rows, and their positions."""
        actions, rows, allowed = self.region.settle(actions)
        kept = np.flatnonzero(allowed)
        kept = kept[self.archive.unseen(rows[kept])]
        return actions[kept], rows[kept], kept

    def measure(self, actions: Floats, rows: Floats) -> Batch:
        return Batch(actions, rows, *self.costs.objectives(rows, actions != self.region.x))

    def offer(self, batch: Batch) -> Population:
        """Make the batch the next to be scored."""
        self.pending = batch
        candidates = map(Candidate, batch.actions, count(self.archive.size))
        return np.fromiter(candidates, dtype=object, count=len(batch)).view(Population)

    def _evaluate(self, x: Floats, out: dict[str, Any], *, scores: Scores) -> None:
        out["F"] = self.archive.objectives[self.archive.add(self.pending, scores)]
