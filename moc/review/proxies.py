"""Which features, each by itself, tell a protected group from the rest."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from moc.common.arrays import Floats, Ints, Mask
from moc.data.dataset import Dataset
from moc.review.columns import OTHERS, Column

_LEAST_AUC = 0.7
_LEAST_SHARE = 0.05  # A smaller group is told apart by too much, and by chance.
_ERROR_RATE = 1e-4  # This is low, as each pair of a feature and a group is a test.


class Proxy(NamedTuple):
    """The protected group that a feature predicts best."""

    protected: Hashable
    group: str
    auc: float


def proxies(columns: Sequence[Column], dataset: Dataset) -> dict[int, Proxy]:
    """By the position of each feature that is a proxy. ``columns`` has the features first."""
    features = dataset.schema.features
    of_rows = of_data = columns[: len(features)]
    # The rows may be only the rejected, among whom features go together that otherwise do not.
    if dataset.has_records and dataset.has_rows and len(dataset.sample) >= len(columns[0].codes):
        pairs = zip(features, dataset.marginals.T, strict=True)
        of_data = [Column(feature, codes, dataset.sample) for feature, codes in pairs]
    found: dict[int, Proxy] = {}
    for position, column in enumerate(columns):
        if not column.is_protected:
            continue
        among, own = (of_data, of_data[position]) if position < len(features) else (of_rows, column)
        bins = {j: each.bins() for j, each in enumerate(among) if not columns[j].is_protected}
        for group, members in own.groups().items():
            if group in (OTHERS, "missing") or abs(members.mean() - 0.5) > 0.5 - _LEAST_SHARE:
                continue
            for j, their_bins in bins.items():
                if (auc := _auc(their_bins, members)) >= (
                    found[j].auc if j in found else _LEAST_AUC
                ):
                    found[j] = Proxy(column.feature.name, group, auc)
    return found


def _auc(bins: Ints, members: Mask) -> float:
    """How well a bin's share of members, among the other half of the people, ranks them first.

    It is 0.5 if chance could explain it.
    """
    guess: Floats = np.empty(len(bins))
    is_even = np.random.default_rng(0).permutation(len(bins)) % 2 == 0
    for half in (is_even, ~is_even):
        n, n_members = (
            np.bincount(bins[~half], w[~half], bins.max() + 1) for w in (~half, members)
        )
        guess[half] = ((n_members + members.mean()) / (n + 1))[bins[half]]
    test = stats.mannwhitneyu(guess[members], guess[~members], alternative="greater")
    return test.statistic / members.sum() / (~members).sum() if test.pvalue < _ERROR_RATE else 0.5
