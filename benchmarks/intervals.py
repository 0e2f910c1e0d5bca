"""95% intervals, by the bootstrap."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

_DRAWS = 1000


def with_interval(rows: pd.DataFrame, statistic: Callable[[pd.DataFrame], Any], digits: int) -> str:
    """The statistic and its interval, for other rows of the same tables and models."""
    rng, cells = np.random.default_rng(0), rows.groupby(["table", "model"]).indices.values()
    draws = (np.concatenate([rng.choice(of, len(of)) for of in cells]) for _ in range(_DRAWS))
    low, high = pd.Series([statistic(rows.iloc[draw]) for draw in draws]).quantile([0.025, 0.975])
    return f"{statistic(rows):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
