"""``moc review``: its files, and the same result from files as people save them."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import moc
from moc.cli import main

rng = np.random.default_rng(0)
DATA = pd.DataFrame({"income": rng.integers(0, 100, 200), "rate": rng.uniform(0, 9, 200).round(1)})
MODEL = LogisticRegression().fit(
    DATA, np.where(DATA.income + rng.normal(0, 9, 200) > 50, "good", "bad")
)
ROWS = DATA[:50].assign(
    id=[f"={i}" for i in range(50)],
    gender=rng.choice(["female", "male"], 50),
    height=rng.uniform(1.5, 2, 50).round(2),
)
QUESTION = [
    "--model",
    "model.joblib",
    "--data",
    "train.csv",
    "--rows",
    "rows.csv",
    "--target",
    "good",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    joblib.dump(MODEL, "model.joblib")
    DATA.to_csv("train.csv", index=False)
    ROWS.to_csv("rows.csv", index=False)
    return tmp_path


def run(*flags, command="review"):
    return main([command, *QUESTION, "--quiet", "--id", "id", "--out", "out", *flags])


def stored(folder):
    return moc.Review.from_json((folder / "out" / "review.json").read_bytes())


def test_it_writes_what_python_gives_and_checks_the_letters_of_moc_advise(folder, capsys):
    assert run("--json", command="advise") == 0
    assert run("--letters", "out", "--max-shift", "income=20") == 0
    rules, review = moc.Constraints(max_shift={"income": 20}), stored(folder)
    expected = moc.Explainer(MODEL, DATA).review(ROWS, "good", constraints=rules)
    pd.testing.assert_frame_equal(review.protected, expected.protected)
    assert repr(review) in capsys.readouterr().out
    assert (folder / "out" / "review.html").read_text(
        encoding="utf-8"
    ).strip() == review.to_html().strip()
    people = pd.read_csv("out/people.csv")
    assert people.status.tolist() == expected.summary().status.tolist()
    assert people.id.tolist() == [f"'{each}" for each in ROWS.id]
    plans = pd.read_csv("out/old-plans.csv")
    assert plans.earlier_row.tolist() == pd.read_csv("out/plans.csv").row.tolist()
    assert plans.range_holds.all()


def test_a_spreadsheets_file_gives_the_same_groups(folder):
    assert run("--protected", "gender", "height") == 0
    clean = stored(folder).protected
    typed = ROWS.assign(gender=ROWS.gender.mask(ROWS.index % 4 == 0, ROWS.gender.str.upper() + " "))
    text = typed.rename(columns=str.title).to_csv(index=False, sep=";", decimal=",")
    (folder / "rows.csv").write_text(f"Applicants\n\n{text};;;;\n", encoding="utf-8-sig")
    assert run("--protected", "gender", "height", "--overwrite") == 0
    pd.testing.assert_frame_equal(stored(folder).protected.iloc[:, 1:], clean.iloc[:, 1:])
    assert clean.group[2].startswith("at most 1.")


def test_a_mistake_loses_no_earlier_review(folder, capsys):
    assert run() == 0
    page = (folder / "out" / "review.html").read_bytes()
    (folder / "odd.json").write_text("{}")
    mistakes = {
        (): "already has review.html",
        ("--overwrite", "--protected", "gendre"): "Did you mean 'gender'",
        ("--overwrite", "--letters", "out"): "Write letters with moc advise --json",
        ("--overwrite", "--letters", "odd.json"): "odd.json: This is not a stored moc.Explanations",
    }
    for flags, message in mistakes.items():
        assert run(*flags) == 1
        assert message in capsys.readouterr().err
    assert run("--resume") == 0
    assert (folder / "out" / "review.html").read_bytes() == page


def test_too_few_rows_and_failed_rows_are_named(capsys):
    ROWS[:5].to_csv("rows.csv", index=False)
    assert run() == 1
    assert "needs at least 20" in capsys.readouterr().err
    ROWS.assign(rate=ROWS.rate.mask(ROWS.index == 3)).to_csv("rows.csv", index=False)
    assert run() == 3
    assert (
        "moc: 1 of 50 rows failed and are left out of the review. The first is 4"
        in capsys.readouterr().err
    )
