import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import SVC

import moc
from tests.tables import QUICK

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
SIGNAL = X.a + 0.5 * X.b + rng.normal(0, 0.6, 400)
ROW = pd.DataFrame({"a": [-1.5], "b": [-1.0], "c": [0.0]})


def explain(model, target):
    return moc.Explainer(model, X).explain(ROW, target, search=moc.Search(max_evaluations=1200))


class LabelsOnly:
    def predict(self, frame):
        return np.where(frame.a > 0, "yes", "no")


class ProbabilitiesOnly:
    classes_ = ("no", "yes")

    def predict_proba(self, frame):
        yes = 1 / (1 + np.exp(-frame.a))
        return np.column_stack([1 - yes, yes])


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [1, 0], [9, 2, 5], list("wxyz")])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RidgeClassifier(),
        SVC(decision_function_shape="ovo"),
        RandomForestClassifier(10, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_bare_label_follows_predict(model, labels):
    model.fit(X, np.array(labels)[pd.qcut(SIGNAL, len(labels), labels=False)])
    front = explain(model, labels[-1])
    assert front.status == "found"
    assert ((model.predict(front.rows) == labels[-1]) == (front.objectives.target_gap == 0)).all()
    assert front.predictions.tolist() == model.predict(front.rows).tolist()


def test_a_set_of_labels_means_any_of_them():
    model = LogisticRegression().fit(X, pd.qcut(SIGNAL, 3, labels=["low", "mid", "high"]))
    assert explain(model, {"mid", "high"}).valid.predictions[0] == "mid"
    middle = explain(model, "mid").valid
    assert model.predict_proba(middle.rows[:1]).max() < 0.5  # three classes, so less than half wins


@pytest.mark.parametrize("threshold", [0.1, 0.9])
def test_a_models_own_threshold_is_found(threshold):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=threshold).fit(X, SIGNAL > 0)
    closest = explain(model, True).valid.rows[:1]
    assert model.predict_proba(closest)[0, 1] == pytest.approx(threshold, abs=0.003)

    line = ROW.loc[[0] * 50].assign(a=np.linspace(-2, 3, 50))
    gap = moc.Explainer(model, X).evaluate(ROW, line, True).target_gap.to_numpy()
    assert ((gap == 0) == model.predict(line)).all()
    assert (np.diff(gap[gap > 0]) < 0).all()


@pytest.mark.parametrize("model", [LabelsOnly(), LabelsOnly().predict, ProbabilitiesOnly()])
def test_models_with_only_labels_or_only_probabilities(model):
    front = explain(model, "yes")
    assert 0 < front.valid.rows.a[0] < 0.02
    if not isinstance(model, ProbabilitiesOnly):
        assert set(front.objectives.target_gap) == {0, 1}


@pytest.mark.parametrize(("low", "high"), [(0.7, None), (0.3, 0.32), (None, 0.001)])
def test_a_probability_interval_is_used_as_given(low, high):
    model = LogisticRegression().fit(X, np.where(SIGNAL > 0, "a", "b"))
    valid = explain(model, moc.Probability("a", at_least=low, at_most=high)).valid
    probability = model.predict_proba(valid.rows)[:, 0]
    np.testing.assert_allclose(valid.predictions, probability)
    assert ((low or 0) <= probability).all()
    assert (probability <= (high or 1)).all()
    assert probability[0] == pytest.approx(low or high, rel=0.01)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e7])
def test_a_regressors_scale_does_not_matter(scale):
    model = LinearRegression().fit(X, SIGNAL * scale)
    valid = explain(model, moc.Value.near(scale, tolerance=0.01 * scale)).valid
    assert model.predict(valid.rows)[0] / scale == pytest.approx(0.99, abs=0.003)


class Tensor:
    """Like PyTorch's, it refuses to become an array until it is detached."""

    def __init__(self, values):
        self.values = values

    def detach(self):
        return self

    def cpu(self):
        return self.values


@pytest.mark.parametrize("wrap", [list, pd.DataFrame, lambda a: a[:, None], np.squeeze, Tensor])
def test_any_shape_of_one_score_per_row_works(wrap):
    explainer = moc.Explainer(lambda d: wrap(d.a.to_numpy()), X)
    assert explainer.explain(ROW, moc.Value(at_least=1), search=QUICK).status == "found"


def test_the_ends_of_near_are_summed_as_on_paper():
    assert moc.Value.near(0.7, 0.1).bounds == (0.6, 0.8)
    assert moc.Value.near(1000 / 3, 1e-15).bounds == (1000 / 3, 1000 / 3)
