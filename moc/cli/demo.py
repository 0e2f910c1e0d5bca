"""``moc demo``: advise on one real loan rejection, explain it, and review the model."""

import argparse
from typing import Any

import moc
from moc.common.threads import one_thread

_TRAINING, _APPLICANT = 4000, 4101  # The README uses the same rows.
_CHANGEABLE = "Amount", "Time", "Job", "Income", "Expenses"
_WITHIN_REACH: dict[str, Any] = {"Amount": "30%", "Time": 12, "Income": "15%", "Expenses": "20%"}
_WORDS: dict[str, Any] = {
    "names": {
        "prediction": "your application",
        "Amount": "the loan",
        "Assets": "your assets",
        "Expenses": "your expenses",
        "Income": "your income",
        "Job": "your job",
        "Price": "the price of the goods",
        "Seniority": "your time in the job",
        "Time": "the term",
    },
    "units": {"Seniority": "years", "Time": "months"},
    "levels": {
        "prediction": {"bad": "declined", "good": "approved"},
        "Job": {"partime": "part-time", "fixed": "permanent", "others": "another kind"},
    },
}


def run(options: argparse.Namespace) -> int:
    from matplotlib.figure import Figure
    from sklearn.ensemble import HistGradientBoostingClassifier

    options.out.mkdir(parents=True, exist_ok=True)
    X, y = moc.datasets.load_credit()
    with one_thread():
        model = HistGradientBoostingClassifier(max_depth=3).fit(X[:_TRAINING], y[:_TRAINING])
    explainer, row = moc.Explainer(model, X[:_TRAINING]), X.loc[_APPLICANT]
    rules = moc.Constraints(only=_CHANGEABLE, max_changes=3)
    print(
        f"The model rejects held-out applicant {_APPLICANT}, who could change the loan's Amount or "
        "Time,\nor their Job, Income or Expenses.\n"
    )
    advice = explainer.advise(row, "good", constraints=rules)
    print(f"The letter to the applicant\n\n{advice.to_text(**_WORDS)}\n")
    front = explainer.explain(row, "good", constraints=rules)
    print(f"The whole front, for the analyst\n\n{front}\n\n{front.select(3).to_text()}\n")

    plots: dict[str, Any] = {
        "tradeoff.png": front.plot_tradeoff,
        "changes.png": front.strategies().plot_changes,
        "parallel.png": front.strategies().plot_parallel,
    }
    for name, plot in plots.items():
        figure = Figure(figsize=(7.5, 4.8), layout="constrained")
        plot(ax=figure.subplots())
        figure.savefig(options.out / name, dpi=110)
    (options.out / "explore.html").write_text(front.to_html(), encoding="utf-8")
    (options.out / "letter.html").write_text(advice.to_html(**_WORDS), encoding="utf-8")

    print(f"Reviewing the model on all {len(X) - _TRAINING} held-out applicants...", flush=True)
    within_reach = moc.Constraints(only=_CHANGEABLE, max_changes=3, max_shift=_WITHIN_REACH)
    review = explainer.review(X[_TRAINING:], "good", constraints=within_reach)
    (options.out / "review.html").write_text(review.to_html(), encoding="utf-8")
    print(f"\n{review!r}\n")
    print(f"Wrote {', '.join(plots)}, explore.html, letter.html and review.html to {options.out}")
    return 0
