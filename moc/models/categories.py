"""The categories that one fitted encoder or booster keeps, by the position of their column."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from moc.data.words import folded, is_text, parse
from moc.models.libraries import kind_of, xgboost_of


class Encoding(NamedTuple):
    source: str  # the class that takes the column as a category
    levels: tuple[Any, ...] = ()  # empty if it does not tell, or gets them cast to text
    needs_category: bool = False  # as the column's dtype


def has_categories(model: Any) -> bool:
    booster = _lightgbm_of(model)
    return bool((booster and booster.pandas_categorical) or categories_of(model, pd.DataFrame()))


def categories_of(model: Any, table: pd.DataFrame) -> dict[int, Encoding]:
    """``table`` holds some rows as the model gets them."""
    library, name = kind_of(model)
    if hasattr(model, "categories_"):
        return {j: Encoding(name, tuple(c.tolist())) for j, c in enumerate(model.categories_)}
    if library == "category_encoders":
        return {list(model.feature_names_in_).index(c): Encoding(name) for c in model.cols}
    if getattr(model, "is_categorical_", None) is not None:  # histogram boosting
        positions = np.flatnonzero(model.is_categorical_).tolist()
        levels = model._preprocessor.named_transformers_["encoder"].categories_
        return {
            j: Encoding(name, tuple(c.tolist())) for j, c in zip(positions, levels, strict=True)
        }
    if hasattr(model, "get_cat_feature_indices"):
        return {j: Encoding(name) for j in model.get_cat_feature_indices()}
    if (booster := xgboost_of(model)) is not None:
        return _of_xgboost(booster, name)
    if (booster := _lightgbm_of(model)) is not None:
        return _of_lightgbm(booster, name, table)
    return {}


def _of_xgboost(booster: Any, source: str) -> dict[int, Encoding]:
    positions = [j for j, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    found = dict.fromkeys(positions, Encoding(source, (), True))
    with suppress(Exception):  # it lists them from release 3.1, and only through pyarrow
        listed = booster.get_categories(export_to_arrow=True).to_arrow()
        for j in positions:
            with suppress(UnicodeError):  # it cuts text that is not ASCII in the wrong places
                levels = tuple(listed[j][1].to_pylist())
                found[j] = Encoding(source, levels * all(str(x).isascii() for x in levels), True)
    return found


def _lightgbm_of(model: Any) -> Any:
    booster = getattr(model, "booster_", model)
    return booster if hasattr(booster, "pandas_categorical") else None


def _of_lightgbm(booster: Any, source: str, table: pd.DataFrame) -> dict[int, Encoding]:
    """It lists the levels of the columns with a category dtype, but not which those were."""
    text, known = booster.model_to_string(1), booster.pandas_categorical or []
    listed = re.search(r"\[categorical_feature: (.*)]", text)
    found = {int(j): Encoding(source) for j in re.findall(r"\d+", listed[1] if listed else "")}
    typed = [j for j, dtype in enumerate(table.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
    if len(typed) != len(known) and len(known) <= table.shape[1]:
        ranges = re.findall(r"feature_infos=(.*)", text)[0].split()
        got_codes = [j in found or span.startswith("[0:") for j, span in enumerate(ranges)]
        typed = _columns_like(known, table, got_codes)
    pairs = zip(typed, known, strict=False)
    return found | {j: Encoding(source, tuple(levels), True) for j, levels in pairs}


def _columns_like(known: list[list[Any]], table: pd.DataFrame, got_codes: list[bool]) -> list[int]:
    """The columns that best match the lists of levels, however they are spelt."""
    from scipy.optimize import linear_sum_assignment

    def spelt(values: Any) -> set[Any]:
        return {parse(folded(str(value))) for value in values}

    fit, lists = np.empty((len(known), table.shape[1])), [spelt(levels) for levels in known]
    for j, (_, column) in enumerate(table.items()):
        own = spelt(column.dropna().unique())
        fit[:, j] = [len(own & levels) / max(len(own | levels), 1) for levels in lists]
        fit[:, j] += got_codes[j] / 2 + is_text(column)
    return sorted(linear_sum_assignment(fit, maximize=True)[1].tolist())
