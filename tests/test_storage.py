import datetime as dt
import json
import pickle
import shutil
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from hypothesis import given, settings

import moc
from moc.common import envelope
from tests import stored
from tests.tables import QUICK, Spy, problems, wiggly_score

pytestmark = pytest.mark.core

SAMPLE = stored.FOLDER / "pareto-set-v1.json"


def assert_same(a, b):
    for view in (lambda f: f.to_frame(), lambda f: f.strategies().to_frame(), lambda f: f.original):
        pd.testing.assert_frame_equal(view(a), view(b), check_exact=True)
    pd.testing.assert_frame_equal(a.history, b.history, check_exact=True)
    pd.testing.assert_frame_equal(a.changes(), b.changes())
    assert (a.status, a.to_text(), a.to_html()) == (b.status, b.to_text(), b.to_html())


@settings(max_examples=25)
@given(problems())
def test_json_and_pickle_restore_everything(problem):
    data, row, target, rules = problem
    constraints = moc.Constraints(**rules, require=lambda d: np.ones(len(d), dtype=bool))
    front = moc.Explainer(lambda d: wiggly_score(d), data).explain(
        row, target, constraints=constraints, search=QUICK
    )
    text = front.to_json()
    json.loads(text, parse_constant=pytest.fail)
    assert_same(moc.ParetoSet.from_json(text), front)
    assert moc.ParetoSet.from_json(text).to_json() == text
    assert_same(pickle.loads(pickle.dumps(front)), front)


def test_unusual_cells_names_and_labels_survive():
    times = pd.date_range("2024-03-30 01:00:00.5", periods=4, tz="Europe/Berlin")
    data = pd.DataFrame(
        {
            0: np.array([2**62 + 1, 3, 4, 5], dtype="uint64"),
            ("a", 1): pd.cut([1, 2, 3, 4], 2),
            "zoned": times,
            "naive": times.tz_localize(None),
            "span": times - times[0],
            "month": pd.period_range("2020-01", periods=4, freq="M"),
            "day": [dt.date(2020, 1, day) for day in range(1, 5)],
            "price": [Decimal("1.10"), Decimal("2.5")] * 2,
            "tags": [["a"], [], ["b", "c"], []],
            "empty": None,
            "arrow": pd.array([1, None, 3, 4], dtype="int32[pyarrow]"),
            "maybe": pd.array([None, True, False, True], dtype="boolean"),
        },
        index=pd.MultiIndex.from_product([["u", "v"], [1, 2]], names=["group", None]),
    )
    front = moc.Explainer(lambda d: (d["arrow"].fillna(0) > 2).to_numpy(bool), data).explain(
        data.iloc[[0]], np.True_, constraints=moc.Constraints(fixed=0)
    )
    restored = moc.ParetoSet.from_json(front.to_json())
    assert_same(restored, front)
    assert restored.rows[0].tolist() == [2**62 + 1] * len(front)
    assert restored.rows.dtypes.equals(data.dtypes)


def test_the_question_is_recorded(loan_front):
    written = json.loads(loan_front.to_json())
    assert written["constraints"] == ["Age is fixed", "Marital is fixed"]
    assert (written["seed"], written["target"]["labels"]) == (0, {"tuple": ["good"]})
    assert written["versions"]["moc-counterfactuals"] == moc.__version__


def test_a_file_of_format_version_1_opens():
    front = moc.ParetoSet.from_json(SAMPLE.read_text())
    assert front.to_text().splitlines() == [
        "If income had been 6 instead of 2, which would have made savings 7 instead of 3, "
        "the prediction would have been 13.",
        "If savings had been 10 instead of 3, the prediction would have been 12.",
        "If job had been fixed instead of missing, the prediction would have been 15.",
    ]
    assert front.rows.dtypes.astype(str).tolist() == ["int16", "float64", "category"]
    assert front.objectives.distance[0] == pytest.approx(4 / 10 / 3)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "damaged"),
        (lambda text: text.replace('"seed":0', '"seed":1'), "checksum"),
        (lambda text: text.replace('"seed":0', '"seed":NaN'), "NaN is not allowed"),
        (lambda text: text.replace('"version":1', '"version":7'), "version 7.*reads version 1"),
        (lambda text: "[1, 2]", "not a stored moc.ParetoSet"),
    ],
)
def test_a_damaged_file_is_refused(damage, message):
    with pytest.raises(ValueError, match=message):
        moc.ParetoSet.from_json(damage(SAMPLE.read_text()))


AS_SHOWN = json.loads((stored.FOLDER / "as-shown-v1.json").read_text())


def as_shown(front):
    return {
        "status": front.status,
        "text": front.to_text(),
        "front": front.to_frame().to_csv(),
        "strategies": front.strategies().to_frame().to_csv(),
        "history": front.history.to_csv(),
    }


@pytest.mark.parametrize("name", ["found-v1", "none-exists-v1"])
def test_version_1_shows_all_that_its_own_release_did_and_can_be_saved_again(name):
    front = moc.ParetoSet.from_json((stored.FOLDER / f"{name}.json").read_text())
    assert as_shown(front) == AS_SHOWN[name]
    assert_same(moc.ParetoSet.from_json(front.to_json()), front)


def test_version_2_keeps_what_the_sentences_need():
    front = moc.ParetoSet.from_json((stored.FOLDER / "none-exists-v2.json").read_text())
    lines = front.to_text(names={"months": "the term"}).splitlines()
    assert lines[1].endswith("which misses the target (0 of 2 models accept it).")
    assert lines[2].startswith("Constraints in force: only the term may change")
    assert lines[3] == "Values allowed: the term from 6 to 24 in steps of 1."


def test_advice_of_version_1_keeps_its_plans_and_ranges():
    advice = moc.Advice.from_json((stored.FOLDER / "advice-v1.json").read_text())
    assert advice.sturdy.tolist() == [True] * 3
    assert (stored.Lender().predict_proba(advice.front.valid.rows)[:, 1] >= 0.5).all()
    assert advice.changes().up_to[0] == 15.2
    # The file does not show that all values beyond that pass, so there is no "at least".
    assert advice.to_text().splitlines()[5] == (
        '1. Raise income to 13.5 (now 11.1), and change job from "part" to "full".'
    )
    with pytest.warns(UserWarning, match="stored without them"):
        assert advice.reasons.empty


def test_stored_advice_keeps_its_reasons_and_what_was_considered():
    advice = moc.Advice.from_json((stored.FOLDER / "advice-reasons-v1.json").read_text())
    with pytest.warns(UserWarning, match="only 7 of the data"):
        assert advice.reasons[["feature", "value"]].to_numpy().tolist()[0] == ["income", 11.1]
    letter = advice.to_text(levels={"prediction": {"bad": "declined"}})
    assert letter.startswith("The decision: declined.")
    assert "We have income as 11.1. Higher would have helped." in letter
    assert "We took age, income, amount, months and job as given." in letter


@pytest.mark.parametrize("name", ["advice-v1", "advice-reasons-v1", "advice-reserves-v1"])
def test_stored_advice_loses_nothing_when_it_is_stored_again(name):
    advice = moc.Advice.from_json((stored.FOLDER / f"{name}.json").read_text())
    again = moc.Advice.from_json(advice.to_json())
    assert again.to_html() == advice.to_html()
    assert again.changes().equals(advice.changes())


def test_a_section_from_a_later_release_is_refused_by_name():
    content, _ = envelope.unseal(SAMPLE.read_text(), "moc.ParetoSet", 1)
    with pytest.raises(ValueError, match=r"'novelty'.*Upgrade moc"):
        moc.ParetoSet.from_json(envelope.seal("moc.ParetoSet", 2, content | {"novelty": 1}))


@pytest.fixture(params=["half-finished-v1", "half-finished-v2"])
def half_finished(request, tmp_path):
    return shutil.copytree(stored.FOLDER / request.param, tmp_path / request.param)


def test_a_half_finished_checkpoint_resumes(half_finished):
    batch = stored.explain_many(half_finished)
    if half_finished.name.endswith("v1"):
        assert [as_shown(front) for front in batch[:3]] == AS_SHOWN["half-finished-v1"]
    afresh = stored.explain_many(None)
    assert [front.to_json() for front in batch[3:]] == [front.to_json() for front in afresh[3:]]

    watched = stored.Lender()
    watched.predict_proba = spy = Spy(watched.predict_proba)
    assert stored.explain_many(half_finished, watched).summary().equals(batch.summary())
    assert len(spy.seen) == 1 + len(batch)  # the probe, and a second look at each finished row


@pytest.mark.parametrize(
    ("change", "part"),
    [({"max_changes": 2}, "constraints"), ({"require": [lambda d: d.rate < 99]}, "require")],
)
def test_a_stored_checkpoint_still_refuses_another_question(half_finished, change, part):
    with pytest.raises(ValueError, match=f"different question.*{part}"):
        stored.explain_many(half_finished, **change)


@pytest.mark.parametrize("name", stored.ON_A_BOUND)
def test_a_checkpoint_resumes_though_its_bounds_were_read_a_bit_apart(tmp_path, name):
    folder = shutil.copytree(stored.FOLDER / name, tmp_path / name)
    batch = stored.explain_tenths(folder, stored.ON_A_BOUND[name])
    assert batch[0].select(1).rows.a.tolist() == [{"float32-v1": 80, "near-v1": 60}[name]]
    with pytest.raises(ValueError, match=r"different question.*target"):
        stored.explain_tenths(folder, moc.Value.near(0.7, 0.15))


def explain_with(extra, place, checkpoint=None):
    data = pd.DataFrame({"a": [1, 2, 3, 4]})
    data = data.set_axis(pd.Index(extra)) if place == "index" else data.assign(extra=extra)
    explainer = moc.Explainer(lambda d: (d.a > 2).to_numpy(), data)
    return explainer.explain_many(data[:1], True, search=QUICK, checkpoint=checkpoint)[0]


def times_in(zone):
    times = pd.date_range("2024-03-30", periods=4, tz="UTC")
    try:
        times.tz_convert(zone).tolist()
    except AttributeError:
        pytest.skip("This pandas cannot use the zone files of this dateutil.")
    return pd.Series(times.tz_convert(zone))


@pytest.mark.parametrize("place", ["column", "cell", "category", "index"])
@pytest.mark.parametrize(
    "zone",
    [
        tz.gettz("Europe/Berlin"),
        tz.tzutc(),
        tz.tzoffset(None, -5400),
        tz.tzoffset("IST", 19800),
        dt.timezone(dt.timedelta(hours=-3.5)),
        dt.timezone(dt.timedelta(seconds=1172)),
    ],
    ids=str,
)
def test_time_zones_survive(zone, place, tmp_path):
    times = times_in(zone)
    times = times.astype({"cell": object, "category": "category"}.get(place, times.dtype))
    front = explain_with(times, place, tmp_path)
    restored = moc.ParetoSet.from_json(front.to_json())
    assert_same(restored, front)
    assert restored.to_json() == front.to_json() == explain_with(times, place, tmp_path).to_json()


@pytest.mark.parametrize("place", ["column", "index"])
def test_an_offset_with_a_name_of_its_own_keeps_its_times(place):
    front = explain_with(times_in(dt.timezone(dt.timedelta(hours=2), "ship's time")), place)
    assert moc.ParetoSet.from_json(front.to_json()).original.to_csv() == front.original.to_csv()


def unreadable(kind):
    if kind == "zone":
        with open(tz.gettz("Asia/Tokyo")._filename, "rb") as file:
            return times_in(tz.tzfile(file, "/a folder/of one's own"))
    pa = pytest.importorskip("pyarrow")
    array = {
        "decimal": pa.array([Decimal("1.10"), Decimal("2.50")] * 2),
        "list": pa.array([[1], [2, 3]] * 2),
        "struct": pa.array([{"x": 1}, {"x": 2}] * 2),
        "dictionary": pa.array(["u", "v"] * 2).dictionary_encode(),
    }[kind]
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


@pytest.mark.parametrize(
    ("kind", "place"),
    [
        *((kind, "column") for kind in ("decimal", "list", "struct", "dictionary", "zone")),
        *((kind, "index") for kind in ("decimal", "dictionary", "zone")),
    ],
)
def test_a_dtype_that_cannot_be_read_is_refused_but_resumes(kind, place, tmp_path):
    extra = unreadable(kind)
    front = explain_with(extra, place, tmp_path)
    name = "The index" if place == "index" else "Column 'extra'"
    with pytest.raises(TypeError, match=f"{name} holds.*Give it"):
        front.to_json()
    resumed = explain_with(extra, place, tmp_path)
    assert resumed.original.to_csv() == front.original.to_csv()
    assert resumed.to_text() == front.to_text()

    mended = times_in("UTC") if kind == "zone" else extra.astype(object)
    front = explain_with(mended, place)
    assert moc.ParetoSet.from_json(front.to_json()).to_text() == front.to_text()


def test_a_checkpoint_resumes_though_more_is_inferred_now(tmp_path):
    folder = shutil.copytree(stored.FOLDER / "codes-v2", tmp_path / "copy")
    batch = stored.explain_codes(folder)
    assert [front.select(1).rows.wet.item() for front in batch] == [30, 30]
    assert len(list(folder.iterdir())) == 2


@pytest.mark.parametrize("method", ["explain_many", "advise_many"])
def test_a_batch_is_stored_whole(method):
    rows = stored.ROWS[:4].astype({"job": object, "months": object})
    rows = rows.assign(day=pd.Timestamp("2024-02-29"), note=["a", None, "=1", "é"])
    rows.iloc[1, rows.columns.get_loc("months")], rows.iloc[2, rows.columns.get_loc("job")] = (
        0.5,
        "new",
    )
    rows.index = pd.MultiIndex.from_arrays([list("xxyy"), [1, 2, 1, 2]], names=["bank", "case"])
    explainer = moc.Explainer(lambda d: d.income - d.amount / 500, stored.DATA)
    batch = getattr(explainer, method)(rows, moc.Value(at_least=12.5), search=QUICK)
    assert {"found", "failed"} <= set(batch.summary().status)
    text = batch.to_json()
    json.loads(text, parse_constant=pytest.fail)
    restored = moc.Explanations.from_json(text)
    assert restored.to_json() == text
    assert [each.to_json() for each in restored] == [each.to_json() for each in batch]
    for view in (
        lambda b: b.summary(),
        lambda b: b.changes(),
        lambda b: b.by_group(["day", "note"]),
    ):
        pd.testing.assert_frame_equal(view(restored), view(batch))
    assert len(moc.Explanations.from_json(batch[:0].to_json())) == 0
    with pytest.raises(ValueError, match=r"not a stored moc\.Explanations"):
        moc.Explanations.from_json(batch[0].to_json())


def test_a_stored_batch_and_a_stored_review_open():
    batch = moc.Explanations.from_json((stored.FOLDER / "explanations-v1.json").read_bytes())
    assert batch.summary().index.equals(stored.ROWS.index)
    assert (batch.holds_under(stored.Lender()) == 1).all()
    assert "Raise income" in batch[0].to_text()
    review = moc.Review.from_json((stored.FOLDER / "review-v1.json").read_bytes())
    assert review.summary().index.equals(stored.DATA.index)
    assert review.letters.holds.all()
    assert "The examples in full" in review.to_html(examples=True)
