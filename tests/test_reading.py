"""A search on the compiled form of a model, against the model itself."""

import pickle
from itertools import count

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, neighbors, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline

import moc
from moc.models.compiled.model import CompiledModel
from moc.models.predictor import Predictor
from tests.tables import QUICK
from tests.zoo import CLASSIFIERS, REGRESSORS, SCALE, applicants, encoded, fitted, meets

X, SCORE = applicants(0)
LABEL = (SCORE.median() < SCORE).astype(int)
SMALL = moc.Search(max_evaluations=300)
NOT_READ = {"dart": "FunctionTransformer", "poisson": "FunctionTransformer"}


def assert_read_and_true(explainer, model, row, target, **options):
    front = explainer.explain(row, target, **{"search": SMALL} | options)
    assert front.was_read
    assert front.status == "found"
    assert meets(model, target, front.valid.rows).all()
    truth = explainer.evaluate(row, front.rows, target)
    np.testing.assert_allclose(front.objectives, truth, rtol=1e-9, atol=1e-12)
    return front


def rejected(model, rows, target):
    return rows[~meets(model, target, rows)]


def with_and_without_a_gap(rows):
    return rows[rows.b.isna()][:1], rows[rows.b.notna()][:1]


@pytest.fixture
def scored(monkeypatch):
    """Each matrix that a compiled model was given, with its raw scores."""
    calls, raw_scores = [], CompiledModel.raw_scores

    def watched(self, rows, x):
        calls.append((self, rows, raw_scores(self, rows, x)))
        return calls[-1][-1]

    monkeypatch.setattr(CompiledModel, "raw_scores", watched)
    return calls


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name not in NOT_READ])
def test_a_classifier_is_read_and_every_score_is_its_own(name, scored):
    model = fitted(CLASSIFIERS[name], X, np.digitize(SCORE, SCORE.quantile([0.4, 0.7])))
    explainer = moc.Explainer(model, X)
    assert explainer.reading == "read"
    for row in with_and_without_a_gap(rejected(model, X, [2])):
        scored.clear()
        assert_read_and_true(explainer, model, row, [2])
        compiled, rows, raw = scored[0][0], *(np.vstack([c[k] for c in scored]) for k in (1, 2))
        frame = explainer.problem(row, [2]).space.decoder.decode(rows)
        theirs = getattr(model, "predict_proba", None) or model.decision_function
        np.testing.assert_allclose(compiled.models[0].class_scores(raw), theirs(frame), atol=1e-5)


@pytest.mark.parametrize("name", [name for name in REGRESSORS if name not in NOT_READ])
def test_a_regressor_is_read(name):
    model = fitted(REGRESSORS[name], X, SCORE)
    target = moc.Value(at_least=float(np.quantile(model.predict(X), 0.7)) + 1e-3)
    for row in with_and_without_a_gap(rejected(model, X, target)):
        assert_read_and_true(moc.Explainer(model, X), model, row, target)


@pytest.fixture(scope="module")
def forest():
    return fitted(CLASSIFIERS["forest"], X, LABEL)


@pytest.fixture
def calls(monkeypatch):
    """The length of each table that a pipeline is asked for probabilities."""
    sizes, predict_proba = [], vars(Pipeline)["predict_proba"]

    def counted(self, table):
        sizes.append(len(table))
        return predict_proba.__get__(self, Pipeline)(table)

    monkeypatch.setattr(Pipeline, "predict_proba", counted)
    return sizes


@pytest.mark.core
def test_the_model_is_called_once_for_the_rows_that_are_returned(forest, calls):
    explainer, rows = moc.Explainer(forest, X), rejected(forest, X, [1])[:5]
    calls.clear()
    alone = [explainer.explain(row, 1, search=SMALL) for _, row in rows.iterrows()]
    assert calls == [1 + len(front) + front.strategies().dominated.sum() for front in alone]
    together = explainer.explain_many(rows, 1, search=SMALL)
    assert calls[len(rows) :] == [sum(calls[: len(rows)])]
    assert all(a.rows.equals(b.rows) for a, b in zip(alone, together, strict=True))


@pytest.mark.core
def test_the_reading_can_be_turned_off_and_a_result_keeps_which_ran(forest, scored):
    row = rejected(forest, X, [1])[:1]
    unread = moc.Explainer(forest, X, read_model=False)
    front = unread.explain(row, 1, search=SMALL)
    assert (unread.reading, front.was_read, scored) == ("black box: read_model is False", False, [])
    assert '"read"' not in front.to_json()
    read = pickle.loads(pickle.dumps(moc.Explainer(forest, X))).explain(row, 1, search=SMALL)
    assert moc.ParetoSet.from_json(read.to_json()).was_read
    with pytest.raises(TypeError, match="read_model must be True or False"):
        moc.Explainer(forest, X, read_model="no")


def test_a_linear_model_gives_the_same_front_read_or_not():
    model = fitted(CLASSIFIERS["logistic"], X, LABEL)
    row = rejected(model, X, [1])[:1]
    read, unread = (
        moc.Explainer(model, X, read_model=reads).explain(row, 1, search=SMALL)
        for reads in (True, False)
    )
    assert (read.was_read, unread.was_read) == (True, False)
    assert read.valid.objectives.distance.min() == unread.valid.objectives.distance.min()


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ([encoded(), neighbors.KNeighborsClassifier()], "KNeighborsClassifier is not read"),
        (
            [encoded(preprocessing.PolynomialFeatures()), tree.DecisionTreeClassifier()],
            "'PolynomialFeatures' may not treat each column alone",
        ),
        (
            [encoded(SCALE), linear_model.SGDClassifier(loss="modified_huber", random_state=0)],
            "the probabilities of the SGDClassifier are not read",
        ),
    ],
)
def test_it_says_why_a_model_is_a_black_box(steps, why):
    assert moc.Explainer(fitted(steps, X, LABEL), X).reading == f"black box: {why}"


def test_a_model_that_differs_on_the_probes_is_a_black_box():
    model = fitted(CLASSIFIERS["forest"], X, LABEL)
    model[-1].predict = lambda table: 1 * (model[-1].predict_proba(table)[:, 1] > 0.8)
    explainer = moc.Explainer(model, X)
    assert "differs from its own answer" in explainer.reading
    front = explainer.explain(rejected(model, X, [1])[:1], 1, search=SMALL)
    assert not front.was_read
    assert model.predict(front.valid.rows).all()


@pytest.mark.core
def test_a_difference_that_no_probe_met_sends_the_row_to_the_model(forest, calls, monkeypatch):
    explainer, row = moc.Explainer(forest, X), rejected(forest, X, [1])[:1]
    search = moc.Search(max_evaluations=300, time_limit=600)
    closest = explainer.explain(row, 1, search=search).valid.rows[:1].to_numpy(str)
    predict_proba = vars(Pipeline)["predict_proba"]

    def with_an_exception(self, table):
        is_refused = (table.to_numpy(str) == closest).all(axis=1, keepdims=True)
        return np.where(is_refused, [1, 0], predict_proba.__get__(self, Pipeline)(table))

    monkeypatch.setattr(Pipeline, "predict_proba", with_an_exception)
    monkeypatch.setattr(Pipeline, "predict", lambda *call: with_an_exception(*call).argmax(axis=1))
    calls.clear()
    front = explainer.explain(row, 1, search=search)
    assert (front.status, front.was_read) == ("found", False)
    assert sum(calls) <= 2 * search.max_evaluations  # Both methods score each row.
    assert (forest.predict_proba(front.valid.rows)[:, 1] > 0.5).all()
    assert '"time_limit":600.0' in front.to_json()


@pytest.mark.core
def test_a_model_that_is_refitted_is_read_again():
    model = fitted(CLASSIFIERS["forest"], X, LABEL)
    explainer = moc.Explainer(model, X)
    model.fit(X, 1 * (X.a < 6))
    row = rejected(model, X, [1])[:1]
    front = assert_read_and_true(explainer, model, row, [1])
    assert front.rows.equals(moc.Explainer(model, X).explain(row, 1, search=SMALL).rows)


def test_a_refit_is_noticed_even_if_it_changes_no_returned_row():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 1000, (600, 2)), columns=["a", "b"])
    model = tree.DecisionTreeClassifier(random_state=0).fit(table, table.a > 800)
    explainer = moc.Explainer(model, table)
    model.fit(table, (table.a > 800) | (table.b.between(200, 260) & (table.a < 300)))
    for each in (pickle.loads(pickle.dumps(explainer)), explainer):
        assert each.explain([100, 100], True, search=SMALL).valid.rows.a[0] == 100


@pytest.mark.parametrize("name", ["histograms", "xgboost", "lightgbm", "catboost", "logistic"])
def test_a_model_is_read_once_for_each_fit(name, monkeypatch):
    model = fitted(CLASSIFIERS[name], X, LABEL)
    explainer, readings, read = moc.Explainer(model, X), [], Predictor.compile
    monkeypatch.setattr(Predictor, "compile", lambda *args: readings.append(read(*args)))
    for each in (explainer, explainer, pickle.loads(pickle.dumps(explainer))):
        each.explain(X[:1], 1, search=SMALL)
    assert not readings
    model.fit(X, 1 - LABEL)
    assert (explainer.reading, explainer.reading, len(readings)) == ("read", "read", 1)


def test_a_row_that_rounding_decides_goes_to_the_model():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 99, (200, 3)), columns=list("abc"))
    exact = linear_model.LinearRegression().fit(table, table.a + 2 * table.b - table.c)
    coarse = fitted(REGRESSORS["xgboost"], table, 1e5 + table.sum(axis=1) / 50)
    for model, bound in ((exact, 200), (coarse, 1e5 + 3.5)):
        target, explainer = moc.Value(at_least=bound), moc.Explainer(model, table)
        for _, row in rejected(model, table, target)[:4].iterrows():
            assert_read_and_true(explainer, model, row, target)


def test_an_error_in_a_rule_is_not_hidden(forest):
    n_calls = count()
    rules = moc.Constraints(require=lambda d: d.a > 1 / (next(n_calls) - 3))
    with pytest.raises(ValueError, match="ZeroDivisionError"):
        moc.Explainer(forest, X).explain(rejected(forest, X, [1])[:1], 1, constraints=rules)


def test_only_the_model_says_that_none_exists(forest):
    explainer, rules = moc.Explainer(forest, X), moc.Constraints(only=["home"])
    row = X.iloc[[forest.predict_proba(X)[:, 1].argmin()]]
    front = explainer.explain(row, moc.Probability(1, at_least=1), constraints=rules)
    assert (front.status, front.was_read) == ("none_exists", False)


def test_a_forests_tie_is_a_tie():
    """Ten votes of 0.1 do not sum to 1, nor six to 0.6."""
    model = make_pipeline(encoded(), ensemble.RandomForestClassifier(10, random_state=0))
    explainer = moc.Explainer(model.fit(X, LABEL), X)
    for bound in (0.3, 0.6, 0.7, 1):
        target = moc.Probability(1, at_least=bound)
        front = assert_read_and_true(explainer, model, rejected(model, X, target)[:1], target)
        assert bound in model.predict_proba(front.valid.rows)[:, 1]


@pytest.fixture(scope="module")
def odd_table():
    rng, n = np.random.default_rng(0), 400
    table = pd.DataFrame(
        {
            "pay": rng.integers(100, 900, n).astype(float),
            "debt": rng.normal(50, 10, n),
            "months": rng.choice([-9, -8, *range(12)], n),
            "job": rng.choice(["none", "temp", "fixed"], n),
            "ref": [f"r{i}" for i in range(n)],
            "since": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    )
    score = table.pay / 200 - table.debt / 10 + table.months / 4 + (table.job == "fixed")
    return table, score + 3 * (table.months == -8)


@pytest.mark.core
@pytest.mark.parametrize("last", [tree.DecisionTreeRegressor(), linear_model.Ridge()])
@pytest.mark.parametrize(
    ("cells", "rules"),
    [
        ({"pay": 40.0}, {}),
        ({"pay": 123.456}, {}),
        ({"debt": np.nan}, {}),
        ({"months": -8}, {}),
        ({"months": -9}, {}),
        ({"job": "student"}, {}),
        ({"ref": "r7"}, {"ranges": {"pay": (0, 5000), "debt": (-100, None)}}),
    ],
)
def test_a_row_with_cells_that_the_data_lacks_is_read(odd_table, last, cells, rules, scored):
    table, score = odd_table
    columns = make_column_transformer(
        (SimpleImputer(add_indicator=True), ["pay", "debt", "months"]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["job", "ref"]),
        sparse_threshold=0,
    )
    model = fitted([columns, last], table.assign(debt=table.debt.mask(table.pay > 850)), score)
    explainer = moc.Explainer(model, table, categorical=[], steps={"pay": 50}, sentinels=[-8, -9])
    row = table.iloc[[score.argmin()]].assign(**cells)
    target = moc.Value(at_least=model.predict(row)[0] + 1.2345)
    assert_read_and_true(explainer, model, row, target, constraints=moc.Constraints(**rules))
    assert all(raw is not None for _, _, raw in scored)


def test_several_models_and_consequences_are_read():
    models = [fitted(CLASSIFIERS[name], X, LABEL) for name in ("forest", "logistic", "xgboost")]
    explainer = moc.Explainer(models, X, causal=moc.Causal({"t": "a"}, {"t": lambda d: d.a / 30}))
    assert_read_and_true(explainer, models, rejected(models, X, [1]).dropna()[:1], [1])


@pytest.mark.core
def test_advice_is_read_and_holds(loans):
    model, data, rows = loans
    for advice in moc.Explainer(model, data).advise_many(rows[:3], "good", search=QUICK):
        assert advice.front.was_read
        assert len(advice)
        assert (model.predict(advice.rows) == "good").all()
