"""Numbers that are no amounts, and text that is: what is inferred, and how it is overruled."""

import numpy as np
import optbinning
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from statsmodels.formula.api import ols

import moc
from tests.tables import QUICK, Spy

N = 600
rng = np.random.default_rng(0)
X = pd.DataFrame({"months": rng.integers(0, 60, N), "region": rng.choice([10, 20, 70, 90], N)})
WORTH = {10: -1, 20: 1, 70: -2, 90: 2}
Y = X.months / 20 + X.region.map(WORTH)


def feature(data, name, model=len, **options):
    return moc.Explainer(model, data, **options).features.set_index("feature").loc[name]


class Lookup(TransformerMixin, BaseEstimator):
    """An encoder of some other library."""

    def __init__(self, unknown):
        self.unknown = unknown

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        if self.unknown == "raise":
            return X.assign(region=[WORTH[code] for code in X.region])
        return X.assign(region=X.region.map(WORTH).fillna(self.unknown))


@pytest.mark.parametrize("last", [LinearRegression(), RandomForestRegressor(9, random_state=0)])
@pytest.mark.parametrize("unknown", ["raise", np.nan, 0])
def test_codes_behind_an_unknown_encoder_stay_codes(unknown, last):
    model = make_pipeline(Lookup(unknown), last).fit(X, Y)
    explainer = moc.Explainer(model, X)
    assert explainer.features.kind.tolist() == ["integer", "categorical"]
    assert "Lookup" in explainer.features.note[1]
    front = explainer.explain({"months": 5, "region": 70}, moc.Value(at_least=1), search=QUICK)
    assert front.rows.region.isin(WORTH).all()
    assert feature(X, "region", model, categorical=[]).kind == "integer"


@pytest.mark.parametrize("step", [np.log1p, lambda d: d // 25, lambda d: d.clip(15, 80)])
@pytest.mark.parametrize("last", [LinearRegression(), RandomForestRegressor(9, random_state=0)])
def test_amounts_with_gaps_behind_an_unknown_step_stay_amounts(step, last):
    model = make_pipeline(FunctionTransformer(step), last).fit(X, Y)
    assert feature(X, "region", model).kind == "integer"


def test_a_formula_names_its_codes():
    data = X.assign(region=X.region.rank(method="dense").astype(int))
    model = ols("y ~ months + C(region)", data.assign(y=Y)).fit()
    assert feature(data, "region", model).kind == "categorical"


def test_a_part_that_only_resembles_a_column_transformer_is_passed_over():
    step = Lookup(0)
    step.transformers_ = {"months": None, "region": None}
    assert feature(X, "months", make_pipeline(step, LinearRegression()).fit(X, Y)).kind == "integer"


def test_a_function_that_fails_between_codes_is_told_the_remedy():
    explainer = moc.Explainer(lambda d: d.region.map(WORTH), X)
    with pytest.raises(ValueError, match="NaN") as raised:
        explainer.explain({"months": 5, "region": 70}, moc.Value(at_least=1))
    assert "'region'. If a column holds codes" in raised.value.__notes__[0]


@pytest.mark.filterwarnings("ignore")
def test_a_scorecard_lists_its_codes():
    data = X.assign(months=X.months.mask(X.index < 3, -9), region=X.region.rank(method="dense"))
    bins = optbinning.BinningProcess(list(X), categorical_variables=["region"], special_codes=[-9])
    card = optbinning.Scorecard(bins, LogisticRegression()).fit(data, 1 * (Y.median() < Y))
    assert feature(data, "months", card)["min"] == 0
    assert feature(data, "region", card).kind == "categorical"


def test_an_imputers_code_is_a_sentinel():
    data = X.assign(months=X.months.mask(X.index < 2, -1))
    model = make_pipeline(SimpleImputer(missing_values=-1), LinearRegression()).fit(data, Y)
    assert feature(data, "months", model).note.endswith("SimpleImputer; counted as missing: -1.0")


@pytest.mark.parametrize(
    ("amounts", "codes"),
    [
        (rng.uniform(10, 90, N).round(1), [-200]),
        (rng.uniform(18, 60, N).round(1), [0]),
        (rng.lognormal(10, 1, N).round(), [-9]),
        (rng.integers(0, 80, N), [-9, -8, -7]),
        (rng.integers(0, 4, N), [99]),
        (rng.integers(0, 2, N), [-9]),
        (rng.choice([36, 60], N), [-9]),
        (rng.integers(10, 90, N), [200]),
        (rng.integers(-17_000, 0, N), [365_243]),
        (rng.normal(15, 8, N).astype("float32"), [-999.9]),
    ],
)
def test_a_frequent_value_across_a_gap_is_never_proposed_nor_is_the_gap(amounts, codes):
    column = pd.Series(amounts)
    column[:30] = np.resize(codes, 30).astype(column.dtype)
    data, spy = column.to_frame("a"), Spy(lambda d: abs(d.a - codes[0]))
    explainer, real = moc.Explainer(spy, data), column[30:]
    explainer.explain({"a": real.iloc[0]}, moc.Value(at_most=0.5), search=QUICK)
    assert pd.concat(spy.seen).a.between(real.min(), real.max()).all()
    assert "counted as missing" in explainer.features.note[0]
    for overruled in ([], {"a": []}):
        assert feature(data, "a", sentinels=overruled).note == ""


@pytest.mark.parametrize(
    "values",
    [
        np.where(rng.random(N) < 0.4, 0, rng.lognormal(7, 1, N).round()),
        np.where(rng.random(N) < 0.9, 0, rng.normal(1900, 200, N).round()),
        np.where(rng.random(N) < 0.3, 0, rng.uniform(5000, 50_000, N).round()),
        rng.choice([12, 36, 60, 84, 120, 180, 240, 300, 360, 480], N),
        np.append(rng.integers(0, 100, N), 5000),
        rng.integers(-1, 40, N),
        rng.choice([-3, -2, -1, 1, 2, 3], N),
        np.where(rng.random(N) < 0.8, 360, rng.choice(range(60, 181, 12), N)),
    ],
)
def test_a_zero_that_amounts_run_down_to_and_other_plain_ends_are_no_codes(values):
    assert feature(pd.DataFrame({"a": values}), "a").note == ""


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_column_with_two_values_keeps_to_them(dtype):
    data = pd.DataFrame({"flag": np.resize([-1.0712346, 0.9412345], N), "b": X.months}, dtype=dtype)
    model, target = LinearRegression().fit(data, data.flag), moc.Value(at_least=0)

    def closest(ask="explain", rules=None, search=None, **options):
        method = getattr(moc.Explainer(model, data, **options), ask)
        return method(data[:1], target, constraints=rules, search=search).valid.rows.flag[0]

    assert closest() == closest("advise") == closest(search=moc.Search(exact=True)) == data.flag[1]
    assert closest(steps={"flag": 0}) < 0.01
    assert closest(rules=moc.Constraints(ranges={"flag": (-2, 2)})) < 0.01
    assert feature(data, "flag").note == "keeps to its two values"


@pytest.mark.parametrize("pattern", ["{:.1f}%", "${:,.2f}", "{:.1f} kg", "{:.0f}"])
def test_amounts_in_text_are_held_however_often_they_repeat(pattern):
    data = X.assign(used=[pattern.format(value) for value in X.months * 41.3])
    assert feature(data, "used").note.startswith("numbers stored as text: convert")
    assert feature(data, "used", categorical=["used"]).kind == "categorical"
    assert feature(data.assign(used=(X.months + 10_115).astype(str)), "used").kind == "categorical"


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_a_rows_level_is_read_as_the_data_spells_it(dtype):
    data = X.assign(degree=pd.Series(rng.choice(["School", "Bachelor"], N), dtype=dtype))
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["degree"]))
    model = make_pipeline(encode, LogisticRegression()).fit(data, data.degree == "Bachelor")
    explainer, row = moc.Explainer(model, data), {"months": 1, "region": 10, "degree": " bachelor"}
    assert explainer.advise(row, True).status == "already_met"
    assert explainer.explain_many([row], True)[0].original.degree.item() == "Bachelor"
    assert explainer.evaluate(row, row | {"degree": "BACHELOR"}, True).n_changes.item() == 0
