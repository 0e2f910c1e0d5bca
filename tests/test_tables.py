"""Tables as users have them."""

import datetime as dt
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import moc
from tests import truth
from tests.tables import QUICK, Spy, make_table, wiggly_score

pytestmark = pytest.mark.core


def explain(model, data, row, at_least, rules=None, **options):
    return moc.Explainer(model, data, **options).explain(
        row, moc.Value(at_least=at_least), constraints=moc.Constraints(**rules or {}), search=QUICK
    )


def test_every_form_of_a_row_gives_the_same_answer():
    table = make_table(["int8", "cents", "count", "float32"], 31)
    data, row = table[:30], table[30:]
    forms = [
        row.iloc[0],  # its integers have become floats
        row.iloc[0].to_dict(),
        row.iloc[:, ::-1].assign(label="bad"),
        row.to_numpy()[0],
        row.to_numpy().tolist(),
        pl.from_pandas(row),
    ]
    goal = wiggly_score(row)[0] + 0.5
    expected = explain(wiggly_score, data, row, goal).to_frame()
    for form in forms:
        pd.testing.assert_frame_equal(explain(wiggly_score, data, form, goal).to_frame(), expected)


def test_categories_keep_the_training_order_and_unused_ones_are_not_proposed():
    levels = ["z", "unused", "a", "m"]
    data = pd.DataFrame({"c": pd.Categorical(["z", "a", "m"], levels), "n": [0, 1, 2]})
    spy = Spy(lambda d: d.n)
    explain(spy, data, pd.DataFrame({"c": pd.Categorical(["a"]), "n": [0]}), 9)
    assert all(frame.c.cat.categories.tolist() == levels for frame in spy.seen)
    assert set(pd.concat(spy.seen).c) == {"z", "a", "m"}


def test_a_level_or_value_that_the_data_lacks_is_kept():
    data = pd.DataFrame({"city": ["Ulm", "Bonn"], "age": [20, 60], "pay": [0, 9]})
    row = {"city": "Oslo", "age": 90, "pay": 0}
    front = explain(lambda d: d.pay, data, row, 5)
    assert front.valid.rows.iloc[0].tolist() == ["Oslo", 90, 5]
    others = pd.DataFrame([row | {"city": "Rome"}, row])
    found = moc.Explainer(lambda d: d.pay, data).evaluate(row, others, moc.Value(at_least=5))
    assert found.n_changes.tolist() == [1, 0]


@pytest.mark.parametrize("dtype", [bool, "uint8", float])
@pytest.mark.parametrize("has_all_zero", [False, True])
def test_a_one_hot_group_is_one_feature(dtype, has_all_zero):
    colours = ["red", "blue", "green"] * 4 + [None] * has_all_zero
    data = pd.get_dummies(pd.Series(colours), dtype=dtype).assign(n=np.arange(len(colours)))
    spy = Spy(lambda d: 10.0 * d.green + d.n / 100)
    front = explain(spy, data, data[:1], 10, one_hot={"colour": ["red", "blue", "green"]})
    assert set(pd.concat(spy.seen)[["red", "blue", "green"]].sum(axis=1)) == {1, 1 - has_all_zero}
    assert front.valid[0].changes().to_numpy().tolist() == [[0, "colour", "red", "green", "action"]]
    assert front.valid.objectives.distance[0] == 1 / 2
    assert front.rows.dtypes.equals(data.dtypes)


@pytest.mark.parametrize(
    "data",
    [
        make_table(["real"]),
        make_table(["category"]),
        make_table(["text", "object", "bool"]),
        make_table(["constant", "count"], n=5),
        make_table(["count"], n=100).pipe(lambda d: d.where(d > 920, 0)),
    ],
    ids=["one number", "one category", "no numbers", "five rows", "mostly zero"],
)
def test_degenerate_tables(data):
    scores = wiggly_score(data)
    front = explain(wiggly_score, data, data.iloc[[scores.argmin()]], scores.max())
    assert front.status == "found"
    assert np.isfinite(front.objectives).all(axis=None)


def test_dates_identifiers_and_empty_columns_are_held():
    n = 60
    data = pd.DataFrame(
        {
            "when": pd.date_range("2020-01-01", periods=n, tz="UTC"),
            "day": ["2011-01-01", "2011-01-02"] * (n // 2),
            "id": [f"A{i}" for i in range(n)],
            "nothing": np.nan,
            "pay": range(n),
        }
    )
    row, spy = data[:1].assign(id="new").astype(data.dtypes), Spy(lambda d: d.pay)
    assert explain(spy, data, row, 30, {"fixed": "id"}).valid.objectives.distance[
        0
    ] == pytest.approx(30 / 59)
    assert truth.as_set(pd.concat(spy.seen).iloc[:, :4]) == truth.as_set(row.iloc[:, :4])
    assert moc.Explainer(spy, data).features.kind.tolist() == ["held"] * 4 + ["integer"]
    assert moc.Explainer(spy, data, categorical="id").features.kind[2] == "categorical"


def test_a_missing_value_is_kept_or_filled_as_one_change():
    data = pd.DataFrame({"a": [1.0, np.nan, 9], "b": [0, 5, 9]})
    strategies = explain(lambda d: d.a.fillna(0) + d.b, data, {"a": None, "b": 2}, 8).strategies()
    assert strategies.changes().query("counterfactual == 0").after.tolist() == [8]
    assert strategies.objectives.iloc[1].tolist()[1:3] == [1 / 2, 1]


def test_unchanged_cells_are_bit_identical():
    data = pd.DataFrame(
        {"id": [2**60 + 1, 2**63 - 1, 5], "f": [0.1 + 0.2, np.pi, 1e-17], "n": [0, 5, 9]}
    )
    front = explain(lambda d: d.n, data, data[:1], 7)
    assert front.valid.rows.iloc[[0]].to_dict("records") == [
        {"id": 2**60 + 1, "f": 0.1 + 0.2, "n": 7}
    ]
    assert front.rows.id.between(5, 2**63 - 1).all()


@pytest.mark.parametrize("bounds", [(200, 300), (2000, None), (None, -5)])
def test_a_row_outside_its_range_is_moved_inside(bounds):
    data = pd.DataFrame({"a": [0, 1000], "b": [0, 9]})
    front = explain(lambda d: d.b, data, [600, 5], 5, {"ranges": {"a": bounds}})
    assert front.status == "found"
    assert front.rows.a.between(bounds[0] or -np.inf, bounds[1] or np.inf).all()


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([0.0, 7, 100], {}, 34),
        ([0, 0.25, 100], {}, 33.34),
        (np.array([0, 0.1, 100], "float32"), {}, np.float32(33.4)),
        ([0, 7, 100], {"steps": {"a": 5}}, 35),
        ([0, 7.0, 100], {"steps": {"a": 0.3}}, 33.6),
        ([0, 7, 100], {"ordinal": {"a": [0, 7, 100]}}, 100),
        ([0, 40, 100], {"categorical": "a"}, 40),
    ],
)
def test_new_values_follow_the_datas_precision_or_the_step(values, options, expected):
    front = explain(
        lambda d: d.a * 3, pd.DataFrame({"a": values}), [7 * ("steps" in options)], 100, **options
    )
    assert front.valid.rows.a[0] == expected


def test_directions_hold_for_ordered_levels():
    data = pd.DataFrame({"degree": ["master", "bachelor", "doctor"]})
    order = {"degree": ["bachelor", "master", "doctor"]}
    front = explain(
        lambda d: d.degree != "master", data, ["master"], 1, {"increase": "degree"}, ordinal=order
    )
    assert front.rows.degree.tolist() == ["doctor"]


@pytest.mark.parametrize("dtype", ["float32", "int64", object])
def test_an_array_model_gets_arrays(dtype):
    data = np.random.default_rng(0).integers(0, 50, (80, 3)).astype(dtype)
    model = LogisticRegression().fit(data, data[:, 0] > 25)
    spy = Spy(model.decision_function)
    front = explain(spy, data, data[data[:, 0].argmin()], 0.1, {"fixed": 1}, categorical=2)
    assert {(type(table), table.dtype) for table in spy.seen} == {(np.ndarray, data.dtype)}
    assert model.predict(front.valid.rows).all()
    assert "feature 0 had been" in front.to_text()


def test_a_polars_model_gets_polars():
    data = pl.DataFrame(
        {
            "n": pl.Series([1, None, 9, 4], dtype=pl.Int16),
            "big": [2**60 + 1, None, 3, 4],
            "f": pl.Series([0.5, 1.5, None, 2], dtype=pl.Float32),
            "text": ["a", "b", None, "a"],
            "category": pl.Series(list("xyxy"), dtype=pl.Categorical),
            "enum": pl.Series(["s", "l", "s", "m"], dtype=pl.Enum(["s", "m", "l"])),
            "flag": [True, None, False, True],
            "day": [dt.date(2020, 1, d) for d in range(1, 5)],
        }
    )
    spy = Spy(lambda d: d["n"].fill_null(0) + (d["text"] == "b").fill_null(False))
    front = explain(spy, data, data[0], 10)
    assert all(table.schema == data.schema for table in spy.seen)
    assert front.valid[0].changes().after.tolist() == [9, "b"]
    assert front.valid.rows.big[0] == 2**60 + 1
    assert (moc.ParetoSet.from_json(front.to_json()).valid.holds_under(spy) == 1).all()
    assert spy.seen[-1].schema == data.schema
    batch = moc.Explainer(spy, data).explain_many(data, moc.Value(at_least=10), search=QUICK)
    assert set(batch.summary().status) == {"found"}


@pytest.mark.parametrize("names", [[10, 0], [("a", 1), ("a", 2)], [1.5, "x"]], ids=str)
def test_column_names_need_not_be_strings(names):
    data = pd.DataFrame([[0, 0], [9, 9]], columns=pd.Index(names))
    front = explain(lambda d: d.sum(axis=1), data, data[:1], 4, {"fixed": [names[0]]})
    assert front.valid[0].changes()[["feature", "after"]].to_numpy().tolist() == [[names[1], 4]]
    assert front.rows.columns.equals(data.columns)
    assert len(front.to_frame()) == len(moc.ParetoSet.from_json(front.to_json()))
    assert len(front.plot_changes().get_yticks()) == 1


def test_a_model_that_alters_its_input_does_no_harm():
    def vandal(frame):
        score = frame.a.to_numpy(copy=True)
        frame.loc[:, "a"] = -1
        return score

    front = explain([vandal, vandal], pd.DataFrame({"a": [0, 9]}), [0], 5)
    assert front.valid.rows.a[0] == 5


@pytest.mark.parametrize("shape", [(200_000, 5), (300, 500)], ids=["long", "wide"])
def test_memory_is_in_proportion_to_the_data(shape):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random(shape)).assign(code=rng.integers(10_000, size=shape[0]))
    explain(lambda d: d[0], data[:9].iloc[:, :3], data.iloc[0], 2)  # loads the compiled kernels
    tracemalloc.start()
    front = moc.Explainer(lambda d: d[0] + d[1], data, categorical="code").explain(
        data.iloc[0].mask(lambda row: row < 1, 0.1),
        moc.Value(at_least=1.5),
        search=moc.Search(max_evaluations=2000),
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert front.valid.objectives.n_changes[0] == 2
    assert peak < 10 * 8 * (data.size + 2000 * data.shape[1])


def test_a_float32_bound_allows_the_decimal_that_it_reads_as():
    explainer = moc.Explainer(lambda d: d.a, pd.DataFrame({"a": [0, 0.1, 0.9]}))
    rules = moc.Constraints(ranges={"a": (np.float32(0.3), None)})
    front = explainer.explain([0.9], moc.Value(at_most=0.31), constraints=rules)
    assert front.valid.rows.a.tolist() == [0.3]


def test_constraints_that_allow_no_fill_of_a_missing_value_are_refused():
    explainer = moc.Explainer(lambda d: d.b, pd.DataFrame({"a": [1.0, 3], "b": [0, 9]}))
    rules = moc.Constraints(levels={"a": [1]}, ranges={"a": (2, 3)})
    with pytest.raises(ValueError, match=r"'a' is .* in this row, outside its ranges or levels"):
        explainer.explain([np.nan, 0], moc.Value(at_least=5), constraints=rules)


def test_a_dummy_is_called_by_its_level_and_may_be_named_so():
    data = pd.get_dummies(pd.DataFrame({"kids": ["No", "Yes", "Grown"], "n": [0, 1, 2]}))
    explainer = moc.Explainer(lambda d: 1 - d.kids_No, data, one_hot={"kids": list(data)[1:]})
    for level in ("Yes", "kids_Yes"):
        rules = moc.Constraints(levels={"kids": ["No", level]})
        best = explainer.explain(data[:1], moc.Value(at_least=1), constraints=rules).select(1)
        assert best.to_text().startswith("If kids had been Yes instead of No,")
        assert "been some instead" in best.to_text(levels={"kids": {level: "some"}})
        assert best.changes().after.tolist() == ["kids_Yes"]
        advice = explainer.advise(data[:1], moc.Value(at_least=1), effort={"kids": {level: 9}})
        assert advice.changes().after[0] == "kids_Grown"


def test_amounts_stored_as_text_are_held_with_the_remedy():
    data = pd.DataFrame({"paid": [" ", *(f"{7.5 * i}" for i in range(40))], "n": range(41)})
    assert "pd.to_numeric" in moc.Explainer(lambda d: d.n, data).features.note[0]
    assert (
        "paid is held (numbers stored as text"
        in explain(lambda d: d.n, data, data[:1], 99).to_text()
    )


def test_a_level_that_the_category_dtype_lacks_is_kept(tmp_path):
    data = pd.DataFrame({"city": pd.Categorical(["Ulm", "Bonn"] * 150), "pay": range(300)})
    rows = pd.DataFrame({"city": ["Oslo", "Ulm", "Rome"], "pay": 0})
    spy = Spy(lambda d: d.pay)
    explainer, goal = moc.Explainer(spy, data), moc.Value(at_least=5)
    for many in (explainer.explain_many, explainer.advise_many):
        for _ in ("begun", "resumed"):
            batch = many(rows, goal, checkpoint=tmp_path / many.__name__)
            assert [one.valid.rows.city[0] for one in batch] == rows.city.tolist()
            assert type(batch[0]).from_json(batch[0].to_json()).original.city.item() == "Oslo"
    assert batch[0].reasons.feature.tolist() == ["pay"]
    assert all(frame.city.cat.categories[:2].tolist() == ["Bonn", "Ulm"] for frame in spy.seen)
    ordered = moc.Explainer(spy, data.assign(city=data.city.cat.as_ordered()))
    with pytest.raises(ValueError, match="without the level 'Oslo'"):
        ordered.explain(rows[:1], goal)
