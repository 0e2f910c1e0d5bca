import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import moc


def test_every_model_must_meet_the_target():
    data = pd.DataFrame({"a": range(11), "b": range(11)})
    models, target = [lambda d: d.a, lambda d: d.b - 2], moc.Value(at_least=5)
    front = moc.Explainer(models, data).explain([0, 0], target)
    rows = front.rows
    assert rows.iloc[0].tolist() == [5, 7]
    assert front.predictions.tolist() == rows.a.tolist()
    assert (
        front.objectives.target_gap.tolist()
        == np.maximum(5 - rows.a, 7 - rows.b).clip(lower=0).tolist()
    )
    assert (
        front.holds_under(models).tolist() == (0.5 * (rows.a >= 5) + 0.5 * (rows.b >= 7)).tolist()
    )


def test_refit_gives_different_seeded_clones_that_know_every_label():
    X, y = np.random.default_rng(0).normal(size=(60, 2)), [0] * 30 + [1] * 29 + [2]
    model = RandomForestClassifier(3)
    first, again = (moc.refit(model, X, y, n=4, random_state=1) for _ in range(2))
    scores = [clone.predict_proba(X).tobytes() for clone in first]
    assert scores == [clone.predict_proba(X).tobytes() for clone in again]
    assert len(set(scores)) == 4
    assert all(len(clone.classes_) == 3 for clone in first)
    assert not hasattr(model, "classes_")
    with pytest.raises(TypeError, match="scikit-learn estimator"):
        moc.refit(len, X, y)


def test_advice_under_refits_survives_unseen_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = X @ [1, 1, 0.5] + rng.normal(size=300) > 0
    model = LogisticRegression().fit(X, y)
    unseen = moc.refit(model, X, y, n=60, random_state=1)
    plain, robust = (
        moc.Explainer(models, X).explain([-1, -1, 0], True).valid[0].holds_under(unseen)[0]
        for models in (model, moc.refit(model, X, y))
    )
    assert plain < 0.7 < 0.9 <= robust
