"""Real data to try the library on.

Examples
--------
>>> import moc
>>> X, y = moc.datasets.load_credit()
"""

from importlib.resources import files

import pandas as pd

__all__ = ["load_credit"]


def load_credit() -> tuple[pd.DataFrame, pd.Series]:
    """4,454 loan applications, and whether each was judged ``"good"`` or ``"bad"``.

    This is ``credit_data`` of the R package modeldata (MIT licence), which has it from Lluís A.
    Belanche Muñoz by way of Gaston Sanchez. Names and missing values are unchanged.

    Returns
    -------
    X : DataFrame of shape (4454, 13)
        ``Home``, ``Marital``, ``Records`` and ``Job`` are categories; the rest are numbers.
    y : Series of shape (4454,)
        The column ``Status``.

    Examples
    --------
    >>> import moc
    >>> X, y = moc.datasets.load_credit()
    >>> X.shape, int((y == "bad").sum())
    ((4454, 13), 1254)
    """
    categories = dict.fromkeys(["Home", "Marital", "Records", "Job"], "category")
    with (files(__name__) / "credit.csv").open("rb") as file:
        table = pd.read_csv(file, dtype=categories)
    return table.drop(columns="Status"), table["Status"]
