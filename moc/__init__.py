"""Multi-objective counterfactual explanations."""

from importlib.metadata import version

from moc import datasets
from moc.counterfactuals import Counterfactuals, ParetoSet
from moc.explainer import Explainer
from moc.explanations import Explanations
from moc.objectives.targets import Probability, Value
from moc.path import Path
from moc.retraining import refit
from moc.search.settings import Search
from moc.space.causal import Causal
from moc.space.constraints import Constraints

__version__ = version("moc-counterfactuals")
__all__ = [
    "Causal",
    "Constraints",
    "Counterfactuals",
    "Explainer",
    "Explanations",
    "ParetoSet",
    "Path",
    "Probability",
    "Search",
    "Value",
    "datasets",
    "refit",
]
