"""Means by group of people, with bootstrap intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import Floats
from moc.common.checks import require_known
from moc.data.schema import Schema

MEASURES = ("share_need", "share_found", "distance", "n_changes")
_RESAMPLES = 2000  # so that 50 of them lie beyond each end of a 95% interval
_RESAMPLES_AT_ONCE = 100  # bounds the memory


def as_groups(groups: Any, rows: pd.DataFrame, schema: Schema) -> pd.Series:
    """One label for each row."""
    one_hot = {f.name: f for f in schema.features if f.kind == "one-hot"}
    names = [*one_hot, *rows.columns]
    if np.isscalar(groups) or (isinstance(groups, tuple) and groups in names):
        require_known(groups, names, "column", "groups")
        if feature := one_hot.get(groups):
            return pd.Series(map(feature.value, feature.encode(rows)))
        return rows[groups]
    if isinstance(groups, pd.Series) and not groups.index.equals(rows.index):
        if not (groups.index.is_unique and rows.index.isin(groups.index).all()):
            raise ValueError(
                "groups has an index that does not match the rows'. "
                "To match by position, pass groups.to_numpy()."
            )
        return groups.loc[rows.index]
    if len(groups) != len(rows):
        raise ValueError(f"groups has {len(groups)} labels for {len(rows)} rows. Give one each.")
    return pd.Series(groups)


def denominators(statuses: Sequence[str]) -> dict[str, int]:
    """A row that failed counts as needing a change, and as having no strategy."""
    return {
        "n_rows": len(statuses),
        "n_need": len(statuses) - statuses.count("already_met"),
        "n_found": statuses.count("found"),
        "n_failed": statuses.count("failed"),
    }


def members_of(people: pd.DataFrame, groups: pd.Series) -> tuple[pd.Index, list[pd.DataFrame]]:
    codes, labels = pd.factorize(groups, sort=True, use_na_sentinel=False)
    index = pd.Index(labels, name="group", tupleize_cols=False)
    return index, [people[codes == code] for code in range(len(labels))]


def means(people: pd.DataFrame, groups: pd.Series, confidence: float, seed: int) -> pd.DataFrame:
    """From each person's ``status``, ``distance`` and ``n_changes``."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence}.")
    rng, records = np.random.default_rng(seed), []
    index, parts = members_of(people, groups)
    for members in parts:
        need, found = members.status != "already_met", members.status == "found"
        record: dict[str, Any] = denominators(members.status.tolist())
        samples = (need, found[need], members.distance[found], members.n_changes[found])
        for name, sample in zip(MEASURES, samples, strict=True):
            estimate = _mean_with_interval(sample.to_numpy(float), confidence, rng)
            record |= dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))
        records.append(record)
    columns = [*denominators([]), *(m + end for m in MEASURES for end in ("", "_low", "_high"))]
    return pd.DataFrame(records, index, columns)


def _mean_with_interval(sample: Floats, confidence: float, rng: np.random.Generator) -> list[float]:
    from scipy.stats import bootstrap

    if len(sample) < 2:
        return [sample[0] if len(sample) else np.nan, np.nan, np.nan]
    interval = bootstrap(
        (sample,),
        np.mean,
        n_resamples=_RESAMPLES,
        batch=_RESAMPLES_AT_ONCE,
        confidence_level=confidence,
        method="percentile",
        random_state=rng,
    ).confidence_interval
    return [sample.mean(), interval.low, interval.high]
