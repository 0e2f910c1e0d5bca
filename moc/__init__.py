"""Multi-objective counterfactual explanations."""

from importlib.metadata import version

from moc import datasets
from moc.counterfactuals import Counterfactuals, ParetoSet
from moc.explainer import Explainer
from moc.objectives.targets import Probability, Value
from moc.search.settings import Search
from moc.space.constraints import Constraints

__version__ = version("moc-counterfactuals")
__all__ = [
    "Constraints",
    "Counterfactuals",
    "Explainer",
    "ParetoSet",
    "Probability",
    "Search",
    "Value",
    "datasets",
]
