"""Sort the rows into those that pass, those in need and those that raise."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from moc.common.arrays import Ints
from moc.data.dataset import FEW_RECORDS
from moc.recourse.shared.people import People, Trial

_LEAST_IN_NEED = 2 * FEW_RECORDS


def require_rows(n_rows: int) -> None:
    if n_rows < _LEAST_IN_NEED:
        raise _too_few(f"there are only {n_rows} in all")


class Screening:
    """Raises whenever too few people in need are left for a review.

    Attributes
    ----------
    is_met
        Per row, whether it meets the target as it is.
    need
        The positions of the rows that miss it, and have not raised.
    """

    def __init__(self, people: People) -> None:
        self.is_met, self._errors = np.zeros(len(people.rows), dtype=bool), dict[int, str]()
        for i, trial in people.trials([]):
            if isinstance(trial, Trial):
                self.is_met[i] = trial.is_met
            else:
                self._errors[i] = f"{type(trial).__name__}: {trial}"
        self.need: Ints = np.flatnonzero(~self.is_met)
        self.leave_out({})

    def leave_out(self, errors: Mapping[int, str]) -> None:
        self._errors |= errors
        self.need = np.setdiff1d(self.need, list(self._errors))
        n_rows, n_need, n_failed = len(self.is_met), len(self.need), len(self._errors)
        if n_need >= _LEAST_IN_NEED:
            return
        if self.is_met.all():
            raise ValueError(
                f"All {n_rows:,} rows already meet the target, so there is nobody to review. "
                "Pass rows that miss it, or check the target."
            )
        if n_need + n_failed < _LEAST_IN_NEED:
            raise _too_few(f"only {n_need} of these {n_rows:,} do")
        raise ValueError(
            f"Too few rows are left for a review, as {n_failed:,} of the {n_rows:,} failed. "
            f"The first: {self._errors[min(self._errors)]}"
        )

    def warn_of_errors(self, labels: pd.Index) -> None:
        """An error may quote its row, so the review itself holds none."""
        if self._errors:
            first = min(self._errors)
            warnings.warn(
                f"{len(self._errors):,} of {len(labels):,} rows failed and are left out of the "
                f"review. The first is {labels[[first]].tolist()[0]!r}: {self._errors[first]}",
                stacklevel=6,
            )


def _too_few(count: str) -> ValueError:
    return ValueError(
        f"Too few rows for a review: it needs at least {_LEAST_IN_NEED} that miss the target, and "
        f"{count}. Pass a few hundred, or use advise_many."
    )
