"""Targets: the outcome that a counterfactual must get from the model.

``base.py`` has the interface. ``labels.py``, ``intervals.py`` and ``outputs.py`` have the kinds.
"""

from collections.abc import Mapping
from typing import Any

from moc.common.checks import as_tuple
from moc.problem.targets.base import Edge, Target, Term, plain
from moc.problem.targets.intervals import Probability, Value
from moc.problem.targets.labels import Labels
from moc.problem.targets.outputs import Outputs

__all__ = ["Edge", "Probability", "Target", "Term", "Value", "as_target"]


def as_target(target: Any) -> Target:
    """Convert the user's ``target``: a label, several labels, a dict by output, or a ``Target``."""
    if isinstance(target, Target):
        return target
    if isinstance(target, Mapping):
        return Outputs.of(target)
    labels = as_tuple(target)
    if not labels or any(isinstance(label, Target) or callable(label) for label in labels):
        raise ValueError(
            "target must be a label, a set of labels, a moc.Probability or a moc.Value, "
            f"not {target!r}."
        )
    return Labels(tuple(dict.fromkeys(plain(label) for label in labels)))
