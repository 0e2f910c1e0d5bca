"""Which columns of the data a fitted model takes as categories.

The steps before an encoder are not parsed. They are run on a few rows, and a column counts if its
values reach the encoder as they are. So an imputer or a cast is seen through, and binning is not.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from moc.common.checks import listing
from moc.data.tables import Container, to_pandas
from moc.data.text_cells import folded, is_text, parse
from moc.models.libraries import kind_of, steps_of, unwrapped, xgboost_of

_ROWS = 1000  # So many rows are enough to tell the columns apart by their values.
# The members of these ensembles get all the columns. Bagging is left out, since it picks columns.
_MEMBERS_SEE_ALL = re.compile("Voting|Stacking|OneVs|MultiOutput")
_HOLDS_ONE = re.compile("Threshold|SelfTraining|RANSAC")  # wrappers around a single estimator


class Encoding(NamedTuple):
    """How a model takes one column as a category."""

    source: str  # the class that takes the column as a category
    levels: tuple[Any, ...] = ()  # empty if the class does not list them, or gets them as text
    needs_category: bool = False  # whether the column must have a category dtype


class _Encoder(NamedTuple):
    """A step or estimator that takes categories: its input table, and those columns' encodings."""

    table: Any
    by_position: dict[int, Encoding]


def encodings_of(
    models: Iterable[Any], data: pd.DataFrame, container: Container
) -> dict[Hashable, Encoding]:
    """The encoding of each column of the data that some model takes as a category.

    A part of a model that cannot be inspected is skipped.
    """
    found: dict[Hashable, Encoding] = {}
    if not (readable := [model for model in models if _has_encoder(model)]):
        return found
    with warnings.catch_warnings(action="ignore"):
        # Missing cells are filled first, since an imputer would alter them.
        sample = data.iloc[:: max(len(data) // _ROWS, 1)]
        sample = sample.ffill().bfill().astype(sample.dtypes).reset_index(drop=True)
        by_values: dict[Hashable, list[Hashable]] = defaultdict(list)
        for position, (name, column) in enumerate(sample.items()):
            if signature(column) in by_values:  # Equal columns are shuffled to tell them apart.
                order = np.random.default_rng(position).permutation(len(sample))
                sample[name] = column = column.iloc[order].reset_index(drop=True)
            by_values[signature(column)].append(name)
        for model in readable:
            for table, by_position in _encoders(model, container.wrap(sample)):
                received = to_pandas(table)
                for position, encoding in by_position.items():
                    alike = by_values.get(signature(received.iloc[:, position]), [])
                    label = received.columns[position]
                    if len(alike) == 1 or (label in alike and not isinstance(table, np.ndarray)):
                        name = alike[0] if len(alike) == 1 else label
                        is_cast = is_text(received.iloc[:, position]) and not is_text(sample[name])
                        found.setdefault(name, Encoding(encoding.source) if is_cast else encoding)
    return found


def require_categories(
    models: Iterable[Any], encodings: Mapping[Hashable, Encoding], data: pd.DataFrame
) -> None:
    """Raise if a declared schema lacks a category dtype that a model needs.

    Pipelines are exempt, since they may cast the columns themselves.
    """
    names = [
        n for n, each in encodings.items() if each.needs_category and data[n].dtype != "category"
    ]
    if names and not any(map(steps_of, models)):
        raise ValueError(
            f"The model needs {listing(names)} as a category dtype. In data, give each as "
            "pd.CategoricalDtype([its levels, in the order of the training table])."
        )


def signature(column: pd.Series) -> Hashable:
    """A key for a column's values, which is the same for 10, 10.0 and "10"."""
    try:
        return column.to_numpy(dtype="float32", na_value=np.nan).tobytes()
    except (TypeError, ValueError):
        return tuple(map(str, column))


def parts_of(model: Any) -> Iterator[Any]:
    """The model, and every step and member in it, however deeply they are nested."""
    yield (model := unwrapped(model))
    with suppress(AttributeError):  # A part that was never fitted lacks its own parts.
        for part in (*steps_of(model), *(part for part, _ in _branches(model))):
            yield from parts_of(part)


def _has_encoder(model: Any) -> bool:
    with suppress(Exception):
        model = unwrapped(model)
        parts = [*steps_of(model), *(part for part, _ in _branches(model))]
        return any(map(_has_encoder, parts)) or has_categories(model)
    return False


def _encoders(model: Any, table: Any) -> Iterator[_Encoder]:
    """Run the table through the model's steps, and yield each part that takes categories."""
    from sklearn.utils import _safe_indexing  # It is public, despite its name.

    with suppress(Exception):
        model = unwrapped(model)
        steps = [step for step in steps_of(model) if step not in (None, "passthrough")]
        for position, step in enumerate(steps):
            yield from _encoders(step, table)
            if not any(map(_has_encoder, steps[position + 1 :])):
                return
            if not hasattr(step, "fit_resample"):  # A sampler acts only in training.
                table = step.transform(table)
        for part, columns in _branches(model):
            if _has_encoder(part):
                own = table if columns is None else _safe_indexing(table, columns, axis=1)
                yield from _encoders(part, own)
        if has_categories(model) and np.ndim(table) == 2:
            by_position = categories_of(model, to_pandas(table))
            if max(by_position) < table.shape[1]:
                yield _Encoder(table, by_position)


def _branches(model: Any) -> list[tuple[Any, Any]]:
    """The parts that get the model's input side by side, each with its columns if not all."""
    name = type(model).__name__
    if isinstance(getattr(model, "transformers_", None), list):
        return [(part, columns) for _, part, columns in model.transformers_]
    if hasattr(model, "transformer_list"):
        parts = [part for _, part in model.transformer_list]
    elif hasattr(model, "calibrated_classifiers_"):
        parts = [model.calibrated_classifiers_[0].estimator]
    elif hasattr(model, "regressor_"):
        parts = [model.regressor_]
    elif _HOLDS_ONE.search(name):
        parts = [getattr(model, "estimator_", model.estimator)]
    else:
        parts = model.estimators_ if _MEMBERS_SEE_ALL.search(name) else []
    return [(part, None) for part in parts]


def has_categories(model: Any) -> bool:
    booster = _lightgbm_of(model)
    return bool((booster and booster.pandas_categorical) or categories_of(model, pd.DataFrame()))


def categories_of(model: Any, table: pd.DataFrame) -> dict[int, Encoding]:
    """The columns that one step or estimator takes as categories, by position.

    ``table`` holds some rows as that step gets them.
    """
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
    with suppress(Exception):  # XGBoost lists the levels from release 3.1, and only via pyarrow.
        listed = booster.get_categories(export_to_arrow=True).to_arrow()
        for j in positions:
            with suppress(UnicodeError):  # XGBoost cuts non-ASCII text in the wrong places.
                levels = tuple(listed[j][1].to_pylist())
                found[j] = Encoding(source, levels * all(str(x).isascii() for x in levels), True)
    return found


def _lightgbm_of(model: Any) -> Any:
    booster = getattr(model, "booster_", model)
    return booster if hasattr(booster, "pandas_categorical") else None


def _of_lightgbm(booster: Any, source: str, table: pd.DataFrame) -> dict[int, Encoding]:
    """LightGBM lists the levels of the columns with a category dtype, but not their positions."""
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
