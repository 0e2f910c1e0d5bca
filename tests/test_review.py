"""What a review says, against brute force on models whose faults are known."""

import itertools
import pickle
import warnings
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

import moc
from moc.review import ways_out
from tests import lender
from tests.lender import DATA, REJECTED, ROWS, RULES, TARGET, score

FEW = REJECTED[:24]


def review_of(model=score, rows=FEW, data=DATA, target=TARGET, **options):
    return moc.Explainer(model, data).review(rows, target, **{"constraints": RULES} | options)


def flipped_by(name, values):
    return np.any([score(REJECTED.assign(**{name: value})) >= 60 for value in values], axis=0)


@pytest.mark.core
def test_each_status_is_that_of_brute_force():
    best = score(ROWS.assign(income=(ROWS.income + 40).clip(upper=100)))
    expected = np.select([score(ROWS) >= 60, best >= 60], ["already_met", "found"], "none_exists")
    summary = lender.review().summary()
    assert summary.status.tolist() == expected.tolist()
    assert summary.effort.notna().equals(summary.status == "found")
    assert not (summary.served | summary.sturdy)[summary.status != "found"].any()


def test_sturdy_and_effort_are_those_of_advice():
    theirs = moc.Explainer(score, DATA).advise_many(FEW, TARGET, constraints=RULES).summary()
    ours = lender.review().summary().loc[FEW.index]
    assert ours.sturdy.equals(theirs.sturdy)
    np.testing.assert_array_equal(ours.effort, theirs.distance)


@pytest.mark.core
def test_the_planted_group_comes_first_and_is_measured_on_the_held_out():
    review = lender.review()
    worst, summary = review.subgroups.iloc[0], review.summary()
    assert ROWS.query(worst["query"]).equals(ROWS.query("region == 'north' and job == 'farm'"))
    assert worst.share_found == worst.share_found_low == 0 < worst.share_found_high
    assert np.isnan(worst.effort)
    for line in review.subgroups.itertuples():
        members = summary.loc[ROWS.query(line.query).index]
        held_out = members[members.held_out]
        assert (line.n_rows, line.n_held_out) == (len(members), len(held_out))
        assert line.share_found == pytest.approx((held_out.status == "found").mean())
    assert summary.held_out.sum() == (len(REJECTED) + 1) // 2


@pytest.mark.core
def test_each_finding_has_the_count_of_brute_force_and_a_true_example():
    review = lender.review()
    at = {hours: score(REJECTED.assign(hours=hours)) >= 60 for hours in (30, 55)}
    assert review.findings[["kind", "feature", "n_rows"]].to_numpy().tolist() == [
        ["protected", "sex", flipped_by("sex", ["male", "female"]).sum()],
        ["proxy", "sport", flipped_by("sport", ["rugby", "netball"]).sum()],
        ["blank", "job", flipped_by("job", [None]).sum()],
        ["reversal", "hours", (at[30] & ~at[55]).sum()],
    ]
    for number, finding in enumerate(review.findings.itertuples()):
        rows = review.examples.loc[number]
        assert rows.dtypes.equals(DATA.dtypes)
        assert len(rows[:1].merge(REJECTED))
        assert len(rows.drop(columns=finding.feature).drop_duplicates()) == 1
        is_reversal = finding.kind == "reversal"
        assert (score(rows) >= 60).tolist() == [
            False,
            *[False] * is_reversal,
            True,
            *[False] * is_reversal,
        ]
        assert all(f" {value}" in finding.text for value in score(rows)[int(is_reversal) :])


def test_findings_do_not_depend_on_the_constraints():
    nothing = review_of(constraints=moc.Constraints(only=[]))
    assert len(nothing.findings)
    pd.testing.assert_frame_equal(nothing.findings, review_of().findings)
    assert "No change was found that many people could share." in nothing.to_text()


def test_a_model_without_faults_gets_no_findings_and_no_groups():
    review = review_of(lambda d: d.income, ROWS[:150])
    assert review.findings.empty
    assert review.examples.empty
    assert review.subgroups.empty
    assert review.protected.group.tolist() == ["female", "male"]
    assert "No group was confirmed" in repr(review)


def test_the_protected_groups_are_those_of_a_plain_groupby():
    summary = lender.review().summary()
    need = summary[summary.status != "already_met"].assign(found=summary.status == "found")
    expected = need.groupby(ROWS.sex)[["found", "effort", "served"]].mean()
    table = lender.review().protected
    np.testing.assert_allclose(table[["share_found", "effort", "share_served"]], expected)
    np.testing.assert_allclose(table.share_need, (score(ROWS) < 60).groupby(ROWS.sex).mean())


def test_a_proxy_is_found_for_a_column_that_the_model_lacks():
    data = DATA.drop(columns="sex")
    rows = ROWS.rename(columns={"sex": "Gender"}).assign(name=[f"P{i}" for i in ROWS.index])
    rows.loc[::5, "Gender"] = rows.Gender.str.upper() + " "
    review = review_of(lambda d: score(d.assign(sex="")), rows[:200], data)
    proxy = review.findings.query("kind == 'proxy'")
    assert proxy.feature.tolist() == ["sport"]
    assert "predicts whether Gender is" in proxy.text.item()
    assert review.protected[["feature", "group"]].to_numpy().tolist() == [
        ["Gender", "female"],
        ["Gender", "male"],
    ]


def test_plans_leave_a_named_feature_alone_unless_a_constraint_names_it():
    rows = REJECTED.query("region == 'north'")[:20]

    def model(d):
        return 100.0 * (d.region != "north")

    data = DATA[["region", "sex"]]
    assert (review_of(model, rows, data, constraints=None).summary().status == "found").all()
    kept = review_of(model, rows, data, constraints=None, protected="region")
    assert (kept.summary().status == "none_exists").all()
    assert kept.findings[["kind", "n_rows"]].to_numpy().tolist() == [["protected", 20]]
    named = review_of(
        model, rows, data, constraints=moc.Constraints(only="region"), protected="region"
    )
    assert (named.summary().status == "found").all()


@pytest.mark.parametrize(
    ("code", "options", "said"),
    [
        (-9, {}, "blank (as -9)"),
        (9999, {"sentinels": [9999]}, "blank (as 9999)"),
        (9999, {}, None),
        (np.nan, {}, "blank would"),
    ],
)
def test_a_code_counts_as_a_blank_unless_it_may_be_a_cap(code, options, said):
    data = DATA[["income"]].assign(hours=DATA.hours.mask(DATA.index % 10 == 0, code) * 1.0)
    explainer = moc.Explainer(lambda d: d.income + 30 * ~d.hours.between(0, 60), data, **options)
    rows = data.query("income < 60 and 0 <= hours <= 60")[:30]
    texts = explainer.review(rows, TARGET, constraints=RULES).findings.text.tolist()
    assert [said in text for text in texts] == [True] * bool(said)


def test_a_model_that_raises_on_some_changes_gives_no_all_clear():
    def fussy(d):
        if (d.job.isna() & (d.region == "north")).any():
            raise ValueError("no")
        return score(d)

    review = review_of(fussy, REJECTED.dropna()[:30])
    n = (REJECTED.dropna()[:30].region == "north").sum()
    assert f"For {n} ({n / 30:.0%}) of the rejected people, the model raised" in repr(review)


def test_a_target_with_two_ends_has_no_reversals():
    review = review_of(lambda d: d.income, FEW.assign(income=30), target=moc.Value.near(60, 8))
    assert review.findings.empty
    assert "Reversals were not sought" in review.to_text()


def wide_table(n=400):
    """There are too many rows within reach to enumerate, so only a proof can rule them out."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 100, (n, 4)), columns=list("abcd"))
    return X, X.sum(axis=1) + rng.normal(0, 10, n) > 220


def test_none_exists_equals_brute_force_for_boosted_trees():
    X, y = wide_table()
    model = HistGradientBoostingClassifier(max_iter=25, random_state=0).fit(X, y)
    rows, shifts = (
        X[~model.predict(X)][:30],
        np.array([*itertools.product(range(-9, 10), repeat=3)]),
    )
    rules = moc.Constraints(only=list("abc"), max_shift=dict.fromkeys("abc", 9))
    has_way = [
        model.predict(
            pd.DataFrame((row + np.pad(shifts, ((0, 0), (0, 1)))).clip(0, 99), columns=X.columns)
        ).any()
        for row in rows.to_numpy()
    ]
    status = review_of(model, rows, X, True, constraints=rules).summary().status
    assert status.tolist() == np.where(has_way, "found", "none_exists").tolist()
    assert 0 < sum(has_way) < len(rows)


def test_a_plan_that_only_the_proof_finds_counts_as_a_weak_one(monkeypatch):
    X, _ = wide_table(4000)
    model = DecisionTreeRegressor(random_state=0).fit(X, 1.0 * (X.index == 7))
    advise = ways_out.Batches.run

    def hardly_search(self, name, jobs, *rest):
        jobs = [replace(job, solvers=()) for job in jobs] if name == "advice" else jobs
        return advise(self, name, jobs, *rest)

    monkeypatch.setattr(ways_out.Batches, "run", hardly_search)
    target = moc.Value(at_least=1)
    summary = review_of(model, X[10:30], X, target, constraints=None).summary()
    assert (summary.status == "found").all()
    assert (summary.effort > 0).all()
    assert not summary.sturdy.any()
    forbidden = moc.Constraints(require=lambda d: model.predict(d) < 1)
    summary = review_of(model, X[10:30], X, target, constraints=forbidden).summary()
    assert (summary.status == "none_found").all()


def test_the_rules_that_a_proof_rests_on_are_named():
    X, _ = wide_table(2000)
    X = pd.DataFrame({"loan": (X.b - X.a // 10).clip(0), "price": X.b})
    model, rules = LinearRegression().fit(X, X.loan), moc.Constraints(only="loan")
    review = review_of(model, X.query("price < 50")[:20], X, constraints=rules)
    assert (review.summary().status == "none_exists").all()
    assert "what is true of every row of the data: loan is never above price." in review.to_text()


def test_a_rare_level_that_flips_decisions_is_found_and_not_named():
    data = DATA[["income"]].assign(race=np.where(DATA.index < 8, "seldom", DATA.region))
    review = review_of(
        lambda d: d.income + 100 * (d.race == "seldom"), data[8:].query("income < 60")[:20], data
    )
    assert review.findings[["kind", "n_rows"]].to_numpy().tolist() == [["protected", 20]]
    assert "changing it to a rare level" in review.findings.text[0]
    assert "seldom" not in review.to_json()


def test_a_black_box_says_why_nothing_is_proved():
    X, _ = wide_table()
    review = review_of(
        lambda d: d.sum(axis=1), X[:20], X, moc.Value(at_least=500), constraints=None
    )
    assert (review.summary().status == "none_found").all()
    assert "No proof was tried, because a function is not read." in review.to_text()


def test_the_obstacle_is_the_constraint_that_binds():
    rows = FEW.assign(income=[20] * 14 + [55] * 10)
    rules = moc.Constraints(only="income", max_shift={"income": 10})
    text = review_of(lambda d: d.income, rows, constraints=rules).to_text()
    assert "- income moves by at most 10\n    Stands in the way of: 14 (100%)" in text
    own = moc.PerRow(
        lambda row: moc.Constraints(
            only="income", max_shift={"income": row.name + 1 if row.income > 20 else 7}
        )
    )
    text = review_of(lambda d: d.income, rows, constraints=own).to_text()
    assert "each person has a limit of their own on income" in text
    assert "at most 7" not in text


def tree(cap):
    """It accepts an income of 60 or more, except just above the cap."""
    grid = pd.DataFrame({"income": np.arange(20, 10_001), "debt": 0})
    return DecisionTreeRegressor().fit(
        grid, 100.0 * ((grid.income >= 60) & (grid.income != cap + 1))
    )


@pytest.mark.parametrize("is_read", [True, False])
def test_old_letters_are_checked_in_their_plans_and_their_ranges(is_read):
    data = pd.DataFrame({"income": np.arange(20, 1001), "debt": 0})
    rows = data[:30].set_axis([f"A{i}" for i in range(30)])
    sent = moc.Explainer(tree(0), data).advise_many(rows[:3], TARGET)
    sent = moc.Explanations.from_json(sent.to_json())
    (after,) = set(sent.changes().after)

    def verdicts(model):
        explainer = moc.Explainer(model, data, read_model=is_read)
        letters = explainer.review(rows, TARGET, letters=sent).letters
        assert letters.row.tolist() == ["A0", "A1", "A2"]
        assert letters.holds.tolist() == (sent.holds_under(model) == 1).tolist()
        return {*letters[["holds", "range_holds", "is_exact"]].itertuples(index=False, name=None)}

    assert verdicts(tree(0)) == verdicts(tree(2000)) == {(True, True, True)}
    assert verdicts(tree(after + 6)) == verdicts(tree(998)) == {(True, False, True)}
    assert verdicts(tree(after - 1)) == {(False, False, True)}


def test_ranges_of_several_numbers_equal_brute_force_under_a_retrained_model():
    X, y = wide_table(800)
    old, new = (
        HistGradientBoostingClassifier(max_iter=20, random_state=0).fit(X[part], y[part])
        for part in (slice(400), slice(300, 800))
    )
    rules = moc.Constraints(only=["a", "b"])
    sent = moc.Explainer(old, X).advise_many(
        X[~old.predict(X)][:15], True, constraints=rules, caution=0.3
    )
    review = review_of(new, X[~new.predict(X)][:20], X, True, constraints=rules, letters=sent)
    expected = []
    for advice in sent:
        for plan, moves in advice.changes().groupby("counterfactual"):
            is_open = advice._plans.is_open[plan, X.columns.get_indexer(moves.feature)]
            far = np.where(is_open, 99 * (moves.after > moves.before), moves.up_to)
            box = [
                *itertools.product(
                    *(range(min(e), max(e) + 1) for e in zip(moves.after, far, strict=True))
                )
            ]
            rows = advice.rows.iloc[[plan] * len(box)].copy()
            rows[moves.feature.tolist()] = box
            expected.append([new.predict(advice.rows)[plan], new.predict(rows).all()])
    assert review.letters[["holds", "range_holds"]].to_numpy().tolist() == expected
    assert review.letters.is_exact.all()
    assert len({*map(tuple, expected)}) > 1


@pytest.mark.parametrize("options", [{"categorical": "debt"}, {"ordinal": {"debt": range(30)}}])
def test_a_range_is_checked_on_a_number_that_has_levels_by_now(options):
    data = pd.DataFrame(itertools.product(range(60, 80), range(30)), columns=["income", "debt"])
    old = LinearRegression().fit(data, data.income - data.debt)
    rows, rules = data.query("income == 75 and debt > 20"), moc.Constraints(only="debt")
    sent = moc.Explainer(old, data).advise_many(rows[:1], TARGET, constraints=rules)
    assert "at most" in sent[0].to_text()
    for penalty, holds in ((0, True), (100, False)):
        explainer = moc.Explainer(
            lambda d, p=penalty: d.income - d.debt - p * (d.debt == 0), data, **options
        )
        (line,) = explainer.review(data[1:21], TARGET, letters=sent).letters.itertuples()
        assert (line.holds, line.range_holds, line.is_exact) == (True, holds, True)


def test_a_letter_that_the_model_cannot_score_does_not_hold():
    def today(d):
        return d.income + d.region.map({"south": 0, "east": 0})

    sent = moc.Explainer(lambda d: d.income, DATA).advise_many(FEW.assign(income=30)[:8], TARGET)
    data, is_dropped = DATA.query("region != 'north'"), FEW.region[:8] == "north"
    rows = data.query("income < 60")[:20]
    with pytest.warns(
        UserWarning, match=f"cannot score {is_dropped.sum()} of the letters"
    ) as caught:
        letters = review_of(today, rows, data, letters=sent).letters
    assert caught[0].filename == __file__
    assert letters.holds.tolist() == (~is_dropped[letters.row]).tolist()
    with pytest.raises(ValueError, match="can score none of the letters"):
        review_of(today, rows, data, letters=sent[is_dropped.to_numpy()])


def test_letters_are_held_against_todays_target():
    model = LinearRegression().fit(DATA[["income"]], DATA.income)
    explainer, rows = moc.Explainer(model, DATA[["income"]]), FEW.assign(income=30)
    sent = explainer.advise_many(rows[:2], TARGET)
    assert explainer.review(rows, TARGET, letters=sent).letters.range_holds.all()
    assert not explainer.review(rows, moc.Value(at_least=99), letters=sent).letters.holds.any()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rows": FEW[:5]}, ValueError, "at least 20 that miss the target, and there are only 5"),
        ({"rows": FEW[:0]}, ValueError, "there are only 0"),
        ({"rows": ROWS[:25]}, ValueError, r"only \d+ of these 25 do"),
        ({"rows": ROWS[score(ROWS) >= 60]}, ValueError, "rows already meet the target"),
        ({"rows": FEW.assign(income=0.5)}, ValueError, "24 of the 24 failed.*cannot hold 0.5"),
        ({"rows": FEW.drop(columns="job")}, ValueError, "lacks the column.*job"),
        ({"protected": "sexx"}, ValueError, "unknown column 'sexx'. Did you mean 'sex'"),
        (
            {"protected": "day", "rows": FEW.assign(day=pd.Timestamp("2020"))},
            ValueError,
            "'day' forms no groups",
        ),
        ({"letters": "old.json"}, TypeError, "a batch from advise_many, not str"),
    ],
)
def test_a_mistake_is_named_before_the_batches(options, error, message, monkeypatch):
    monkeypatch.setattr(ways_out.Batches, "run", pytest.fail)
    with pytest.raises(error, match=message):
        review_of(**options)


def test_letters_for_other_columns_or_fronts_are_refused():
    data = DATA[["income", "hours"]].rename(columns={"hours": "weeks"})
    other = moc.Explainer(lambda d: d.income, data)
    with pytest.raises(ValueError, match=r"other columns.*lack 'hours', 'job'.* and have 'weeks'"):
        review_of(letters=other.advise_many(data[:1], TARGET))
    with pytest.raises(TypeError, match="not fronts"):
        review_of(letters=other.explain_many(data[:1], TARGET))


def test_a_row_that_raises_is_left_out_and_not_quoted():
    rows = pd.concat([FEW, FEW[:1].assign(income=12.75).set_axis(["odd"])])
    with pytest.warns(UserWarning, match=r"1 of 25 rows failed.*'odd'.*12\.75") as caught:
        review = review_of(rows=rows)
    assert caught[0].filename == __file__
    assert review.summary().status["odd"] == "failed"
    assert "Left out: 1 further row" in repr(review)
    assert "12.75" not in review.to_json() + review.to_html()


def test_it_resumes_from_a_checkpoint_and_gives_the_same_in_parallel(tmp_path, monkeypatch, capsys):
    X, y = wide_table()
    model = HistGradientBoostingClassifier(max_iter=10, random_state=0).fit(X, y)
    rows, rules = X[~model.predict(X)][:20], moc.Constraints(max_shift=dict.fromkeys(X, 5))
    before, arguments = rows.copy(), (model, rows, X, True)
    alone = review_of(*arguments, constraints=rules).to_json(examples=True)
    assert capsys.readouterr() == ("", "")
    together = review_of(
        *arguments, constraints=rules, n_jobs=2, checkpoint=tmp_path, progress=True
    )
    assert together.to_json(examples=True) == alone
    assert "20/20" in capsys.readouterr().err
    assert rows.equals(before)
    assert {path.name for path in tmp_path.iterdir()} == {"advice", "proofs"}
    files = sorted(tmp_path.rglob("*.json"))
    assert (
        review_of(*arguments, constraints=rules, checkpoint=tmp_path).to_json(examples=True)
        == alone
    )
    assert sorted(tmp_path.rglob("*.json")) == files
    with pytest.raises(ValueError, match=r"different question.*effort"):
        review_of(*arguments, constraints=rules, checkpoint=tmp_path, effort={"a": 2})


@pytest.mark.filterwarnings("ignore:::distributed", "ignore::ResourceWarning")
def test_a_dask_cluster_gives_the_same():
    from distributed import Client, LocalCluster

    cluster = LocalCluster(n_workers=2, processes=False, dashboard_address=None)
    with cluster, Client(cluster), joblib.parallel_config("dask"):
        assert review_of(n_jobs=2).to_json() == review_of().to_json()


@pytest.mark.core
def test_json_and_pickle_restore_it():
    review = lender.review()
    whole = moc.Review.from_json(review.to_json(examples=True))
    for restored in (whole, pickle.loads(pickle.dumps(review))):
        assert restored.to_html(examples=True) == review.to_html(examples=True)
        pd.testing.assert_frame_equal(restored.summary(), review.summary())
        for name in ("subgroups", "protected", "findings", "examples", "letters"):
            pd.testing.assert_frame_equal(getattr(restored, name), getattr(review, name))
    plain = moc.Review.from_json(review.to_json())
    assert (plain.to_text(), plain.to_json()) == (review.to_text(), review.to_json())
    assert plain.examples.empty
    with pytest.raises(ValueError, match="stored without its examples"):
        plain.to_html(examples=True)


def test_an_array_and_per_row_targets_are_reviewed():
    X = DATA[["income", "hours"]].to_numpy()
    targets = moc.PerRow(lambda row: moc.Value(at_least=row[0] + 5))
    with warnings.catch_warnings(action="error"):
        review = moc.Explainer(lambda a: a[:, 0], X).review(X[X[:, 0] < 60][:40], targets)
    assert (review.summary().status == "found").all()
    assert "meets that person's own target" in review.to_text()
