"""How far past the decision boundary a score lies; negative for a miss."""

import numpy as np

from moc.common.arrays import Floats
from moc.search.archive import ORIGINAL, Archive

_UNSEEN_THRESHOLD = 0.5  # log odds past the best miss, where an unknown threshold is assumed


def surplus_at_edges(archive: Archive) -> tuple[Floats, Floats]:
    """Per entry, the surplus at the edge that the row must cross, and at the other edge."""
    margins = archive.scores.margins[: archive.size]
    near = int(margins[ORIGINAL].argmin())
    margin, far = margins[:, near], margins[:, 1 - near]
    # A model may have a threshold of its own, which then lies between its misses and its hits.
    is_valid = archive.is_valid[: archive.size]
    highest_miss = margin[1:][~is_valid[1:] & (far[1:] >= 0)].max(initial=-np.inf)
    lowest_hit = margin[is_valid].min(initial=np.inf)
    if highest_miss <= 0 <= lowest_hit:
        return margin, far
    if not is_valid.any():
        return margin - highest_miss - _UNSEEN_THRESHOLD, far
    if highest_miss < lowest_hit and np.isfinite(highest_miss):
        return margin - (highest_miss + lowest_hit) / 2, far
    return margin - lowest_hit, far
