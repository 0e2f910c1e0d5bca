"""A quick forecast of what refits say about a row, which a search can afford for every row."""

import numpy as np

from moc.common.arrays import TINY, Floats
from moc.models.chance.design import Design
from moc.models.chance.surrogates import as_tree_sum, small_booster

_TRUST = 1.0
_LEAST_STD = 0.3  # of the typical one, as a booster's estimate of a small one may be negative


class Forecast:
    """Boosted trees that learn the refits' mean and standard deviation from some rows.

    The mean is a share of the model's own score, plus trees for the rest. That share is near 1 for
    a steady model, and less for one whose bumps come and go with its training data.
    """

    def __init__(self, design: Design, rows: Floats, own: Floats, refits: Floats) -> None:
        self._design, table, mean = design, design(rows), refits.mean(axis=0)

        def bumps(scores: Floats) -> Floats:
            fitted = small_booster(30, 16).set_params(random_state=0).fit(table, scores)
            return np.asarray(scores - fitted.predict(table))

        own_bumps = bumps(own)
        self._share = float(np.clip(bumps(mean) @ own_bumps / (own_bumps @ own_bumps + TINY), 0, 1))
        std = refits.std(axis=0, ddof=1)
        self._least_std = max(_LEAST_STD * float(np.median(std)), TINY)
        rest = small_booster(60, 16).set_params(random_state=0).fit(table, mean - self._share * own)
        self._rest = as_tree_sum(rest)
        self._std = as_tree_sum(small_booster(20, 8).set_params(random_state=0).fit(table, std))

    def __call__(self, rows: Floats, own: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation, given the model's own scores for the rows."""
        table = self._design(rows)
        mean = self._share * own + self._rest(table)[:, 0]
        return own + _TRUST * (mean - own), self._std(table)[:, 0].clip(self._least_std)
