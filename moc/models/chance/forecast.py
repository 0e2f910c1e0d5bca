"""A quick forecast of what refits say about a row, which a search can afford for every row."""

import numpy as np
import pandas as pd

from moc.common.arrays import TINY, Floats
from moc.data.tables import assemble, values_of
from moc.models.chance.design import Design
from moc.models.chance.surrogates import as_tree_sum, small_booster
from moc.models.retraining import seeded
from moc.models.scores import DataScores

_VARIATIONS, _VARIATION_CELLS = (500, 4000), 150_000  # A wide table gets fewer rows.
_LEAST_STD = 0.3  # of the typical one, as a booster's estimate of a small one may be negative


class Forecast:
    """Boosted trees that learn the refits' mean and standard deviation from some rows.

    They see the model's own score, and learn only how far the mean lies from it. That is little for
    a steady model, and more for one whose bumps come and go with its training data.
    """

    def __init__(self, design: Design, rows: Floats, own: Floats, refits: Floats) -> None:
        self._design, table = design, np.column_stack([design(rows), own])
        drift, std = refits.mean(axis=0) - own, refits.std(axis=0, ddof=1)
        self._drift = as_tree_sum(seeded(small_booster(40, 16), 0).fit(table, drift))
        self._std = as_tree_sum(seeded(small_booster(20, 8), 0).fit(table, std))
        self._least_std = max(_LEAST_STD * float(np.median(std)), TINY)

    def __call__(self, rows: Floats, own: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation, given the model's own scores for the rows."""
        table = np.column_stack([self._design(rows), own])
        return own + self._drift(table)[:, 0], self._std(table)[:, 0].clip(self._least_std)


def variations(data: DataScores) -> pd.DataFrame:
    """Rows such as a search tries: rows of the data, with some features from other rows.

    Half of the other rows are among the best, so that many variations lie near a rare target.
    """
    rng, (n_rows, n_features) = np.random.default_rng(0), data.rows.shape
    n = int(np.clip(_VARIATION_CELLS // n_features, *_VARIATIONS))
    ranks = n_rows * rng.random((n, n_features)) ** rng.choice([1, 5], (n, 1))
    donors = np.argsort(-data.margins, kind="stable")[ranks.astype(int)]
    is_changed = rng.random((n, n_features)) < rng.uniform(0.1, 0.6, (n, 1))
    own = rng.integers(n_rows, size=n)
    sources = np.where(is_changed, donors, own[:, None])
    features = enumerate(data.schema.features)
    source_of = {name: sources[:, j] for j, feature in features for name in feature.columns}
    arrays = [values_of(cells).take(source_of.get(name, own)) for name, cells in data.table.items()]
    return assemble(arrays, data.table.columns)
