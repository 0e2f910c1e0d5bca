import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import moc
from tests import truth
from tests.tables import KINDS, QUICK, make_table, wiggly_score

pytestmark = pytest.mark.core

COSTS = ["distance", "n_changes", "data_distance"]


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(KINDS), min_size=1, max_size=7), st.integers(0, 999), st.integers(1, 3)
)
def test_evaluate_matches_brute_force(kinds, seed, neighbors):
    table = make_table(kinds, 45, seed)
    data, row, others = pd.concat([table[:25], table[:5]]), table[25:26], table[26:]
    rng = np.random.default_rng(seed)
    candidates = others.copy()
    for name in candidates:  # from few changes to many
        candidates.loc[rng.random(len(others)) < 0.5, name] = row[name].iloc[0]
    weights = {name: rng.integers(1, 5) for name in data.columns[::2]}
    explainer = moc.Explainer(wiggly_score, data, weights=weights, neighbors=neighbors)

    found = explainer.evaluate(row, candidates, moc.Value(at_least=0.2, at_most=0.6))

    assert found.index.equals(candidates.index)
    expected = truth.costs(data, row, candidates, weights, neighbors)
    np.testing.assert_allclose(found[COSTS], expected, atol=1e-12)
    score = wiggly_score(candidates)
    np.testing.assert_allclose(found.target_gap, abs(score - score.clip(0.2, 0.6)), atol=1e-15)


def test_a_front_reports_true_objectives_and_no_row_dominates_another():
    table = make_table(KINDS, 41)
    data, row = table[:40], table[40:]
    target = moc.Value(at_least=wiggly_score(row)[0] + 2)
    explainer = moc.Explainer(wiggly_score, data)
    front = explainer.explain(row, target, search=QUICK)
    np.testing.assert_allclose(
        front.objectives[COSTS], truth.costs(data, row, front.rows), atol=1e-12
    )
    pd.testing.assert_frame_equal(explainer.evaluate(row, front.rows, target), front.objectives)
    assert truth.non_dominated(front.objectives).all()
    assert front.objectives.target_gap.is_monotonic_increasing


def test_the_pruned_scan_is_exact_on_many_rows():
    rng = np.random.default_rng(0)
    data, x = rng.random((20_000, 6)), rng.random(6)
    candidates = np.where(rng.random((200, 6)) < 0.3, rng.random((200, 6)), x)
    found = moc.Explainer(lambda a: a[:, 0], data, neighbors=4).evaluate(
        x, candidates, moc.Value(at_least=0)
    )
    span = np.ptp(np.vstack([data, x]), axis=0)
    expected = [np.sort((abs(data - c) / span).mean(axis=1))[:4].mean() for c in candidates]
    np.testing.assert_allclose(found.data_distance, expected, atol=1e-12)


def test_hypervolume_matches_a_monte_carlo_estimate(loan_front):
    reference = np.array([0.1, 0.3, 6, 0.2])
    probes = np.random.default_rng(0).random((20_000, 4)) * reference
    covered = np.zeros(len(probes), dtype=bool)
    for point in loan_front.objectives.to_numpy():
        covered |= (probes >= point).all(axis=1)
    assert loan_front.hypervolume(reference) == pytest.approx(
        covered.mean() * reference.prod(), rel=0.03
    )
    assert loan_front.history.hypervolume.iloc[-1] == pytest.approx(loan_front.hypervolume())
    assert (loan_front.history.hypervolume.diff().dropna() >= -1e-12).all()
