"""A model's answers, made from the raw scores of its parsed."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import TINY, Floats
from moc.models.model import Model
from moc.models.parsing import ParsedModel, Part
from moc.models.parsing.ensemble import SINGLE
from moc.models.parsing.links import UnreadableError

_DIGITS = 12  # of a sum of leaves; beyond them, fifty votes of 0.01 would not make a half


class ReadModel(Model):
    """To a target it is the user's model, but it takes the ensemble's raw scores for a table."""

    def __init__(self, parsed: ParsedModel, part: Part) -> None:
        if part.link.kind == "order" and part.model.has_probabilities:
            raise UnreadableError(f"the probabilities of the {part.name} are not read")
        vars(self).update(vars(part.model))
        self._link, self._outputs, self._decimals = part.link, part.outputs, None
        self._has_decisions = hasattr(self.given, "decision_function")
        if part.link.kind == "identity" and not parsed.ensemble.is_linear.any():
            largest = parsed.ensemble.magnitude[part.outputs].max(initial=TINY)
            self._decimals = _DIGITS - int(np.ceil(np.log10(largest)))

    def noise(self, raw: Floats, of_raw: Floats) -> float:
        """How far rounding may take a margin from the model's. A forest's ties come out exact."""
        if self._decimals is not None and self._link.epsilon != SINGLE:
            return 0.0
        slope = np.exp(raw[:, self._outputs].max(initial=0)) if self._link.kind == "exp" else 1
        return float(2 * slope * of_raw[self._outputs].max())

    def predict(self, frame: Floats) -> NDArray[Any]:
        output = self.probabilities(frame)
        return self.likeliest(output) if self.classes else output.reshape(len(frame))

    values = predict

    def output_table(self, frame: Floats) -> pd.DataFrame:
        return pd.DataFrame(self.predict(frame) if self.classes else self.probabilities(frame))

    def probabilities(self, frame: Floats) -> Floats:
        """Or whatever else the link makes of the raw scores."""
        raw = frame[:, self._outputs]
        output = self._link(raw if self._decimals is None else raw.round(self._decimals))
        if not np.isfinite(output).all():
            raise FloatingPointError("The read model overflows.")
        return output.astype("float32") if self._link.epsilon == SINGLE else output

    def class_scores(self, frame: Floats) -> Floats | None:
        if not (self.has_probabilities or (self.classes and self._has_decisions)):
            return None
        scores = self.probabilities(frame).astype(float)
        is_pair = not self.has_probabilities and scores.shape[1] == 2
        return scores[:, 1:] * [-1, 1] if is_pair else scores
