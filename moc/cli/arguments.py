"""The flags of ``moc explain``."""

import argparse
from pathlib import Path
from typing import Any

_EXAMPLE = """\
example:
  moc explain --model model.joblib --data train.csv --rows applicants.csv \\
      --target good --fixed Age Marital --range Amount=500: --max-changes 3 --out out

exit status: 0 done, 1 nothing could be done, 2 wrong usage, 3 done but some rows failed"""


def add_explain(commands: Any) -> argparse.ArgumentParser:
    summary = "Explain each row of a file, and write the best few answers as CSV."
    parser: argparse.ArgumentParser = commands.add_parser(
        "explain",
        help=summary,
        description=summary,
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    def group(title: str) -> Any:
        return parser.add_argument_group(title).add_argument

    def several(metavar: str, text: str) -> dict[str, Any]:
        return {"nargs": "+", "action": "extend", "default": [], "metavar": metavar, "help": text}

    def path(metavar: str, text: str) -> dict[str, Any]:
        return {"type": Path, "required": True, "metavar": metavar, "help": text}

    add = group("input")
    add(
        "--model", **path("FILE", "loading a joblib file runs code from it: use only one you trust")
    )
    add("--data", **path("FILE", "the training data, as CSV or Parquet"))
    add("--rows", **path("FILE", "the rows to explain"))
    add("--id", metavar="COLUMN", help="a column of --rows that names each row in the results")
    add("--drop", **several("COLUMN", "not features; needed if the model does not name its own"))
    add("--categorical", **several("COLUMN", "columns whose values are unordered levels"))
    add("--ordinal", **several("COLUMN=LOW,...,HIGH", "ordered levels"))
    add("--step", **several("COLUMN=STEP", "new values are multiples of this"))
    add("--sep", default=",", type=_separator, help="of CSV files, read and written (default: ,)")
    add("--decimal", default=".", help="of CSV files, read and written (default: .)")
    add("--encoding", default="utf-8", help="of the CSV files that are read (default: utf-8)")
    add("--missing", nargs="*", metavar="WORD", help="these mean missing, as an empty cell does")

    add = group("target (a label, a label with bounds on its probability, or bounds on a value)")
    add("--target", **several("LABEL", "the wanted label, or any of several"))
    add("--at-least", type=float, metavar="NUMBER")
    add("--at-most", type=float, metavar="NUMBER")

    add = group("constraints")
    add("--fixed", **several("COLUMN", "never change these"))
    add("--only", **several("COLUMN", "change nothing else"))
    add("--increase", **several("COLUMN", "these may only go up"))
    add("--decrease", **several("COLUMN", "these may only go down"))
    add("--range", **several("COLUMN=LOW:HIGH", "either side may be empty"))
    add("--levels", **several("COLUMN=A,B", "the allowed values"))
    add("--max-shift", **several("COLUMN=SIZE", "the largest move"))
    add("--together", **several("A,B", "only combinations found in the data"))
    add("--max-changes", type=int, metavar="N")

    add = group("search")
    add("--seed", type=int, default=0, help="(default: 0)")
    add("--max-evaluations", type=int, metavar="N", help="model evaluations per row")
    add("--jobs", type=int, default=1, metavar="N", help="processes; -1 for all cores (default: 1)")

    add = group("output")
    add("--out", **path("FOLDER", "gets counterfactuals.csv and summary.csv"))
    add("--picks", type=int, default=3, metavar="K", help="strategies per row (default: 3)")
    add("--json", action="store_true", help="also write each row's whole front")
    add("--html", action="store_true", help="also write each row's page")
    add("--quiet", action="store_true", help="no progress bar")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--resume", action="store_true", help="continue the interrupted run in --out")
    add("--overwrite", action="store_true", help="replace earlier results in --out")
    return parser


def _separator(text: str) -> str:
    if len(text := text.replace("\\t", "\t")) != 1:
        raise argparse.ArgumentTypeError("must be one character, or \\t for a tab")
    return text
