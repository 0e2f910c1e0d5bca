"""Call a user's model, and check what it returns."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import Floats, Ints
from moc.common.checks import listing
from moc.common.threads import Pace
from moc.data.original import Original
from moc.data.schema import Schema
from moc.data.tables import is_polars, select_columns, to_pandas
from moc.models import libraries

T = TypeVar("T")

_LAST_BITS = 1e-5  # A probability in single precision may stray this far outside 0 to 1.


class Model:
    """One estimator or function, which is given tables of the kind that it was trained on.

    Attributes
    ----------
    given
        The user's own object.
    container
        Turns a frame into the type of table that the model expects.
    pace
        Decides which calls get more than one thread.
    may_skip_predict
        Whether a label may be read off the probabilities where it is clear, which saves a call.
    misreads_new_levels
        Whether it may take a category that it does not know for one that it does.
    """

    def __init__(self, model: Any, schema: Schema) -> None:
        self.given = model
        self.container = schema.container
        self.pace = Pace()
        self.has_predict = hasattr(model, "predict")
        self.has_probabilities = hasattr(model, "predict_proba")
        self.is_function = not (self.has_predict or self.has_probabilities)
        if isinstance(model, type) or not libraries.is_model(model):
            raise TypeError(
                "model must be a fitted estimator with predict or predict_proba, a function "
                f"from a table to one score per row, or a list of these; not {model!r}."
            )
        self.may_skip_predict = False
        self.classes = libraries.classes_of(model)
        self.misreads_new_levels = libraries.misreads_new_levels(model)
        self.is_multilabel = libraries.is_multilabel(model)
        self.has_classes_per_output = np.ndim((self.classes or [0])[0]) > 0
        columns = schema.template.columns
        _check_columns(libraries.trained_names(model, columns), columns)

    @property
    def is_regressor(self) -> bool:
        from sklearn.base import BaseEstimator, is_regressor

        return isinstance(self.given, BaseEstimator) and bool(is_regressor(self.given))

    @property
    def is_outlier_detector(self) -> bool:
        from sklearn.base import BaseEstimator, is_outlier_detector

        last = libraries.last_step(self.given)
        return isinstance(last, BaseEstimator) and bool(is_outlier_detector(last))

    def for_search(self) -> "Model":
        """A copy for rows that only guide a search. It may skip ``predict``."""
        model = copy(self)
        model.may_skip_predict = True
        return model

    def labels(self, frame: pd.DataFrame, scores: Floats | None) -> NDArray[Any]:
        """One label per row, given the ``class_scores``."""
        if scores is None:
            return self.predict(frame)
        if not self.has_predict:
            return self.likeliest(scores)
        least = libraries.clear_lead(self.given) if self.may_skip_predict else np.inf
        is_clear = least < np.inf and (np.diff(np.sort(scores, axis=1)[:, -2:]) >= least).all()
        return self.likeliest(scores) if is_clear else self.predict(frame)

    def predict(self, frame: pd.DataFrame) -> NDArray[Any]:
        """One label or number per row."""
        output = self._call(self._predict, frame)
        if output.ndim == 2 and output.shape[1] == 1:
            output = output[:, 0]
        if output.ndim != 1:
            raise ValueError(
                f"The model returned shape {output.shape}, but this target needs one value per "
                "row. Name the outputs in a dict of targets, such as {1: moc.Value(at_least=...)}"
                + ", or pass the classifier itself" * self.is_function
                + "."
            )
        return output

    def output_table(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A column for each output, under the model's own name for it if it has one."""
        result = self._unchecked(self._predict, frame)
        if has_names := isinstance(result, pd.DataFrame | Mapping) or is_polars(result):
            result = to_pandas(result)
        output = _checked(result, frame)
        return result if has_names else pd.DataFrame(output.reshape(len(frame), -1))

    def values(self, frame: pd.DataFrame) -> NDArray[Any]:
        """One number per row: an outlier detector's score, and any other model's prediction."""
        if self.is_outlier_detector:
            return self._call(getattr(self.given, "decision_function", self.given.predict), frame)
        return self.predict(frame)

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        """One column per class, in the model's own precision."""
        output = self._call(self._predict_proba, frame).reshape(len(frame), -1)
        output = output if output.dtype.kind == "f" else output.astype(float)
        if (outside := abs(output - 0.5) > 0.5 + _LAST_BITS).any():
            raise ValueError(
                f"predict_proba returned {output[outside][0]:.6g}, but a probability lies between "
                "0 and 1. For other scores, pass a function that returns one, and use moc.Value."
            )
        if output.shape[1] == 1 and len(self.classes or (0, 1)) == 2:
            output = np.column_stack([1 - output, output])
        if self.classes and output.shape[1] != len(self.classes):
            raise ValueError(
                f"predict_proba returned {output.shape[1]} columns for the "
                f"{len(self.classes)} classes {listing(self.classes)}; it needs one per class."
            )
        return output

    def class_scores(self, frame: pd.DataFrame) -> Floats | None:
        """One column per class, of probabilities or else of decision values, if there are any."""
        if self.has_probabilities:
            return self.probabilities(frame).astype(float)
        if not (hasattr(self.given, "decision_function") and self.classes):
            return None
        if len(self.classes) > 2 and libraries.scores_pairs(self.given):
            return None
        output = self._call(self.given.decision_function, frame).astype(float)
        scores = np.column_stack([-output, output]) if output.size == len(frame) else output
        return scores if scores.shape[1] == len(self.classes) else None

    def likeliest(self, scores: Floats) -> NDArray[Any]:
        return np.array(self.classes or range(scores.shape[1]), dtype=object)[scores.argmax(axis=1)]

    def outputs(self, frame: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
        """The predictions, and the probability of each class where there are any."""
        predicted, table = np.empty(0), pd.DataFrame(index=frame.index)
        if len(frame) and self.has_probabilities and not self.has_classes_per_output:
            table = pd.DataFrame(self.class_scores(frame), columns=self.classes)
        if len(frame):
            from_scores = self.has_probabilities and not self.has_predict
            if from_scores:
                predicted = self.likeliest(table.to_numpy())
            else:
                output = self.output_table(frame).to_numpy()
                predicted = output[:, 0] if output.shape[1] == 1 else as_tuples(output)
        return pd.Series(predicted, name="prediction").infer_objects(), table

    def _predict(self, table: Any) -> Any:
        return self.given(table) if self.is_function else libraries.predict(self.given, table)

    def _predict_proba(self, table: Any) -> Any:
        return libraries.predict_proba(self.given, table)

    def _call(self, method: Any, frame: pd.DataFrame) -> NDArray[Any]:
        return _checked(self._unchecked(method, frame), frame)

    def _unchecked(self, method: Any, frame: pd.DataFrame) -> Any:
        table = self.container.wrap(frame)
        with self.pace.call(len(frame)):
            return method(table)


def as_tuples(outputs: NDArray[Any]) -> NDArray[Any]:
    """An array with one tuple for each row of the outputs."""
    return np.fromiter(map(tuple, outputs.tolist()), dtype=object)


def _checked(result: Any, frame: pd.DataFrame) -> NDArray[Any]:
    """A model's result as an array. Raises unless it has a finite entry for each row."""
    output = np.asarray(result.detach().cpu() if hasattr(result, "detach") else result)
    if output.ndim == 0 and len(frame) == 1:  # The model squeezed its one row to a scalar.
        output = output[None]
    if output.ndim == 0 or len(output) != len(frame):
        raise ValueError(
            f"The model returned the wrong length: shape {output.shape} for {len(frame)} "
            "row(s). It must return one prediction per row."
        )
    broken = ~np.isfinite(output) if output.dtype.kind == "f" else pd.isna(output)
    if broken.any():
        row = frame.iloc[[int(np.argwhere(broken)[0, 0])]].to_dict("records")[0]
        raise ValueError(
            f"The model returned a non-finite prediction (NaN or infinity) for {row}. "
            "Make it handle such rows, or rule them out with constraints."
        )
    return output


def listed(model: Any) -> list[Any]:
    return list(model) if isinstance(model, list | tuple) else [model]


def as_models(model: Any, schema: Schema) -> list[Model]:
    if not (models := listed(model)):
        raise ValueError("The list of models is empty. Pass at least one.")
    return [Model(each, schema) for each in models]


def as_original(row: Any, schema: Schema, models: Sequence[Model]) -> Original:
    """The user's row as an ``Original``.

    The row may have a level that a category dtype lacks, unless a model would take it for another.
    """
    row = select_columns(row, schema.template.columns, "row")
    for name, cell in zip(row.columns, row[:1].to_numpy(object).ravel(), strict=False):
        if name in schema.level_cells and isinstance(cell, list | dict | set):
            raise ValueError(f"Column {name!r} must hold a single value, not {cell!r}.")
    row = schema.respelt(row)
    if not any(model.misreads_new_levels for model in models):
        schema = schema.with_levels_of(row)
    return Original(schema, schema.conform_one(row))


def as_originals(rows: pd.DataFrame, schema: Schema) -> Sequence[Original | pd.DataFrame]:
    """Read all rows at once. If one is faulty or has a new level, all are left unread."""
    try:
        return Original.each_of(schema, schema.conform(rows, "rows"))
    except (ValueError, TypeError):
        return [rows.iloc[[i]] for i in range(len(rows))]


def _check_columns(trained: list[Hashable], columns: pd.Index) -> None:
    """Raise if the data's columns are not those that the model was trained on, in order."""
    given = list(columns)
    # Some libraries rewrite the names they were given; then there is nothing to compare.
    if (
        not trained
        or trained == given
        or not (set(trained) <= set(given) or set(given) < set(trained))
    ):
        return
    if extra := [name for name in given if name not in trained]:
        problem = f"has {listing(extra)}, which the model was not trained on"
    elif absent := [name for name in trained if name not in given]:
        problem = f"lacks {listing(absent)}, which the model was trained on"
    else:
        problem = "has its columns in another order than the model was trained on"
    raise ValueError(f"data {problem}. Pass just these columns: {listing(trained)}.")


def isolate_errors(
    function: Callable[[Ints], T], positions: Ints, smallest: int = 1
) -> Iterator[tuple[Ints, T | Exception]]:
    """Call the function on all positions at once. If it raises, call it on each half in turn.

    Yields each part with its result, or with its error once the part is down to ``smallest``.
    """
    try:
        result: T | Exception = function(positions)
    except Exception as error:
        result = error
    if isinstance(result, Exception) and len(positions) > smallest:
        for half in np.array_split(positions, 2):
            yield from isolate_errors(function, half, smallest)
    else:
        yield positions, result


def call_on_parts(
    function: Callable[[pd.DataFrame, slice], Any], table: pd.DataFrame, sizes: Sequence[int]
) -> Iterator[Any]:
    """Each part's share of one call on the table. A part that makes it raise gets the error.

    The function gets some rows, and their positions in the table.
    """
    starts = np.cumsum([0, *sizes])

    def call(parts: Ints) -> Any:
        span = slice(starts[parts[0]], starts[parts[-1] + 1])
        rows = table if len(parts) == len(sizes) else table.iloc[span].reset_index(drop=True)
        return function(rows, span)

    for parts, result in isolate_errors(call, np.arange(len(sizes))):
        for first, last in pairwise(starts[parts[0] : parts[-1] + 2] - starts[parts[0]]):
            yield result if isinstance(result, Exception) else result[first:last]
