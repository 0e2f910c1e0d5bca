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
    applicant = held_out[model.predict(held_out) == "bad"].iloc[0]

    rules = moc.Constraints(fixed=["Age", "Marital"], max_changes=3)
    front = moc.Explainer(model, train).explain(applicant, "good", constraints=rules)
    print(f"The model rejects held-out applicant {applicant.name}. Age and Marital stay fixed.\n")
    print(f"{front}\n")

    figure = Figure(figsize=(7.5, 4.8), layout="constrained")
    front.plot_tradeoff(ax=figure.subplots())
    figure.savefig(options.out / "tradeoff.png", dpi=130)
    print(f"Wrote tradeoff.png to {options.out}")
    return 0
