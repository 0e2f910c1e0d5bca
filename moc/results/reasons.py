"""The reasons for a decision, as a table."""

import warnings

import pandas as pd

from moc.data.original import Original
from moc.results.result import Reasons


def reasons_frame(reasons: Reasons, original: Original) -> pd.DataFrame:
    if note := caveat(reasons):
        warnings.warn(note, stacklevel=3)
    features = [original.schema.features[j] for j in reasons.features]
    typical = [feature.value(code) for feature, code in zip(features, reasons.typical, strict=True)]
    frame = pd.DataFrame(
        {
            "feature": pd.Series([feature.name for feature in features], dtype=object),
            "value": pd.Series([original.value(j) for j in reasons.features], dtype=object),
            "typical": pd.Series(typical, dtype=object),
            "shortfall": pd.Series(reasons.shortfall, dtype=float),
            "responsive": pd.Series(reasons.responsive, dtype=float),
        }
    )
    frame.attrs["n_near"] = reasons.n_near
    return frame


def caveat(reasons: Reasons) -> str:
    """For the analyst: why the reasons are absent or in doubt, if they are."""
    if reasons.error:
        return f"The reasons were not worked out. {reasons.error}"
    if reasons.rest_on_few:
        return (
            f"Too few rows near the cut-off: only {reasons.n_near} of the data lie at or just "
            "above it, so the reasons rest on the nearest rows that there are, and are less "
            "certain. Give the Explainer more data."
        )
    return ""
