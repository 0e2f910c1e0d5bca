"""Multi-objective counterfactual explanations."""

from importlib.metadata import version

from moc import datasets
from moc.batch.per_row import PerRow
from moc.data.causal import Causal
from moc.data.prototypes import prototypes
from moc.explainer import Explainer
from moc.models.retraining import refit
from moc.problem.constraints import Constraints
from moc.problem.constraints.linear import Linear
from moc.problem.targets import Probability, Value
from moc.recourse.paths.path import Path
from moc.recourse.shared.shared_actions import SharedActions
from moc.results.advice import Advice
from moc.results.counterfactuals import Counterfactuals
from moc.results.explanations import Explanations
from moc.results.pareto_set import ParetoSet
from moc.results.review import Review
from moc.search.budget import Search

__version__ = version("moc-counterfactuals")
__all__ = [
    "Advice",
    "Causal",
    "Constraints",
    "Counterfactuals",
    "Explainer",
    "Explanations",
    "Linear",
    "ParetoSet",
    "Path",
    "PerRow",
    "Probability",
    "Review",
    "Search",
    "SharedActions",
    "Value",
    "datasets",
    "prototypes",
    "refit",
]
