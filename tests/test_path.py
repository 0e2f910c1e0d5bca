import pickle

import numpy as np
import pandas as pd
import pytest

import moc
from tests import truth

pytestmark = pytest.mark.core

rng = np.random.default_rng(0)
MAINLAND = rng.uniform([0, 0], [10, 2], (1500, 2))
ISLAND = rng.uniform([0, 4.5], [2, 6], (250, 2))
DATA = pd.DataFrame(np.vstack([MAINLAND, ISLAND]), columns=["x", "y"])
START, NEAR, FAR = {"x": 1, "y": 1}, {"x": 1, "y": 5}, {"x": 9, "y": 1.5}


def height(frame):
    return frame.x + 2 * frame.y


def test_a_near_goal_across_a_gap_loses_to_a_far_one_within_reach():
    explainer = moc.Explainer(height, DATA)
    distance = explainer.evaluate(START, [NEAR, FAR], moc.Value(at_least=11)).distance
    assert distance[0] < distance[1]

    near, far = explainer.path(START, NEAR), explainer.path(START, FAR)
    assert (near.found, len(near.rows), near.length, near.longest_step) == (
        False,
        0,
        np.inf,
        np.inf,
    )
    assert "No path" in repr(near)
    assert far.rows.iloc[[0, -1]].to_dict("records") == [START, FAR]
    assert truth.as_set(far.rows[1:-1]) <= truth.as_set(DATA)
    steps = (far.rows.diff().abs() / np.ptp(DATA.to_numpy(), axis=0)).mean(axis=1)
    assert (far.length, far.longest_step) == pytest.approx((steps.sum(), steps.max()))
    assert far.predictions.tolist() == height(far.rows).tolist()

    leap = explainer.path(START, NEAR, max_step=0.3)
    assert leap.longest_step > 2.5 / 6 / 2 > 3 * far.longest_step
    assert far.plot().lines[0].get_xydata().tolist() == far.rows.to_numpy().tolist()
    assert near.plot().lines[0].get_label() == "no path"


def test_a_detour_goes_round_the_gap_unless_a_direction_forbids_it():
    bridge = rng.uniform([8, 2], [10, 6], (600, 2)), rng.uniform([2, 4.5], [8, 6], (700, 2))
    data = pd.DataFrame(np.vstack([DATA, *bridge]), columns=["x", "y"])
    explainer = moc.Explainer(height, data)
    assert explainer.path(START, NEAR).rows.x.max() > 7.5
    assert not explainer.path(START, NEAR, constraints=moc.Constraints(increase="x"))


def test_steps_keep_fixed_features_and_directions_and_can_change_a_level():
    data = pd.DataFrame(rng.random((5000, 3)), columns=["x", "y", "age"]).assign(
        sex=rng.choice(["f", "m"], 5000), job=rng.choice(["a", "b"], 5000)
    )
    row = {"x": 0.1, "y": 0.9, "age": 0.5, "sex": "f", "job": "a"}
    rules = moc.Constraints(fixed=["age", "sex"], increase="x", decrease="y")
    explainer = moc.Explainer(height, data)
    rows = explainer.path(row, row | {"x": 0.9, "y": 0.2, "job": "b"}, constraints=rules).rows
    assert len(rows) > 4
    assert (set(rows.age), set(rows.sex)) == ({0.5}, {"f"})
    assert rows.x.is_monotonic_increasing
    assert rows.y.is_monotonic_decreasing
    assert "breaks the constraints" in repr(explainer.path(row, row | {"x": 0}, constraints=rules))


def test_a_classifiers_path_ends_at_the_wanted_label(loans, loan_front):
    model, data, _ = loans
    path = moc.Explainer(model, data).path(loan_front.original, loan_front.valid[-1])
    assert path.predictions.iloc[[0, -1]].tolist() == ["bad", "good"]
    np.testing.assert_allclose(path.probabilities, model.predict_proba(path.rows))
    assert path.rows.dtypes.equals(data.dtypes)


def test_derived_columns_hold_on_every_step():
    data = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (2000, 2)), columns=["a", "b"])
    derived = {"product": lambda d: d.a * d.b}
    explainer = moc.Explainer(lambda d: d["product"], data.assign(**derived), derived=derived)
    start, goal = ({"a": a, "b": 1.5, "product": a * 1.5} for a in (1.1, 1.9))
    rows = explainer.path(start, goal, constraints=moc.Constraints(fixed="b")).rows
    assert len(rows) > 3
    assert rows["product"].tolist() == pytest.approx((rows.a * 1.5).tolist())
    with pytest.raises(ValueError, match="max_shift: 'product' is derived"):
        explainer.path(start, goal, constraints=moc.Constraints(max_shift={"product": 1}))


def test_a_pickled_path_holds_no_rows_but_its_own_and_still_shows_the_gap():
    path = moc.Explainer(height, DATA).path(START, FAR)
    pickled = pickle.dumps(path)
    held = {x for x in DATA.x if np.float64(x).tobytes() in pickled}
    assert held <= {*path.rows.x, DATA.x.min(), DATA.x.max()}  # the range is part of the schema

    mesh = pickle.loads(pickled).plot().collections[0]
    corners = mesh.get_coordinates()
    counts = np.histogram2d(DATA.y, DATA.x, (corners[:, 0, 1], corners[0, :, 0]))[0]
    assert counts.sum() == len(DATA)
    assert (mesh.get_array().mask == (counts == 0)).all()


def test_no_result_holds_the_labels_of_other_rows():
    data = DATA.set_axis(
        pd.MultiIndex.from_arrays([[f"person {i}" for i in DATA.index], DATA.index])
    )
    explainer, target = moc.Explainer(height, data), moc.Value(at_least=0)
    row = data.iloc[[0]]
    for result in (
        explainer.path(row, FAR),
        explainer.explain(row, target),
        explainer.explain_many(row, target),
    ):
        assert b"person 17" not in pickle.dumps(result)
