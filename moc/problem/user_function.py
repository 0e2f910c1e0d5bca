"""A function of the user's that gives each changed row a number, such as its price."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from moc.common import limits
from moc.common.arrays import Floats
from moc.common.checks import listing
from moc.common.threads import Pace

OfChanges: TypeAlias = Callable[[pd.DataFrame, pd.Series], Any]
"""It gets the changed rows and the original, and returns one number for each changed row."""
_EXAMPLE = "lambda new, old: 12 * (old.fee - new.fee)"


@dataclass(frozen=True)
class UserFunction:
    """Calls ``function(new, old)`` and checks its result. Errors name the argument ``option``."""

    function: OfChanges
    option: str
    _pace: Pace = field(default_factory=Pace, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(
                f"{self.option} must be a function such as {_EXAMPLE}, not {self.function!r}."
            )

    def __call__(self, new: pd.DataFrame, original: pd.DataFrame) -> Floats:
        """A finite number for each row of ``new``. The ``original`` is a frame of one row."""
        values = self.unchecked(new, original)
        for i in np.flatnonzero(~(abs(values) <= limits.MAGNITUDE))[:1]:
            shown = "NaN" if np.isnan(values[i]) else "infinity"
            shown = f"{values[i]:.3g}" if np.isfinite(values[i]) else shown
            raise ValueError(
                f"{self.option} gave {shown} for {_described(new.iloc[i], original.iloc[0])}. It "
                "must give a finite number for every row. To rule rows out, use constraints."
            )
        return values

    def unchecked(self, new: pd.DataFrame, original: pd.DataFrame) -> Floats:
        """The same, but a number may be NaN or infinite."""
        if not len(new):
            return np.empty(0)
        try:
            with np.errstate(all="ignore"), self._pace.call(len(new)):
                result = self.function(new.reset_index(drop=True).copy(), original.iloc[0].copy())
        except Exception as error:
            raise ValueError(
                f"{self.option} raised {type(error).__name__}: {error}. It gets a pandas frame of "
                f"changed rows and the original row as a Series, as in {_EXAMPLE}."
            ) from error
        if (shape := np.shape(result)) not in ((len(new),), (len(new), 1)):
            raise ValueError(
                f"{self.option} gave a result of the wrong length: shape {shape} for {len(new):,} "
                "rows. It must give one number per row, so sum over columns with axis=1."
            )
        values = pd.DataFrame(result).iloc[:, 0]
        if values.index.dtype.kind == "i":  # A function that sorts or groups may reorder the rows.
            values = values.sort_index(kind="stable")
        try:
            return values.to_numpy(dtype=float, na_value=np.nan, copy=True)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{self.option} must give numbers: {error}.") from error


def _described(new: pd.Series, old: pd.Series) -> str:
    is_blank = new.isna()
    changes = [f"{n!r} is {cell}" for n, cell in new[~is_blank].items() if str(cell) != str(old[n])]
    row = f"the row in which {' and '.join(changes[:3])}" if changes else "the unchanged row"
    return row + f", which lacks {listing(new.index[is_blank])}" * bool(is_blank.any())
