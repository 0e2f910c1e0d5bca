"""The outcome that is wanted."""

from typing import Any

from moc.common.checks import as_tuple
from moc.problem.targets.base import Edge, Scores, Target, Term, plain
from moc.problem.targets.intervals import Probability, Value
from moc.problem.targets.labels import Labels

__all__ = ["Edge", "Probability", "Scores", "Target", "Term", "Value", "as_target"]


def as_target(target: Any) -> Target:
    """Whatever is not a ``Target`` yet stands for one label, or for any of several."""
    if isinstance(target, Target):
        return target
    labels = as_tuple(target)
    if not labels or any(isinstance(label, Target) or callable(label) for label in labels):
        raise ValueError(
            "target must be a label, a set of labels, a moc.Probability or a moc.Value, "
            f"not {target!r}."
        )
    return Labels(tuple(dict.fromkeys(plain(label) for label in labels)))
