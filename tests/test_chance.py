"""A plan's chance, against closed forms and refits on the true labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import moc
from moc.models.chance.clones import Clone
from moc.models.chance.surrogates import as_tree_sum
from tests import stored

_rng = np.random.default_rng(0)
X = pd.DataFrame(_rng.normal(50, 15, (500, 4)).round(), columns=list("abcd"))
SIGNAL = (X.a + X.b / 2 - X.c / 2 - 55) / 12
Y = pd.Series(np.where(_rng.random(len(X)) < expit(SIGNAL), "yes", "no"))
VALUES = SIGNAL + _rng.normal(0, 1, len(X))
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, Y)
ROWS = X[SIGNAL < -1.2][:10]
SMALL = moc.Search(max_evaluations=1500)


def stated_and_real(explainer, target, model, y, real_target=None, **options):
    """The chance of each plan for some rows, and the share of real refits that accept it."""
    batch = explainer.advise_many(ROWS, target, search=SMALL, **options)
    plans = pd.concat([advice.rows for advice in batch])
    predictions = np.array([each.predict(plans) for each in moc.refit(model, X, y, n=25)])
    holds = predictions == "yes" if real_target is None else real_target(predictions)
    return np.concatenate([advice.chance for advice in batch]), holds.mean(axis=0)


def assert_near(stated, real):
    """All plans for one model share the same few refits, so their errors do not average out."""
    assert -0.14 < stated.mean() - real.mean() < 0.08


@pytest.mark.core
def test_a_linear_regression_has_the_chance_of_its_standard_errors():
    model = LinearRegression().fit(X, VALUES)
    front = moc.Explainer(model, X, labels=VALUES).advise(ROWS[:1], moc.Value(at_least=1)).front
    design, rows = (np.column_stack([np.ones(len(each)), each]) for each in (X, front.rows))
    leverage = (rows @ np.linalg.inv(design.T @ design) * rows).sum(axis=1)
    errors = np.std(VALUES - model.predict(X)) * np.sqrt(leverage)
    exact = norm.cdf((model.predict(front.rows) - 1) / errors)
    assert exact.min() < 0.6 < 0.97 < exact.max()
    assert abs(1 - front.objectives.risk - exact).mean() < 0.05


@pytest.mark.parametrize("labels", [None, Y], ids=["drawn", "true"])
@pytest.mark.parametrize(
    "model",
    [
        LOGISTIC,
        HistGradientBoostingClassifier(max_iter=20, max_depth=4).fit(X, Y),
        RandomForestClassifier(40, random_state=0).fit(X, Y),
        LogisticRegression(class_weight={"yes": 0.3, "no": 1}).fit(X, Y),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.75).fit(X, Y),
        KNeighborsClassifier(25).fit(X, Y),
        CalibratedClassifierCV(LogisticRegression(), cv=2).fit(X, Y),
    ],
    ids=["pipeline", "boosted", "forest", "weighted", "threshold", "neighbours", "surrogate"],
)
def test_real_refits_accept_plans_about_as_often_as_stated(model, labels):
    explainer = moc.Explainer(model, X, labels=labels)
    for caution, least, most in ((0, 0.4, 0.8), (1, 0.86, 1)):
        stated, real = stated_and_real(explainer, "yes", model, Y, caution=caution)
        assert least <= real.mean() <= most
        assert_near(stated, real)


def test_a_function_gets_its_chance_from_surrogates():
    explainer = moc.Explainer(lambda d: LOGISTIC.predict_proba(d)[:, 0], X)
    for caution in (0, 1):
        stated, real = stated_and_real(
            explainer, moc.Value(at_most=0.5), LOGISTIC, Y, caution=caution
        )
        assert_near(stated, real)


@pytest.mark.parametrize("noise", [0.2, 1.5])
def test_a_regressors_noise_is_judged_from_its_roughness(noise):
    values = SIGNAL + noise * (VALUES - SIGNAL)
    model = HistGradientBoostingRegressor(max_iter=30, max_leaf_nodes=12).fit(X, values)
    explainer, target = moc.Explainer(model, X), moc.Value(at_least=0.5)
    stated, real = stated_and_real(explainer, target, model, values, lambda v: v >= 0.5)
    assert_near(stated, real)


def test_an_interval_can_be_missed_at_both_ends():
    explainer = moc.Explainer(LinearRegression().fit(X, VALUES), X, labels=VALUES)
    wide, narrow = (explainer.advise(ROWS[:1], moc.Value.near(1, each)) for each in (0.5, 0.03))
    assert wide.sturdy.all()
    assert not narrow.sturdy.any()
    assert narrow.chance.max() < 0.5


def test_all_models_of_a_list_must_hold():
    other = LogisticRegression().fit(X, np.where(VALUES + X.d / 15 > 4, "yes", "no"))
    advice = moc.Explainer([LOGISTIC, other], X).advise(ROWS[:1], "yes")
    assert advice.sturdy.all()
    assert (other.predict_proba(advice.rows)[:, 1] > 0.52).all()
    assert advice.holds_under(moc.refit(LOGISTIC, X, Y)).min() >= 0.8


class Counted(LogisticRegression):
    n_fits = 0

    def fit(self, X, y):
        Counted.n_fits += 1
        return super().fit(X, y)

    def decision_function(self, X):
        # The last bits of a matrix product depend on the other rows, and those of this sum do not.
        return sum((np.asarray(X) * self.coef_).T, self.intercept_)


@pytest.mark.core
def test_the_refits_are_made_once_and_leave_the_model_alone():
    model = Counted().fit(X, Y)
    before, state = pickle.dumps(model), np.random.get_state()[1].copy()  # noqa: NPY002
    explainer = moc.Explainer(model, X)
    first = explainer.advise(ROWS[:1], "yes")
    n_fits = Counted.n_fits
    batch = explainer.advise_many(ROWS[:3], "yes", n_jobs=2)
    assert Counted.n_fits == n_fits > 10
    assert batch[0].to_json() == first.to_json()
    assert pickle.dumps(model) == before
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


class FitsOnce(LogisticRegression):
    def fit(self, X, y):
        raise RuntimeError("No training here.")


def test_a_refit_that_raises_gives_way_to_a_surrogate():
    model = LogisticRegression.fit(FitsOnce(), X, Y)
    stated, real = stated_and_real(moc.Explainer(model, X), "yes", LOGISTIC, Y)
    assert_near(stated, real)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_refits_print_and_write_nothing(library, capfd, tmp_path, monkeypatch):
    module = pytest.importorskip(library)
    name = {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}[library]
    (tmp_path / "fit").mkdir()
    monkeypatch.chdir(tmp_path / "fit")
    model = getattr(module, f"{name}Classifier")(n_estimators=10).fit(X, 1 * (Y == "yes"))
    monkeypatch.chdir(tmp_path)
    capfd.readouterr()
    assert moc.Explainer(model, X).advise(ROWS[:1], 1).chance.notna().all()
    assert capfd.readouterr() == ("", "")
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]


def test_progress_shows_the_refits(capsys):
    moc.Explainer(LOGISTIC, X).advise_many(ROWS[:1], "yes", progress=True)
    assert "refit" in capsys.readouterr().err


@pytest.mark.core
@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (LOGISTIC, Y[:-1], "labels has 499 values, but data has 500 rows"),
        (LOGISTIC, "outcome", "labels is 'outcome'"),
        (LOGISTIC, 1 * (Y == "yes"), "the model's classes are 'no', 'yes'"),
        (LOGISTIC, ["yes"] * 500, "labels has the classes 'yes', but"),
        (LOGISTIC, Y.where(Y.index > 1), "2 missing"),
        (LOGISTIC, X, r"the shape \(500, 4\)"),
        (LinearRegression().fit(X, VALUES), Y, "the model is a regressor"),
    ],
)
def test_labels_that_cannot_be_right_are_named(model, labels, message):
    with pytest.raises(ValueError, match=message):
        moc.Explainer(model, X, labels=labels)


def test_labels_need_records():
    with pytest.raises(ValueError, match="labels belong to records"):
        moc.Explainer(LOGISTIC, moc.prototypes(X), labels=Y)


def test_labels_in_another_order_or_unit_do_no_harm():
    shuffled = moc.Explainer(LOGISTIC, X, labels=Y.sample(frac=1, random_state=0))
    stated, real = stated_and_real(shuffled, "yes", LOGISTIC, Y)
    assert_near(stated, real)
    model, target = LinearRegression().fit(X, VALUES), moc.Value(at_least=1)
    in_cents = moc.Explainer(model, X, labels=100 * VALUES)
    stated, real = stated_and_real(in_cents, target, model, VALUES, lambda v: v >= 1)
    assert_near(stated, real)


def test_a_checkpoint_knows_its_labels(tmp_path):
    def run(labels):
        explainer = moc.Explainer(LOGISTIC, X, labels=labels)
        return explainer.advise_many(ROWS[:2], "yes", checkpoint=tmp_path).summary()

    pd.testing.assert_frame_equal(run(Y), run(Y.tolist()))
    with pytest.raises(ValueError, match="differs in labels"):
        run(None)


@pytest.mark.parametrize("data", [X[:49], moc.prototypes(X), dict.fromkeys(X, (0.0, 100.0))])
def test_without_enough_records_sturdy_rests_on_a_margin(data):
    batch = moc.Explainer(LOGISTIC, data).advise_many(ROWS[:1], "yes")
    assert batch.summary().chance.isna().all()
    assert batch[0].sturdy.all()
    assert batch[0].probabilities.min() > 0.7  # It is under 0.8 if few rows of the data score high.
    assert batch[0].plot_chance().texts[0].get_text() == "no chance was estimated"


def test_if_no_plan_is_safe_the_safest_is_offered_and_the_letter_says_so():
    row = ROWS[:1]
    grid = row.loc[row.index.repeat(60)].assign(a=row.a.item() + np.arange(60))
    just_enough = grid.a[LOGISTIC.predict(grid) == "yes"].min()
    rules = moc.Constraints(only="a", ranges={"a": (None, just_enough + 1)})
    advice = moc.Explainer(LOGISTIC, X).advise(row, "yes", constraints=rules)
    (chance,), letter = advice.chance, advice.to_text()
    assert not advice.sturdy[0]
    assert chance == pytest.approx(advice.holds_under(moc.refit(LOGISTIC, X, Y, n=99))[0], abs=0.15)
    assert f"the chance that this still works is about {chance:.0%}." in letter
    assert "We found no plan that is safe against such an update." in letter
    assert "room to spare" not in letter


@pytest.mark.core
def test_the_front_shows_what_safety_costs():
    batch = moc.Explainer(LOGISTIC, X).advise_many(ROWS[:1], "yes")
    advice = moc.Advice.from_json(batch[0].to_json())
    assert advice.chance.equals(batch[0].chance)
    assert advice[1:].chance.tolist() == advice.chance[1:].tolist()
    assert batch.summary().chance.tolist() == [advice.chance[0]]
    assert f"chance {advice.chance[0]}" in repr(advice)

    front = advice.front.valid
    real, points = front.holds_under(moc.refit(LOGISTIC, X, Y)), front.objectives
    assert points.distance.min() < advice.effort[0]
    assert real[points.distance.idxmin()] < 0.8 < real[points.risk.idxmin()]
    values = points.to_numpy()
    assert not any(
        ((values <= one).all(axis=1) & (values < one).any(axis=1)).any() for one in values
    )
    assert advice.front.hypervolume([1, 1, 4, 1]) > 0
    rings = advice.plot_chance().collections[-1].get_offsets()
    np.testing.assert_allclose(rings, np.column_stack([advice.effort, 1 - advice.chance]))


def test_advice_that_was_stored_without_a_chance_opens():
    advice = moc.Advice.from_json((stored.FOLDER / "advice-v1.json").read_text())
    assert advice.chance.isna().tolist() == [True] * 3
    assert "room to spare" in advice.to_text()


def test_cautious_shared_actions_cover_more_after_retraining():
    explainer, rows = moc.Explainer(LOGISTIC, X), X[LOGISTIC.predict(X) == "no"][:15]
    refits, real = moc.refit(LOGISTIC, X, Y), {}
    for caution in (0, 1):
        shared = explainer.shared_actions(rows, "yes", k=8, caution=caution)
        real[caution] = np.mean([each.predict(shared.apply(rows)) == "yes" for each in refits])
        assert shared.coverage == 1
        assert shared.coverage_under_refits == pytest.approx(real[caution], abs=0.06)
        assert f"about {shared.coverage_under_refits:.0%} of the cases" in shared.to_text()
    assert real[0] < 0.88 < 0.92 < real[1]


@pytest.mark.parametrize("n_levels", [5, 70])
def test_refits_with_categories_score_as_their_library_does(n_levels):
    levels = np.append(_rng.integers(1, n_levels, len(X) - 1), 0)  # Some samples lack the first.
    data = X.assign(kind=pd.Categorical(levels))
    data.loc[::9, "kind"] = np.nan
    values = VALUES + levels % 3
    model = HistGradientBoostingRegressor(max_iter=10, min_samples_leaf=2).fit(data, values)
    explainer, target = moc.Explainer(model, data), moc.Value(at_least=0)
    (own,) = explainer.problem(data[:1], target).predictor.models
    clone, rng = Clone(own, data, None, target._edges()[0]), np.random.default_rng(0)
    fits = [clone.fit(rows, values[rows].to_numpy(), rng) for rows in rng.choice(500, (6, 500))]
    expected = [fitted.predict(data) for fitted in fits]
    np.testing.assert_allclose(clone.scorer(fits)(data, None), expected, atol=1e-9)


def test_parsed_trees_score_as_the_library_does():
    table = np.where(_rng.random(X.shape) < 0.1, np.nan, X)
    model = HistGradientBoostingRegressor(max_iter=10).fit(table, VALUES)
    np.testing.assert_allclose(as_tree_sum(model)(table)[:, 0], model.predict(table), atol=1e-12)
