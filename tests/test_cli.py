import re
import tomllib
from operator import attrgetter
from pathlib import Path
from unittest.mock import patch

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from xgboost import XGBClassifier

import moc
from moc.cli import main

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "age": rng.integers(18, 70, 200),
        "rate": rng.uniform(0, 9, 200).round(2),
        "job": rng.choice(["café", "=1+1", "office"], 200),
        "owner": rng.random(200) < 0.5,
    }
)
LABELS = np.where(DATA.rate + 3 * (DATA.job == "=1+1") + rng.normal(size=200) > 6, "good", "bad")
PREPARE = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["job"]), remainder="passthrough"
)
MODEL = make_pipeline(PREPARE, LogisticRegression(max_iter=999)).fit(DATA, LABELS)
ROWS = (
    "id,age,rate,job,owner\n007,30,4.5,café,True\n@sum,41,1.25,office,False\n009,50,9,office,True\n"
)
FLAGS = [
    "--model",
    "model.joblib",
    "--data",
    "train.csv",
    "--rows",
    "rows.csv",
    "--max-evaluations",
    "400",
    "--quiet",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    joblib.dump(MODEL, "model.joblib")
    DATA.assign(label=LABELS).to_csv("train.csv", index=False)
    (tmp_path / "rows.csv").write_text(ROWS, encoding="utf-8")
    return tmp_path


def run(flags="--target good", out="out"):
    return main(["explain", *FLAGS, "--out", out, *flags.split()])


def picks(out="out", **options):
    return pd.read_csv(f"{out}/counterfactuals.csv", **options)


def test_demo(folder, capsys):
    assert main(["demo"]) == 0
    advice, front = capsys.readouterr().out.split("The whole front")
    assert "any one of these plans, your application would be approved" in advice
    assert "not make sure of any room" not in advice
    sentences = [line for line in front.splitlines() if line.startswith("If ")]
    assert len(set(sentences)) == 3
    assert all("would have been good" in s and "Age" not in s for s in sentences)
    assert {path.suffix for path in (folder / "moc-demo").iterdir()} == {".png", ".html"}
    assert "Who has no way out" in (folder / "moc-demo" / "review.html").read_text(encoding="utf-8")


@pytest.mark.core
def test_picks_are_valid_and_formulas_are_text(folder):
    assert run("--target good --id id --fixed age label --range rate=:8.5 --json --html") == 0
    table, summary = picks(), pd.read_csv("out/summary.csv")
    assert summary.id.tolist() == ["007", "'@sum", "009"]
    assert "'=1+1" in set(table.job)
    assert (MODEL.predict(table[DATA.columns].replace("'=1+1", "=1+1")) == "good").all()
    assert table.groupby("row").age.unique().map(list).tolist() == [[30], [41], [50]]
    assert table.rate.max() <= 8.5
    assert (
        moc.ParetoSet.from_json((folder / "out/json/row-2.json").read_bytes()).original.age.item()
        == 41
    )
    assert len(list((folder / "out/html").iterdir())) == 3


@pytest.mark.parametrize(("flag", "was_read"), [("", True), ("--black-box", False)])
def test_the_reading_can_be_turned_off(folder, flag, was_read):
    assert run(f"--target good --json {flag}") == 0
    stored = (folder / "out/json/row-2.json").read_bytes()
    assert moc.ParetoSet.from_json(stored).was_read == was_read


def test_probability_and_value_targets():
    assert run("--target good --at-least 0.9 --levels job=café,office") == 0
    assert MODEL.predict_proba(picks()[DATA.columns])[:, 1].min() >= 0.9
    joblib.dump(LinearRegression().fit(DATA[["age", "rate"]].to_numpy(), DATA.age), "model.joblib")
    assert run("--at-least 59.5 --drop job owner label --overwrite --picks 1") == 0
    assert picks().age.tolist() == [60, 60, 60]


def test_a_model_with_native_categories_works_from_parquet_and_from_csv():
    typed = DATA.astype({"job": "category"})
    joblib.dump(
        LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1).fit(typed, LABELS), "model.joblib"
    )
    assert run(out="from-csv") == 0
    typed.to_parquet("train.parquet")
    assert run("--target good --data train.parquet") == 0
    pd.testing.assert_frame_equal(picks(), picks("from-csv"))


@pytest.mark.parametrize(
    ("resave", "flags"),
    [
        (lambda text: ("\ufeff" + text).encode(), ""),
        (lambda text: text.replace("\n", "\r\n").encode(), ""),
        (lambda text: text.replace("\n", "\n\n,,,,\n").encode(), ""),
        (
            lambda text: "\n".join(
                ",".join(line.split(",")[::-1]) for line in text.splitlines()
            ).encode(),
            "",
        ),
        (lambda text: text.replace("True", "TRUE").replace("False", "FALSE").encode(), ""),
        (lambda text: text.encode("cp1252"), "--encoding cp1252"),
        (lambda text: text.replace(",", ";").replace(".", ",").encode(), "--sep ; --decimal ,"),
        (lambda text: text.replace(",", ";").replace(".", ",").encode(), ""),
        (lambda text: (text + "Exported on 4 March\n").encode(), ""),
        (lambda text: (text + "Rows:,3\n").encode(), ""),
        (lambda text: (text + "\nSource: our books, 2024\nPage one\n").encode(), ""),
        (lambda text: re.sub(r"(?m)(^|,)([1-6]\d),", r"\1\2.0,", text).encode(), ""),
        (lambda text: text.replace(",", ";").encode(), ""),
        (lambda text: text.replace(",", "\t").encode(), ""),
        (lambda text: text.replace(",", ", ").encode(), ""),
        (lambda text: re.sub("(age|office)", r" \1 ", text).encode(), ""),
        (lambda text: text.upper().encode(), ""),
        (lambda text: ("Loans 2024\n\n" + text).encode(), ""),
        (lambda text: ("Loans 2024,,,,\n" + text).encode(), ""),
        (lambda text: ('"Loans\n2024"\n' + text).encode(), ""),
        (lambda text: text.replace("\n", ",x,x\n").encode(), ""),
    ],
)
def test_files_as_people_save_them_give_the_same(folder, resave, flags):
    assert run(out="clean") == 0
    for name in ("rows.csv", "train.csv"):
        (folder / name).write_bytes(resave((folder / name).read_text(encoding="utf-8")))
    assert run(f"--target good {flags}") == 0
    dialect = {"sep": ";", "decimal": ","} if "--sep" in flags else {}
    pd.testing.assert_frame_equal(picks(**dialect), picks("clean"))


@pytest.mark.parametrize("name", ["rows.csv", "train.csv"])
@pytest.mark.parametrize(
    ("resave", "cause"),
    [
        (lambda text: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', text, count=1).encode(), "--decimal"),
        (lambda text: text.replace(",", " ").encode(), "separated by ' '"),
        (lambda text: text.partition("\n")[2].encode(), "--columns"),
        (lambda text: text.replace("age", "ages").encode(), "Did you mean 'ages'"),
        (lambda text: text.replace("office", "?", 1).encode(), "--missing"),
        (lambda text: (text + "Total,,,,\n").encode(), "totals"),
        (lambda text: (text + "Average,44,4.5,,\n").encode(), "totals"),
        (lambda text: text.encode("cp1252"), "--encoding"),
    ],
)
def test_ambiguous_files_get_a_line_that_names_the_cause(folder, capsys, name, resave, cause):
    (folder / name).write_bytes(resave((folder / name).read_text(encoding="utf-8")))
    assert run() == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert name in line


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "Say what is wanted"),
        ("--target Good", "Did you mean 'good'"),
        ("--target good --fixed Age", "Did you mean 'age'"),
        ("--target good --range rat=1:", "Did you mean 'rate'"),
        ("--target good --levels jb=a", "Did you mean 'job'"),
        ("--target good --range rate=1", "LOW:HIGH"),
        ("--target good --range rate=1: --range rate=:5", "twice"),
        ("--target good --drop lable", "Did you mean 'label'"),
        ("--target good --decimal ,", "the decimal mark in --decimal"),
        ("--target good --model train.csv", "cannot be loaded"),
        ("--target good --rows nowhere.csv", "nowhere.csv"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(folder, capsys, flags, cause):
    assert run(flags) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (folder / "out").exists()


def test_a_misspelt_flag_and_the_help(capsys):
    with pytest.raises(SystemExit, match="2"):
        run("--target good --fiksed age")
    assert "Did you mean '--fixed'" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="0"):
        run("--help")
    assert "runs code" in " ".join(capsys.readouterr().out.split())


def test_earlier_results_are_replaced_only_on_request(folder):
    assert run() == 0
    before = picks()
    assert run("--target bad") == run("--target bad --resume") == 1
    assert run("--target bad --overwrite --fixed nonsense") == 1
    pd.testing.assert_frame_equal(picks(), before)
    (folder / "out/counterfactuals.csv").unlink()
    assert run("--target good --resume") == 0
    pd.testing.assert_frame_equal(picks(), before)
    assert run("--target bad --overwrite") == 0
    assert set(picks().prediction) == {"bad"}


def test_a_failed_row_is_reported_and_the_rest_are_written(folder):
    (folder / "rows.csv").write_text(ROWS.replace("1.25", ""), encoding="utf-8")
    assert run() == 3
    summary = pd.read_csv("out/summary.csv")
    assert summary.status.tolist() == ["found", "failed", "already_met"]
    assert "NaN" in summary.error[1]
    assert set(picks().row) == {1}


def save(model, data, rows):
    joblib.dump(model, "model.joblib")
    data.to_csv("train.csv", index=False)
    rows.to_csv("rows.csv", index=False)


@pytest.mark.core
def test_na_among_numbers_is_missing_throughout_the_file():
    data = DATA.astype({"job": "category"})
    data.loc[0, "rate"] = data.loc[1, "job"] = np.nan
    save(LGBMClassifier(n_estimators=9, verbose=-1).fit(data, LABELS), data, data[:4])
    assert run(out="clean") == 0
    data.to_csv("train.csv", index=False, na_rep="NA")
    data[:4].to_csv("rows.csv", index=False, na_rep="NA")
    assert run() == 0
    pd.testing.assert_frame_equal(picks(), picks("clean"))


@pytest.mark.core
def test_fixed_floats_keep_every_bit():
    rows = DATA[:30].assign(rate=np.random.default_rng(0).uniform(3.5, 5, 30), job="office")
    save(MODEL, DATA, rows)
    assert run("--target good --fixed rate") == 0
    table = picks(converters={"rate": float})
    assert len(table) >= 20
    assert table.rate.tolist() == rows.rate[table.row - 1].tolist()


@pytest.mark.parametrize("kind", [LGBMClassifier, XGBClassifier])
def test_number_coded_and_ordered_native_categories_work_from_csv(kind):
    data = DATA.assign(age=DATA.age // 20 * 7).astype({"job": "category", "age": "category"})
    options = {"verbose": -1} if kind is LGBMClassifier else {"enable_categorical": True}
    model = kind(n_estimators=9, **options).fit(data, (LABELS == "good") & (DATA.age > 40))
    save(model, data, data[:4])
    assert run("--target True --categorical age --ordinal job=café,office,=1+1") == 0
    assert model.predict(picks().replace("'=1+1", "=1+1")[data.columns].astype(data.dtypes)).all()


def test_a_blank_in_a_coded_column_fails_that_row_alone():
    data = DATA[["age", "rate"]]
    model = CatBoostClassifier(9, cat_features=["age"], verbose=0, allow_writing_files=False)
    save(model.fit(data, LABELS), data, pd.DataFrame({"age": ["30", ""], "rate": 1.5}))
    assert run() == 3
    assert pd.read_csv("out/summary.csv").status.tolist() == ["found", "failed"]


def test_columns_reach_a_model_only_as_it_knows_them(capsys):
    data = DATA[["rate", "age"]]
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(data, DATA.rate), 30)
    joblib.dump(booster, "model.joblib")
    assert run("--at-least 6") == 0
    assert (booster.predict(picks()[data.columns]) >= 6).all()
    unnamed = CatBoostClassifier(3, verbose=0, allow_writing_files=False)
    joblib.dump(unnamed.fit(data.to_numpy(), LABELS), "model.joblib")
    assert run("--target good --overwrite") == 1
    assert "takes 2 unnamed columns" in capsys.readouterr().err


def test_thousands_and_totals_are_not_misread(folder, capsys):
    (folder / "rows.csv").write_text(ROWS.replace(",41,", ",9.500,"), encoding="utf-8")
    assert run() == 1
    assert "thousands" in capsys.readouterr().err
    save(MODEL, pd.concat([DATA, DATA[["age", "rate"]].sum().to_frame().T]), DATA[:2])
    assert run() == 1
    assert "totals" in capsys.readouterr().err


def test_an_interrupted_overwrite_leaves_nothing_stale(folder):
    assert run("--target good --json") == 0
    with patch("moc.cli.writing.Tables", side_effect=KeyboardInterrupt):
        assert run("--target bad --overwrite") == 130
    assert not [*folder.glob("out/json/*"), *folder.glob("out/*.csv")]


def test_only_a_command_that_can_resume_says_so(capsys):
    with patch("moc.cli.writing.Tables", side_effect=KeyboardInterrupt):
        assert run("--target good") == 130
    assert "--resume" in capsys.readouterr().err
    with patch("moc.cli.demo.run", side_effect=KeyboardInterrupt):
        assert main(["demo"]) == 130
    assert "--resume" not in capsys.readouterr().err


def test_an_autocorrected_dash_is_no_new_level(capsys):
    data = DATA.replace("office", "part-time")
    save(clone(MODEL).fit(data, LABELS), data, data[:1].assign(job="part\u2013time"))
    assert run("--target good bad --json") == 0
    front = moc.ParetoSet.from_json(Path("out/json/row-1.json").read_bytes())
    assert front.original.job.item() == "part-time"
    assert not capsys.readouterr().err


WORDING = """
next_step = "Call us {today}."
[names]
prediction = "your application"
rate = "your rate"
age = "your age"
job = "your job"
owner = "owning a home"
[formats]
rate = "{:.2f}%"
[levels]
prediction = { good = "approved", bad = "declined" }
job = { "=1+1" = "maths", "café" = "serving" }
owner = { true = "an owner", false = "no owner" }
"""


def advise(wording=WORDING, flags=""):
    Path("wording.toml").write_text(wording, encoding="utf-8-sig")
    flags = f"--target good --wording wording.toml --out out --max-evaluations 1000 {flags}"
    return main(["advise", *FLAGS, *flags.split()])


@pytest.mark.core
def test_advise_writes_what_the_library_does(folder, capsys):
    assert advise(flags="--id id --fixed age --max-shift rate=500% --effort job=2 --json") == 0
    assert not capsys.readouterr().err
    rows, words = pd.read_csv("rows.csv"), tomllib.loads(WORDING)
    batch = moc.Explainer(MODEL, DATA).advise_many(
        rows,
        "good",
        constraints=moc.Constraints(fixed="age", max_shift={"rate": "500%"}),
        effort={"job": 2},
        search=moc.Search(max_evaluations=1000),
    )
    for number, advice in enumerate(batch, start=1):
        letter = (folder / f"out/letters/row-{number}.txt").read_text(encoding="utf-8")
        assert letter == f"{advice.to_text(**words)}\n"
        assert letter.endswith("Call us {today}.\n")
        page = (folder / f"out/pages/row-{number}.html").read_text(encoding="utf-8")
        assert page == advice.to_html(**words)
    summary, plans = pd.read_csv("out/summary.csv"), pd.read_csv("out/plans.csv")
    assert summary.status.tolist() == ["found", "found", "already_met"]
    assert summary.chance.tolist() == batch.summary().chance.tolist()
    assert plans.chance.tolist() == [chance for advice in batch[:2] for chance in advice.chance]
    assert summary.reason_1[:2].tolist() == [advice.reasons.feature[0] for advice in batch[:2]]
    assert (MODEL.predict(plans[DATA.columns].replace("'=1+1", "=1+1")) == "good").all()

    (folder / "rows.csv").write_text(ROWS.rsplit("\n", 2)[0], encoding="utf-8")
    assert advise("probabilities = true", "--overwrite") == 0
    assert len(list((folder / "out/letters").iterdir())) == 2
    assert "use the column names of 'age', 'rate'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("wording", "message"),
    [
        ("[name]", "unknown key 'name'. Did you mean 'names'"),
        ('[names]\nrat = "x"', "names: unknown feature 'rat'. Did you mean 'rate'"),
        ('[units]\nlabel = "x"', "units: unknown feature 'label'"),
        ('[levels.job]\nofice = "x"', "unknown level 'ofice'. Did you mean 'office'"),
        ('[levels.prediction]\nGood = "x"', "unknown level 'Good'. Did you mean 'good'"),
        ('[levels.age]\nold = "x"', "'old' matches nothing"),
        ('[levels]\njob = "x"', "levels.job must be a table"),
        ("[names]\nage = 3", "names.age must be text in quotes"),
        ('[formats]\njob = "{:.2f}"', "formats['job'] cannot format"),
        ('[phrases]\nplanz = "x"', "unknown phrase 'planz'"),
        ('[phrases]\nplans = "{who}"', "placeholder 'who'"),
        ('[names]\nnext_step = "x"', "Move it above the first table"),
        ("names: {}", "is not TOML"),
        ("", "is empty"),
    ],
)
def test_a_mistake_in_the_wording_is_named_before_any_work(folder, capsys, wording, message):
    assert advise(wording) == 1
    assert re.search(rf"wording\.toml.*{re.escape(message)}", capsys.readouterr().err)
    assert not (folder / "out").exists()


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("\uff1d1+1", "'\uff1d1+1"),
        ("a;=1+1", "a;'=1+1"),
        ("a\t@b,-2+c", "a\t'@b,'-2+c"),
        ("(-5, -3]", "(-5, -3]"),
    ],
)
def test_no_part_of_a_cell_can_become_a_formula(name, written):
    save(MODEL, DATA, DATA[:1].assign(id=name))
    assert run("--target good --id id") == 0
    assert pd.read_csv("out/summary.csv").id[0] == written


def test_a_new_level_is_reported_and_a_header_can_be_given(capsys):
    assert run(out="clean") == 0
    DATA.assign(label=LABELS).to_csv("train.csv", index=False, header=False)
    assert run("--target good --columns age rate job owner label") == 0
    pd.testing.assert_frame_equal(picks(), picks("clean"))
    save(MODEL, DATA, DATA[:1].assign(job="pilot"))
    assert run(out="new") == 0
    assert "'pilot', unseen in training" in capsys.readouterr().err


@pytest.mark.core
@pytest.mark.parametrize("blank_in", ["train.csv", "rows.csv"])
def test_a_large_whole_number_beside_a_blank_keeps_its_digits(blank_in):
    joblib.dump(attrgetter("pay"), "model.joblib")
    for name in ("train.csv", "rows.csv"):
        Path(name).write_text(f"n,pay\n{2**53 + 1},0\n7,9\n" + ",4\n" * (name == blank_in))
    assert run("--at-least 5 --only pay") == 0
    assert picks(dtype=str).n[0] == str(2**53 + 1)


def strict_function(data, columns):
    prepare = make_column_transformer((OneHotEncoder(), columns), remainder="passthrough")
    return make_pipeline(prepare, LogisticRegression(max_iter=999)).fit(data, LABELS).predict


def lenient_pipeline(data, columns):
    encoder = OneHotEncoder(handle_unknown="ignore")
    prepare = make_column_transformer((encoder, columns), remainder="passthrough")
    return make_pipeline(prepare, LogisticRegression(max_iter=999)).fit(data, LABELS)


def catboost(data, columns):
    options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(20, cat_features=columns, **options).fit(data, LABELS)


def with_levels(codes):
    job = DATA.job.map(dict(zip(["café", "=1+1", "office"], codes, strict=True)))
    return DATA.assign(
        job=job, owner=np.array(codes)[(DATA.index % 4 > 0) * (LABELS == "good") + 1].tolist()
    )


def originals(n_rows, out="out"):
    paths = (Path(f"{out}/json/row-{i + 1}.json") for i in range(n_rows))
    return pd.concat(moc.ParetoSet.from_json(path.read_bytes()).original for path in paths)


@pytest.mark.parametrize("fit", [lenient_pipeline, strict_function, catboost])
@pytest.mark.parametrize(
    "codes",
    [
        ("01", "02", "10"),
        ("true", "false", "true"),
        ("18_25", "26_40", "1"),
        (" a", " b", " c"),
        ("NA", "None", "EU"),
        (1, 2, 10),
    ],
    ids=str,
)
def test_a_level_reaches_the_model_as_it_knows_it(fit, codes, capsys):
    data = with_levels(codes)
    save(fit(data, ["job", "owner"]), data, data[:3])
    for flags in ("", "--categorical job owner"):
        assert run(f"--target good bad --json --overwrite {flags}") == 0
        assert originals(3).to_numpy().tolist() == data[:3].to_numpy().tolist()
    assert not capsys.readouterr().err


@pytest.mark.parametrize("fit", [lenient_pipeline, strict_function, catboost])
@pytest.mark.parametrize(
    "codes", [("a", "b c", "d"), ("01", "02", "10"), ("NA", "b", "c")], ids=str
)
def test_padding_that_the_model_does_not_know_makes_no_difference(fit, codes):
    data = with_levels(codes)
    save(fit(data, ["job", "owner"]), data, data[:3])
    for path in map(Path, ("train.csv", "rows.csv")):
        path.write_text(path.read_text().replace(",", ", "))
    assert run("--target good bad --json") == 0
    assert originals(3).to_numpy().tolist() == data[:3].to_numpy().tolist()


def test_numbers_that_the_pipeline_casts_to_text_stay_numbers():
    data = with_levels((1, 2, 10))
    as_text = FunctionTransformer(pd.DataFrame.astype, kw_args={"dtype": str})
    prepare = make_column_transformer(
        (make_pipeline(as_text, OneHotEncoder()), ["job"]), ("passthrough", ["job", "rate"])
    )
    save(make_pipeline(prepare, LogisticRegression()).fit(data, LABELS), data, data[:3])
    assert run("--target good --range job=:5 --json") == 0
    assert originals(3).job.tolist() == data.job[:3].tolist()


def test_a_code_may_be_new_or_blank_where_the_pipeline_takes_that(capsys):
    data = with_levels((1, 2, 10))
    rows = data[:2].assign(job=["", "3"])
    save(lenient_pipeline(data, ["job"]), data, rows)
    assert run() == 0
    assert "rows.csv: column 'job' has 3, unseen in training" in capsys.readouterr().err


def test_compressed_files_and_quotes_after_a_space(folder):
    assert run(out="clean") == 0
    DATA.to_csv("train.csv.gz", index=False, sep=";")
    (folder / "rows.csv").write_text(ROWS.replace(",office", ', "office"'), encoding="utf-8")
    assert run("--target good --data train.csv.gz") == 0
    pd.testing.assert_frame_equal(picks(), picks("clean"))


@pytest.mark.parametrize(
    ("last", "status"),
    [
        ("Total,121,14.75,,", 1),
        (",121,14.75,,", 1),
        ("Total,20,1,café,True", 0),
        (",121,2,café,True", 0),
    ],
)
def test_only_a_row_of_totals_is_taken_for_one(folder, last, status):
    (folder / "rows.csv").write_text(f"{ROWS}{last}\n", encoding="utf-8")
    assert run() == status


@pytest.mark.parametrize("blank", ["", " "])
def test_a_blank_is_a_level_if_the_model_knows_it_so(blank):
    data = with_levels((blank, "b", "c")).sort_values("job")
    save(lenient_pipeline(data, ["job", "owner"]), data, data[:1])
    assert run("--target good bad --json") == 0
    assert originals(1).job.item() == blank


def test_xgboost_takes_codes_with_blanks():
    data = DATA[["rate"]].assign(job=pd.Categorical.from_codes(DATA.age % 3 - 1, [5, 7]))
    model = XGBClassifier(n_estimators=9, enable_categorical=True).fit(data, LABELS == "good")
    save(model, data, data[:6])
    assert run("--target 1") == 0
    assert model.predict(picks()[data.columns].astype(data.dtypes)).all()


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("named", [["r"], ["r", "my code"], "auto"], ids=str)
def test_lightgbm_gets_as_categories_just_the_columns_that_it_had_so(ordered, named):
    code = pd.Categorical(DATA.index % 4 * 10 + 10, ordered=ordered)
    data = DATA[["rate"]].assign(r=DATA.age % 6, **{"my code": code})
    y = data.rate + 2 * (data.r == 5) + code.codes
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(data, y, categorical_feature=named))
    save(booster, data, data[:4])
    flags = ["--at-least", "9", "--out", "out", "--levels", "my code=10,30,40"]
    assert main(["explain", *FLAGS, *flags]) == 0
    table = picks()
    assert booster.predict(table[data.columns].astype(data.dtypes)) == pytest.approx(
        table.prediction
    )


def test_xgboost_is_given_no_level_that_it_would_take_for_another(capsys):
    data = with_levels(("x", "y", "z"))[["rate", "job"]].astype({"job": "category"})
    model = XGBClassifier(n_estimators=9, enable_categorical=True).fit(data, LABELS == "good")
    save(model, data, data[:1].assign(job="new"))
    assert run("--target 1") == 3
    assert "without the level 'new'" in capsys.readouterr().err
    save(model, data.astype({"job": str}).replace("x", "?"), data[:1])
    assert run("--target 1 --overwrite") == 1
    assert "--missing '?'" in capsys.readouterr().err


def is_grade_two(frame):
    return frame.rate + 9 * (frame.job == "2")


def test_a_function_gets_as_text_the_numbers_that_it_knows_only_so():
    data = with_levels(("1", "2", "3"))
    save(is_grade_two, data, data[data.job == "1"][:1])
    assert run("--at-least 9 --only job") == 0
    assert picks().job.tolist() == [2]


def test_a_group_of_dummies_can_be_named_in_flags():
    data = pd.get_dummies(with_levels(("a", "b", "c"))[["rate", "job"]])
    save(LogisticRegression().fit(data, LABELS), data, data[:4])
    assert run("--target good --levels job=a,c") == 0
    assert not picks().job_b.any()


def test_a_first_row_that_may_be_no_header_is_named(capsys):
    joblib.dump(LinearRegression().fit(DATA[["age", "rate"]].to_numpy(), DATA.age), "model.joblib")
    DATA[["age", "rate"]][:9].to_csv("train.csv", index=False, header=False)
    assert run("--at-least 5 --rows train.csv") == 0
    assert "pass --columns" in capsys.readouterr().err


def test_totals_are_seen_under_one_row_and_with_a_decimal_comma(folder, capsys):
    DATA.to_csv("train.csv", index=False, sep=";", decimal=",")
    rows = "age;rate;job;owner\n30;4,5;office;True\n30;4,5;Total;\n"
    (folder / "rows.csv").write_text(rows, encoding="utf-8")
    assert run("--target good --decimal ,") == 1
    assert "totals" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["rows.csv", "train.csv"])
def test_each_file_has_its_own_decimal_mark(folder, name):
    assert run(out="clean") == 0
    text = (folder / name).read_text(encoding="utf-8")
    (folder / name).write_text(text.replace(",", ";").replace(".", ","), encoding="utf-8")
    assert run() == 0
    pd.testing.assert_frame_equal(picks(), picks("clean"))


@pytest.mark.parametrize(("sep", "mark"), [";.", ";,", ",.", "\t."])
def test_thousands_in_both_files_are_refused_unless_the_mark_is_named(folder, capsys, sep, mark):
    data = pd.DataFrame({"pay": rng.integers(20_000, 200_000, 99), "age": rng.integers(18, 70, 99)})
    joblib.dump(LogisticRegression().fit(data, data.pay > 90_000), "model.joblib")
    data["other"] = f"0{mark}5"
    data["pay"] = [f"{pay:,}".replace(",", mark) for pay in data.pay]
    data.to_csv("train.csv", sep=sep, index=False)
    data[:3].to_csv("rows.csv", sep=sep, index=False)
    assert run("--target True") == 1
    assert "thousands separators" in capsys.readouterr().err
    assert run(f"--target True --decimal {mark}") == 0
    data.to_excel("both.xlsx", index=False)
    assert run("--target True --data both.xlsx --rows both.xlsx --overwrite") == 1


def test_workbooks_give_the_same(folder):
    assert run(out="clean") == 0
    for name in ("rows", "train"):
        table = pd.read_csv(f"{name}.csv").replace("=1+1", " =1+1")
        table.to_excel(f"{name}.xlsx", index=False, startrow=2)
    assert run("--target good --rows rows.xlsx --data train.xlsx") == 0
    pd.testing.assert_frame_equal(picks(), picks("clean"))
    (folder / "rows.xlsx").write_text(ROWS, encoding="utf-8")
    assert run("--target good --rows rows.xlsx --overwrite") == 1


@pytest.mark.parametrize(
    ("level", "flags"), [("NONE", ""), ("NULL", "--missing"), ("?", "--missing")]
)
def test_a_new_level_that_looks_like_missing_is_passed_on(folder, capsys, level, flags):
    (folder / "rows.csv").write_text(ROWS.replace("office", level), encoding="utf-8")
    assert run(f"--target good --fixed job {flags}") == 0
    assert f"has {level!r}, unseen in training" in capsys.readouterr().err
    assert level in picks(keep_default_na=False).job.tolist()


def test_an_empty_column_of_text_is_one_error(folder, capsys):
    DATA.assign(job=None).to_csv("train.csv", index=False)
    assert run() == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "train.csv: column 'job' is empty, but has text in rows.csv" in line


def test_whole_numbers_are_written_whole(folder):
    DATA.astype({"age": float}).to_csv("train.csv", index=False)
    assert main(["advise", *FLAGS, "--target", "good", "--out", "out"]) == 0
    assert set(pd.read_csv("out/plans.csv", dtype=str).age) == {"30", "41"}


def test_a_sparse_last_row_is_kept_and_totals_above_a_remark_are_refused(folder, capsys):
    (folder / "rows.csv").write_text(ROWS + "A9 b,30,,,\n", encoding="utf-8")
    assert run() == 3
    assert "4 rows" in capsys.readouterr().out
    (folder / "rows.csv").write_text(ROWS + "Total,121,14.75,,\nPage one\n", encoding="utf-8")
    assert run(out="other") == 1
