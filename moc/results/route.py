"""A route from a row to a counterfactual."""

from dataclasses import dataclass

import pandas as pd

from moc.arrays import Floats
from moc.space.schema import Schema


@dataclass(frozen=True, eq=False)
class Route:
    schema: Schema
    ends: Floats  # the row and the counterfactual, encoded
    chain: Floats  # every row of the route, encoded; empty if there is none
    rows: pd.DataFrame
    steps: Floats  # the Gower distance from each row to the next
    predictions: pd.Series
    probabilities: pd.DataFrame
    obstacle: str  # why there is no route, if there is none
    ground: Floats  # a sample of the data, to draw behind it
