"""Apply the data's own rules to a request for advice. What the user has said comes first."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from moc.data.consequences import Mechanism
from moc.data.dataset import Dataset
from moc.data.gower import Neighbors
from moc.data.original import Original
from moc.data.rules import Formula, Order, Rules
from moc.problem.constraints.base import Constraint, bounds_of
from moc.problem.constraints.bounding import Only
from moc.problem.constraints.data_rules import DataRules
from moc.problem.constraints.linear import LinearConstraints
from moc.problem.costs import Effort, EffortFactors
from moc.problem.space import Space


class RuleKeeper:
    """Turns formulas into derived links of a dataset, and orders into a constraint."""

    def __init__(self, dataset: Dataset, rules: Rules) -> None:
        self.rules, self._dataset = rules, dataset
        self._datasets: dict[tuple[int, ...], Dataset] = {(): dataset}

    def applied(self, stated: Sequence[Constraint]) -> tuple[Dataset, list[Constraint]]:
        """The dataset and the further constraints for a request with these stated ones."""
        is_free = self._acted_on_directly(stated)
        formulas = {j: each for j, each in self._mechanism.formulas.items() if j not in is_free}
        if (key := tuple(formulas)) not in self._datasets:
            links = tuple(link for link in self._mechanism.links if link.child not in is_free)
            self._datasets[key] = self._dataset.with_mechanism(
                replace(self._mechanism, links=links)
            )
        linears = (
            n for each in stated if isinstance(each, LinearConstraints) for n in each.linears
        )
        rules = DataRules(tuple(formulas.values()), self.rules.orders, tuple(linears))
        return self._datasets[key], [rules] if rules.formulas or rules.orders else []

    def space_towards(
        self,
        goal: pd.DataFrame,
        original: Original,
        stated: Sequence[Constraint],
        neighbors: Neighbors,
    ) -> Space:
        """The space for a path. It has the rules if the goal keeps them, as a plan does."""
        dataset, rules = self.applied(stated)
        space = Space(original, dataset, [*stated, *rules], neighbors)
        if not rules:
            return space
        row = original.encode_variations(goal)
        breaks_a_formula = space.consequences.acted_on(row)[0, list(dataset.mechanism.formulas)]
        if space.admits(row)[0] and not breaks_a_formula.any():
            return space
        return Space(original, self._dataset, stated, neighbors)

    def notes(self) -> dict[Hashable, str]:
        """For ``Explainer.features``: what the rules say of each result and each lower column."""
        words = defaultdict(list)
        rules: list[Formula | Order] = [*self._mechanism.formulas.values(), *self.rules.orders]
        for rule in rules:
            words[rule.names[0]].append(rule.in_words())
        return {name: f"{', '.join(each)}: advice keeps that" for name, each in words.items()}

    @cached_property
    def _mechanism(self) -> Mechanism:
        return self._dataset.mechanism.with_formulas(self.rules.formulas, self._dataset.schema)

    def _acted_on_directly(self, stated: Sequence[Constraint]) -> set[int]:
        """The results that ``only`` lists without anything that they follow from."""
        mechanism, dataset = self._mechanism, self._dataset
        if not (mechanism.formulas and any(isinstance(each, Only) for each in stated)):
            return set()
        is_listed = bounds_of(stated, Original.blank(dataset.schema), dataset).is_actionable
        listed = set(np.flatnonzero(is_listed).tolist())
        return {j for j in listed & {*mechanism.formulas} if not listed & mechanism.ancestors(j)}


def passed_on_to_terms(effort: Effort, dataset: Dataset) -> Effort:
    """No action sets a formula's result, so its factors go to the moves that change it.

    A term keeps the factors that the user gave it.
    """
    if not isinstance(effort, EffortFactors):
        return effort
    factors, mechanism = dict(effort.by_direction), dataset.mechanism
    for link in reversed(mechanism.links):
        own = {way: factors[link.child, way] for way in (0, 1) if (link.child, way) in factors}
        if own and (formula := mechanism.formulas.get(link.child)):
            for j, rises in zip(link.parents, formula.rises_with, strict=True):
                for way, factor in own.items():
                    factors.setdefault((j, way if rises else 1 - way), factor)
    return replace(effort, by_direction=factors)
