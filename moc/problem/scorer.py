"""Hold one model or several against the target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from moc.models.model import Model
from moc.problem.targets import Scores, Target


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores tables under every model. The gap is the worst; the prediction is the first's."""

    models: Sequence[Model]
    target: Target

    def __post_init__(self) -> None:
        for model in self.models:
            self.target._check(model)

    def __call__(self, frame: pd.DataFrame) -> Scores:
        if not len(frame):
            return Scores.blank(0)
        each = [self.target._score(model, frame) for model in self.models]
        if len(each) == 1:
            return each[0]
        return replace(
            each[0],
            gap=np.max([scores.gap for scores in each], axis=0),
            margins=np.min([scores.margins for scores in each], axis=0),
            n_agreeing=np.sum([scores.n_agreeing for scores in each], axis=0),
        )
