"""Models that are not plain scikit-learn classifiers or regressors."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM

import moc

rng = np.random.default_rng(0)
NUMBERS = pd.DataFrame(rng.normal(size=(300, 2)).round(2), columns=["net pay", "debt"])
DATA = NUMBERS.assign(job=pd.Categorical(rng.choice(["a", "b", "c"], 300)))
Y = (DATA["net pay"] - DATA.debt + (DATA.job == "b") > 0.5).astype(int)
SEARCH = moc.Search(max_evaluations=600)


def xgboost_booster():
    def matrix(frame, *labels):
        return xgboost.DMatrix(frame, *labels, enable_categorical=True)

    model = xgboost.train({"objective": "binary:logistic"}, matrix(DATA, Y), 20)
    return model, lambda frame: model.predict(matrix(frame))


def lightgbm_booster():
    model = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(DATA, Y), 30)
    return model, model.predict


def catboost_booster():
    options = {"loss_function": "Logloss", "verbose": 0, "allow_writing_files": False}
    model = catboost.CatBoost(options | {"iterations": 30}).fit(DATA, Y, cat_features=["job"])
    return model, model.predict


def keras_like():
    class Network:
        def predict(self, x, batch_size=None, verbose="auto"):
            if verbose:
                print("1/1 [====]")
            return 1 / (1 + np.exp(x[["debt"]].to_numpy("float32")))

    return Network(), lambda frame: Network().predict(frame, verbose=0)[:, 0]


@pytest.mark.parametrize("make", [xgboost_booster, lightgbm_booster, catboost_booster, keras_like])
def test_a_native_model_works_with_value_and_other_targets_point_there(make, capsys):
    model, score = make()
    explainer, row = moc.Explainer(model, DATA), DATA.iloc[[score(DATA).argmin()]]
    for ask, kind in ((explainer.explain, moc.ParetoSet), (explainer.advise, moc.Advice)):
        answer = ask(row, moc.Value(at_least=0.7), search=SEARCH)
        assert answer.status == "found"
        assert score(answer.valid.rows).min() >= np.float32(0.7)
        assert kind.from_json(answer.to_json()).to_text() == answer.to_text()
    for target in (1, moc.Probability(1, at_least=0.7)):
        with pytest.raises(ValueError, match=r"moc\.Value"):
            explainer.explain(row, target)
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    "make",
    [
        lambda: xgboost_booster()[0],
        lambda: lightgbm_booster()[0],
        lambda: lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(DATA, Y),
        lambda: GridSearchCV(lightgbm.LGBMRegressor(verbose=-1), {"n_estimators": [2]}).fit(
            DATA, Y
        ),
    ],
)
def test_columns_in_another_order_are_refused_by_their_own_names(make):
    with pytest.raises(ValueError, match=r"another order.*'net pay', 'debt', 'job'"):
        moc.Explainer(make(), DATA[["debt", "net pay", "job"]])


def test_statsmodels_goes_by_position_unless_it_has_a_formula():
    from statsmodels import api

    swapped = NUMBERS.iloc[:, ::-1]
    with pytest.raises(ValueError, match="another order"):
        moc.Explainer(api.OLS(Y, NUMBERS).fit(), swapped)
    model = api.OLS.from_formula("y ~ debt", NUMBERS.assign(y=Y)).fit()
    front = moc.Explainer(model, swapped).explain([2, 0], moc.Value(at_least=0.7), search=SEARCH)
    assert model.predict(front.valid.rows).min() >= 0.7


@pytest.mark.parametrize(
    "model", [IsolationForest(n_estimators=20, random_state=0), OneClassSVM(nu=0.1)]
)
def test_value_on_an_outlier_detector_is_about_its_score(model):
    model = make_pipeline(StandardScaler(), model).fit(NUMBERS)
    goal = float(np.median(model.decision_function(NUMBERS)))
    explainer = moc.Explainer(model, NUMBERS)
    valid = explainer.explain([3, 3], moc.Value(at_least=goal), search=SEARCH).valid
    assert valid.predictions.min() >= goal
    np.testing.assert_allclose(valid.predictions, model.decision_function(valid.rows))
    assert set(model.predict(explainer.explain([3, 3], 1, search=SEARCH).valid.rows)) == {1}


def test_a_probability_outside_0_to_1_is_named():
    class Linear:
        def predict_proba(self, frame):
            return np.column_stack([1 - frame.debt, frame.debt])

    with pytest.raises(ValueError, match=r"predict_proba returned .* between 0 and 1"):
        moc.Explainer(Linear(), NUMBERS).explain([0, 0.2], moc.Probability(1, at_least=0.9))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(
            StandardScaler(), MLPClassifier(9, learning_rate_init=0.1, tol=0.1, random_state=0)
        ),
        OneVsRestClassifier(LogisticRegression()),
        RandomForestClassifier(2),
    ],
)
def test_a_multilabel_model_is_not_taken_for_multiclass(model):
    model.fit(NUMBERS, (NUMBERS > 0).to_numpy(int))
    with pytest.raises(ValueError, match="several labels"):
        moc.Explainer(model, NUMBERS).explain([-1, -1], 1)
    front = moc.Explainer(model, NUMBERS).explain([-1, -1], {1: moc.Value(at_least=1)})
    assert model.predict(front.valid.rows)[:, 1].all()


def test_scores_of_pairs_of_classes_do_not_grade_a_miss():
    y = np.digitize(NUMBERS.debt, [-0.5, 0.5])
    model = make_pipeline(SVC(decision_function_shape="ovo")).fit(NUMBERS, y)
    gaps = moc.Explainer(model, NUMBERS).evaluate([0, -1], NUMBERS, 2).target_gap
    assert gaps.tolist() == (model.predict(NUMBERS) != 2).astype(float).tolist()


@pytest.mark.parametrize("kind", [np.array, list, pd.Series, lambda labels: labels[:, None]])
@pytest.mark.parametrize("n", [2, 9])
def test_a_label_for_each_row_needs_per_row(kind, n):
    model = LogisticRegression().fit(NUMBERS, Y)
    explainer, rows = moc.Explainer(model, NUMBERS), NUMBERS[:n]
    for many in (explainer.explain_many, explainer.advise_many):
        with pytest.raises(ValueError, match="PerRow"):
            many(rows, kind(1 - model.predict(rows)))
    assert set(explainer.explain_many(rows, {0, 1}).summary().status) == {"already_met"}


OUTPUTS = pd.DataFrame({"gain": 1000 * NUMBERS["net pay"], "risk": NUMBERS.sum(axis=1) / 10})


@pytest.mark.parametrize("keys", [(0, 1), ("gain", "risk")])
def test_a_dict_of_targets_is_met_in_every_output(keys, tmp_path):
    fitted = LinearRegression().fit(NUMBERS, OUTPUTS)
    model = fitted if 0 in keys else lambda d: pd.DataFrame(fitted.predict(d), columns=keys)
    explainer, rows = moc.Explainer(model, NUMBERS), NUMBERS[OUTPUTS.gain < 0][:2]
    target = {keys[0]: moc.Value(at_least=505), keys[1]: moc.Value(at_most=-0.0505)}
    for many in (explainer.explain_many, explainer.advise_many):
        folder = tmp_path / many.__name__
        first, resumed = (many(rows, target, checkpoint=folder)[0] for _ in range(2))
        outputs = fitted.predict(first.valid.rows)
        assert first.status == "found"
        assert ((outputs[:, 0] >= 505) & (outputs[:, 1] <= -0.0505)).all()
        np.testing.assert_allclose(first.valid.predictions.tolist(), outputs)
        assert resumed.to_text() == type(first).from_json(first.to_json()).to_text()
        assert "for the gain and " in first.to_text(levels={"prediction": {keys[0]: "the gain"}})
        assert first.to_html()
    gaps = explainer.evaluate(rows[:1], NUMBERS, target).target_gap
    expected = (505 - OUTPUTS.gain).clip(lower=0) + (OUTPUTS.risk + 0.0505).clip(lower=0)
    np.testing.assert_allclose(gaps, expected, atol=1e-9)
    for wrong, cause in (
        (moc.Value(at_least=1), "dict of targets"),
        ({2: target[keys[0]]}, "output 2"),
    ):
        with pytest.raises(ValueError, match=cause):
            explainer.explain(rows[:1], wrong)


def test_a_path_is_not_scored_with_a_level_that_xgboost_would_take_for_another():
    model = xgboost.XGBClassifier(n_estimators=3, enable_categorical=True).fit(DATA, Y)
    with pytest.raises(ValueError, match="without the level 'ab'"):
        moc.Explainer(model, DATA).path(DATA[:1].assign(job="ab"), DATA[1:2])
