"""Actions, such as "raise income to at least 24", which can be applied to any row."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from moc.common.arrays import MISSING, Floats, Mask
from moc.data.features import Feature
from moc.data.grid import Grid
from moc.problem.space import Space

_DOUBLE_NOISE, _SINGLE_NOISE = 1e-15, 2e-7  # the relative error of a sum in float64 and float32


class Move(NamedTuple):
    """The part of an action that concerns one feature."""

    feature: int
    kind: Literal["at_least", "at_most", "level", "shift"]
    amount: float  # an encoded value, or the signed size of a shift


Action: TypeAlias = tuple[Move, ...]
"""An action's moves are in the order of the features, with at most one move for each."""


class Actions:
    """Many actions as arrays with one entry per move, so that all apply to a row at once."""

    def __init__(self, actions: Sequence[Action], features: Sequence[Feature]) -> None:
        self.sizes = np.array([len(action) for action in actions], dtype=np.intp)
        moves = [move for action in actions for move in action]
        self._owners = np.repeat(np.arange(len(actions)), self.sizes)
        self._features = np.array([move.feature for move in moves], dtype=np.intp)
        self._amounts = amounts = np.array([move.amount for move in moves])
        kinds = np.array([move.kind for move in moves], dtype=str)
        self._is_shift = kinds == "shift"
        self._least = np.where(kinds == "at_most", -np.inf, amounts)
        self._most = np.where(kinds == "at_least", np.inf, amounts)
        is_narrow = np.array([feature.storage == "float32" for feature in features])
        self._noise = np.where(is_narrow, _SINGLE_NOISE, _DOUBLE_NOISE)[self._features]

    def __len__(self) -> int:
        return len(self.sizes)

    def taken_in(self, space: Space) -> tuple[Floats, Mask]:
        """One person's row after each action, and whether the action is possible for them.

        An action is possible if it changes something and all its values may be set. No move is cut
        short to fit.
        """
        own, shifts = space.x[self._features], self._is_shift
        new = np.where(own == MISSING, self._amounts, own.clip(self._least, self._most))
        is_in_full = np.ones(len(new), dtype=bool)
        new[shifts], is_in_full[shifts] = self._shifted(space.grid, own[shifts])
        is_barred = ~(is_in_full & space.grid.allows(new, self._features))
        values = np.tile(space.x, (len(self), 1))
        values[self._owners, self._features] = new
        allowed = np.bincount(self._owners[is_barred], minlength=len(self)) == 0
        return values, allowed & (values != space.x).any(axis=1)

    def _shifted(self, grid: Grid, own: Floats) -> tuple[Floats, Mask]:
        """The values after the shifts, and whether each shift could be made in full.

        A value that falls between two multiples of the step goes on to the next.
        """
        j, amounts = self._features[self._is_shift], self._amounts[self._is_shift]
        wanted, way, step = own + amounts, np.sign(amounts), grid.step[j]
        noise = self._noise[self._is_shift] * (abs(own) + abs(amounts))
        new = grid.nearest_action(wanted, j)
        new = grid.nearest_action(new + way * step * ((wanted - new) * way > noise), j)
        beyond = (new - wanted) * way
        is_in_full = (abs(beyond) <= noise) | ((beyond > 0) & (beyond < step - noise))
        return new, is_in_full & (own != MISSING)
