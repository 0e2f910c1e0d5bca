"""The table behind ``Explanations.allocate``: who gets which counterfactual under one budget."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from moc.common import limits
from moc.common.arrays import Floats
from moc.common.checks import non_negative, number, require_known
from moc.problem.objectives import DISTANCE, GAP, STANDARD_NAMES
from moc.results import knapsack
from moc.results.audits import one_per_row
from moc.results.result import Result


def allocate(
    results: Sequence[Result], budget: float, cost: str, values: Floats, are_advice: bool
) -> pd.DataFrame:
    if number(budget, "budget") < 0:
        raise ValueError(f"budget must be zero or more, not {budget!r}.")
    column = _column_of(cost, results, are_advice)
    offers = [_on_offer(result, are_advice) for result in results]
    costs = [objectives[:, column] for objectives in offers]
    gains = [
        value * (result.question.gap - objectives[:, GAP])
        for result, objectives, value in zip(results, offers, values, strict=True)
    ]
    positions = knapsack.solve(costs, gains, float(budget))
    spent, gained = np.zeros((2, len(results)))
    for i in np.flatnonzero(positions != knapsack.NONE):
        spent[i], gained[i] = costs[i][positions[i]], gains[i][positions[i]]
    # Costs of 0.1 and 0.2 fit a budget of 0.3, so their sum must not exceed it in its last digit.
    while (excess := spent.sum() - budget) > 0:
        dearest = spent.argmax()
        spent[dearest] = np.nextafter(spent[dearest] - excess, -np.inf)
    chosen = pd.Series(positions, dtype="Int64").mask(positions == knapsack.NONE)
    return pd.DataFrame({"counterfactual": chosen, "cost": spent, "gain": gained})


def as_values(value: Any, rows: pd.DataFrame) -> Floats:
    """What a drop in the gap is worth for each row, from the user's ``value``."""
    if value is None or isinstance(value, Real):
        given = pd.Series(non_negative(1 if value is None else value, "value"), rows.index)
    elif isinstance(value, str) or (isinstance(value, tuple) and value in list(rows.columns)):
        require_known(value, rows.columns, "column", "value")
        given = rows[value]
    elif np.ndim(value) == 1:
        given = one_per_row(value, rows, "value", "numbers")
    else:
        raise TypeError(
            "value must be a number, a column of the rows, or a list or Series with one number "
            f"per row, not {type(value).__name__}."
        )
    try:
        values: Floats = given.astype(object).to_numpy(na_value=np.nan).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"value must hold numbers: {error}.") from error
    for i in np.flatnonzero(~((values >= 0) & (values <= limits.MAGNITUDE)))[:1]:
        raise ValueError(
            f"value is {'NaN' if np.isnan(values[i]) else values[i]} for the row "
            f"{rows.index.tolist()[i]!r}. It must be a finite number, zero or more."
        )
    return values


def _column_of(cost: str, results: Sequence[Result], are_advice: bool) -> int:
    if not isinstance(cost, str):
        raise TypeError(
            f'cost must be the name of an objective, such as "euros", not {type(cost).__name__}. '
            'Give the function to explain_many, as minimize={"euros": function}.'
        )
    if not results:  # An empty batch does not know its objectives.
        return DISTANCE
    names = STANDARD_NAMES if are_advice else results[0].question.objectives
    columns = {name: m for m, name in enumerate(names)}
    columns |= {"effort": DISTANCE} if are_advice else {}
    require_known(cost, columns, "objective", "cost")
    return columns[cost]


def _on_offer(result: Result, are_advice: bool) -> Floats:
    """The objectives of the rows that the user sees: all the plans, or the front."""
    if result.status == "already_met":
        return result.objectives[:0]
    return result.objectives if are_advice else result.objectives[~result.dominated]
