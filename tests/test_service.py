"""The manual's service, under uvicorn on the loopback address."""

import json
from concurrent.futures import ThreadPoolExecutor

import joblib

import moc
from benchmarks import recipe


def test_the_service_answers_many_at_once_and_names_mistakes(tmp_path):
    recipe.write_into(tmp_path)
    model, few = joblib.load(tmp_path / "lender.joblib")
    held_out = moc.datasets.load_credit()[0][4000:]
    rejected = held_out[model.predict(held_out) == "bad"]
    rejected = rejected.sort_values("Income", na_position="first").iloc[[0, -1, -2, -3]]
    rows = json.loads(rejected.to_json(orient="records"))
    rules = moc.Constraints(fixed=["Age", "Marital", "Records"], max_changes=3)
    expected = moc.Explainer(model, few).advise_many(rejected, "good", constraints=rules)

    with recipe.running(tmp_path) as post, ThreadPoolExecutor(8) as threads:
        answers = threads.map(post, ["/advice"] * 8, rows * 2)
        for (status, body), own in zip(answers, [*expected] * 2, strict=True):
            assert status == 200
            advice = moc.Advice.from_json(body)
            assert advice.rows.equals(own.rows)
            assert (model.predict(advice.rows) == "good").all()
        assert post("/advice/page", rows[1]) == (200, expected[1].to_html())

        mistakes = {
            "lacks the column(s) 'Seniority'": {"Age": 30},
            "cannot hold 'a lot'": rows[0] | {"Amount": "a lot"},
            "'Job' must hold a single value": rows[0] | {"Job": ["fixed"]},
            "valid dictionary": [1, 2],
        }
        for message, row in mistakes.items():
            status, body = post("/advice", row)
            assert status == 422
            assert message in body
