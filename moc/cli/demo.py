"""``moc demo``: explain one real loan rejection."""

import argparse
from pathlib import Path
from typing import Any

import moc


def add_to(commands: Any) -> None:
    summary = "Train a model on real loans and explain one rejection."
    parser = commands.add_parser("demo", help=summary, description=summary)
    parser.add_argument(
        "--out", type=Path, default=Path("moc-demo"), help="folder for the files (%(default)s)"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from matplotlib.figure import Figure
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import train_test_split

    options.out.mkdir(parents=True, exist_ok=True)
    X, y = moc.datasets.load_credit()
    train, held_out, labels, _ = train_test_split(X, y, random_state=0)
    model = HistGradientBoostingClassifier(max_depth=3, random_state=0).fit(train, labels)
    complete = held_out.dropna()
    applicant = complete[model.predict_proba(complete)[:, 1] < 0.3].iloc[0]  # clearly rejected

    rules = moc.Constraints(fixed=["Age", "Marital"], max_changes=3)
    front = moc.Explainer(model, train).explain(applicant, "good", constraints=rules)
    print(f"The model rejects held-out applicant {applicant.name}. Age and Marital stay fixed.\n")
    print(f"{front}\n\n{front.select(3).to_text()}\n")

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
    print(f"Wrote {', '.join(plots)} and explore.html to {options.out}")
    return 0
