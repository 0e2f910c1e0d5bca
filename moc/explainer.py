"""The entry point, which wires the layers together."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from moc.checks import spellchecked
from moc.counterfactuals import ParetoSet
from moc.job import Job, as_seed, as_settings
from moc.objectives.costs import GAP, Costs, Reference, objectives_frame
from moc.objectives.gower import feature_weights
from moc.objectives.model import as_models
from moc.objectives.scoring import Scorer
from moc.objectives.targets import as_target
from moc.search.settings import Search
from moc.space.consequences import Consequences, Mechanism
from moc.space.constraints import Constraints, Names
from moc.space.containers import read_data
from moc.space.decoder import Original
from moc.space.inference import infer_schema
from moc.space.rules import Rules


@spellchecked
class Explainer:
    """Explains a model's predictions by what would have had to be different.

    Parameters
    ----------
    model
        Anything with ``predict`` or ``predict_proba``; a function from a table to one score per
        row; or a list of these, all of which must meet the target.
    data : of shape (n_rows, n_columns)
        The training features, as a pandas or polars frame or an array. The model gets tables of
        the same kind, columns and dtypes.
    categorical
        Columns whose values are unordered levels, whatever their dtype.
    ordinal
        ``{column: [lowest level, ..., highest]}``. An ordered pandas category needs no mention.
    steps
        ``{column: step}``: new values are multiples of it, and 0 means continuous. By default
        they have the precision seen in the data.
    one_hot
        ``{name: [dummy columns]}`` that are one feature.
    weights
        ``{feature: weight}`` in ``distance``. Features that are left out weigh 1.
    neighbors
        ``data_distance`` is the mean distance to this many nearest rows of the data.

    Examples
    --------
    >>> import moc
    >>> data = pd.DataFrame({"income": [10, 30, 50], "debt": [0, 5, 30]})
    >>> explainer = moc.Explainer(lambda d: d.income - 2 * d.debt, data)
    >>> front = explainer.explain({"income": 20, "debt": 8}, moc.Value(at_least=10))
    >>> print(front.select(1).to_text())
    If debt had been 5 instead of 8, the prediction would have been 10.
    """

    def __init__(
        self,
        model: Any,
        data: Any,
        *,
        categorical: Names = (),
        ordinal: Mapping[Any, Sequence[Any]] | None = None,
        steps: Mapping[Any, float] | None = None,
        one_hot: Mapping[Any, Sequence[Hashable]] | None = None,
        weights: Mapping[Any, float] | None = None,
        neighbors: int = 1,
    ) -> None:
        frame, container = read_data(data)
        self._schema = schema = infer_schema(
            frame, container, categorical=categorical, ordinal=ordinal, steps=steps, one_hot=one_hot
        )
        self._models = as_models(model, schema)
        encoded = schema.encode(frame)
        self._reference = Reference(encoded, feature_weights(schema, weights), neighbors)
        self._mechanism = Mechanism((), encoded.shape[1])

    def __repr__(self) -> str:
        kinds = self.features["kind"].value_counts()
        return f"Explainer({', '.join(f'{count} {kind}' for kind, count in kinds.items())})"

    @property
    def features(self) -> pd.DataFrame:
        """What was inferred: each feature's kind, range, step and levels, and what is held."""
        table = self._schema.describe()
        for link in self._mechanism.links:
            note = "follows from others" if link.noisy else "derived"
            table.loc[table["feature"].isin([self._schema.names[link.child]]), "note"] = note
        return table

    def explain(
        self,
        row: Any,
        target: Any,
        *,
        constraints: Constraints | None = None,
        search: Search | None = None,
        random_state: int | None = 0,
    ) -> ParetoSet:
        """Find the Pareto front of counterfactuals for one row.

        Parameters
        ----------
        row
            A one-row frame, a Series or a dict, matched by name; or an array, by position.
        target
            A label that ``predict`` should return, a set of them, a ``Probability`` or a
            ``Value``.
        constraints
            What may change, and how.
        search
            The effort to spend.
        random_state
            The same seed gives the same answer.
        """
        (outcome,) = self._job(target, constraints, search, random_state).explain([row])
        if isinstance(outcome, Exception):
            raise outcome
        return ParetoSet(outcome)

    def evaluate(self, row: Any, candidates: Any, target: Any) -> pd.DataFrame:
        """The four objectives for any candidates, other tools' included.

        Returns a frame of shape (n_candidates, 4) with the candidates' index.
        """
        schema, scorer = self._schema, Scorer(self._models, as_target(target))
        original = Original(schema, schema.conform_one(row))
        frame = schema.conform(candidates, "candidates")
        rows = original.encode_variations(frame)
        acted = Consequences(self._mechanism, original).acted_on(rows)
        objectives, _ = Costs(self._reference, original).objectives(rows, acted)
        objectives[:, GAP] = scorer(frame).gap
        return objectives_frame(objectives).set_axis(frame.index)

    def _rules(self, constraints: Constraints | None) -> Rules:
        return Rules(constraints, self._schema, self._reference.data, self._mechanism.is_derived)

    def _job(
        self, target: Any, constraints: Constraints | None, search: Search | None, seed: int | None
    ) -> Job:
        scorer = Scorer(self._models, as_target(target))
        rules = self._rules(constraints)
        return Job(
            self._reference, self._mechanism, scorer, rules, as_settings(search), as_seed(seed)
        )
