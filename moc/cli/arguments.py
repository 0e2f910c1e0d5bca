"""The commands, their flags and their help texts."""

import argparse
from pathlib import Path
from typing import Any

_EXAMPLE = """\
example:
  moc {} --model model.joblib --data train.csv --rows applicants.csv \\
      --target good --fixed Age Marital --range Amount=500: --max-changes 3 --out out

exit status: 0 done, 1 nothing could be done, 2 wrong usage, 3 done but some rows failed"""


def add_explain(commands: Any) -> argparse.ArgumentParser:
    summary = "Explain each row of a file, and write the best few answers as CSV."
    parser = _add_question_command(commands, "explain", summary)
    _add_search_flags(parser)
    add = parser.add_argument_group("proofs").add_argument
    add("--exact", action="store_true", help="prove the closest answers, and write proof.csv")
    add = _add_output_flags(parser, "counterfactuals.csv and summary.csv", "strategies")
    add("--json", action="store_true", help="also write each row's whole front")
    add("--html", action="store_true", help="also write each row's page")
    return parser


def add_advise(commands: Any) -> argparse.ArgumentParser:
    summary = "Write a letter and a page for each row of a file: decision, reasons and plans."
    parser = _add_question_command(commands, "advise", summary)
    _add_search_flags(parser)
    add = parser.add_argument_group("advice").add_argument
    add("--wording", type=Path, metavar="FILE", help="TOML: your names, units, levels and phrases")
    _add_plan_flags(add)
    safety = "1 (the default) asks for an 85%% chance of holding after retraining, and 2 for 98%%"
    add("--caution", type=float, default=1, metavar="NUMBER", help=safety)
    add = _add_output_flags(parser, "summary.csv, plans.csv, letters/ and pages/", "plans")
    add("--json", action="store_true", help="also write each row's advice")
    return parser


def add_review(commands: Any) -> argparse.ArgumentParser:
    summary = "Write one document on a model: who has no way out, which groups, and its faults."
    parser = _add_question_command(commands, "review", summary)
    _add_search_flags(parser, has_budget=False)
    add = parser.add_argument_group("review").add_argument
    protected = "columns of --rows, features or not (default: those that are recognised)"
    add("--protected", nargs="*", action="extend", metavar="COLUMN", help=protected)
    letters = "earlier letters to check: the --out of moc advise --json, or a stored batch"
    add("--letters", type=Path, metavar="PATH", help=letters)
    _add_plan_flags(add)
    add = _add_output_flags(parser, "review.html, the same as text and JSON, and its tables")
    add("--examples", action="store_true", help="also show a real person's row for each finding")
    return parser


def add_demo(commands: Any) -> argparse.ArgumentParser:
    summary = (
        "Train a model on real loans, advise on one rejection, explain it, and review the model."
    )
    parser = commands.add_parser("demo", help=summary, description=summary)
    parser.add_argument(
        "--out", type=Path, default=Path("moc-demo"), help="folder for the files (%(default)s)"
    )
    return parser


def add_compile(commands: Any) -> argparse.ArgumentParser:
    summary = "Compile and cache what a first call would, as a step in building an image."
    return commands.add_parser("compile", help=summary, description=summary)


def _several(metavar: str, text: str) -> dict[str, Any]:
    return {"nargs": "+", "action": "extend", "default": [], "metavar": metavar, "help": text}


def _path(metavar: str, text: str) -> dict[str, Any]:
    return {"type": Path, "required": True, "metavar": metavar, "help": text}


def _add_question_command(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    """Add a command with the flags that ``explain``, ``advise`` and ``review`` share."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=summary,
        epilog=_EXAMPLE.format(name),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    def group(title: str) -> Any:
        return parser.add_argument_group(title).add_argument

    add = group("input")
    add(
        "--model",
        **_path("FILE", "loading a joblib file runs code from it: use only one you trust"),
    )
    add("--data", **_path("FILE", "the training data, as CSV, Excel or Parquet"))
    add("--rows", **_path("FILE", "the rows to answer for"))
    add("--id", metavar="COLUMN", help="a column of --rows that names each row in the results")
    add("--drop", **_several("COLUMN", "not features; needed if the model does not name its own"))
    add("--categorical", **_several("COLUMN", "columns whose values are unordered levels"))
    add("--ordinal", **_several("COLUMN=LOW,...,HIGH", "ordered levels"))
    add("--step", **_several("COLUMN=STEP", "new values are multiples of this"))
    codes = _several("CODE", "numbers that mean missing, such as -9; with none, infer none")
    add("--sentinels", type=float, **codes | {"nargs": "*", "default": None})
    add("--black-box", action="store_true", help="call the model for every row that is tried")
    add("--columns", **_several("NAME", "the names of the columns, for files with no header"))
    add(
        "--sep", type=_separator, help="of CSV files (default: read as in the header, written as ,)"
    )
    add("--decimal", help="of CSV files (default: read as the cells show, written as .)")
    add("--encoding", default="utf-8", help="of the CSV files that are read (default: utf-8)")
    add("--missing", nargs="*", metavar="WORD", help="these mean missing, as an empty cell does")

    add = group("target (a label, a label with bounds on its probability, or bounds on a value)")
    add("--target", **_several("LABEL", "the wanted label, or any of several"))
    add("--at-least", type=float, metavar="NUMBER")
    add("--at-most", type=float, metavar="NUMBER")

    add = group("constraints")
    add("--fixed", **_several("COLUMN", "never change these"))
    add("--only", **_several("COLUMN", "change nothing else"))
    add("--increase", **_several("COLUMN", "these may only go up"))
    add("--decrease", **_several("COLUMN", "these may only go down"))
    add("--range", **_several("COLUMN=LOW:HIGH", "either side may be empty"))
    add("--levels", **_several("COLUMN=A,B", "the allowed values"))
    add("--max-shift", **_several("COLUMN=SIZE", "the largest move, such as 500 or 30%%"))
    add("--together", **_several("A,B", "only combinations found in the data"))
    add("--max-changes", type=int, metavar="N")
    return parser


def _add_search_flags(parser: argparse.ArgumentParser, has_budget: bool = True) -> None:
    add = parser.add_argument_group("search").add_argument
    add("--seed", type=int, default=0, help="(default: 0)")
    if has_budget:
        add("--max-evaluations", type=int, metavar="N", help="model evaluations per row")
        seconds = "per row (default: none; 60 for proofs)"
        add("--time-limit", type=float, metavar="SECONDS", help=seconds)
    add("--jobs", type=int, default=1, metavar="N", help="processes; -1 for all cores (default: 1)")


def _add_plan_flags(add: Any) -> None:
    add("--effort", **_several("COLUMN=FACTOR", "multiplies the cost of changing it"))
    add(
        "--no-data-rules",
        dest="data_rules",
        action="store_false",
        help="let plans break the formulas and orders that every row of --data keeps",
    )


def _add_output_flags(parser: argparse.ArgumentParser, files: str, picks: str = "") -> Any:
    """Add the flags for the output, and return the ``add_argument`` of their group."""
    add = parser.add_mutually_exclusive_group().add_argument
    add("--resume", action="store_true", help="continue the interrupted run in --out")
    add("--overwrite", action="store_true", help="replace earlier results in --out")
    add = parser.add_argument_group("output").add_argument
    add("--out", **_path("FOLDER", f"gets {files}"))
    if picks:
        add("--picks", type=int, default=3, metavar="K", help=f"{picks} per row (default: 3)")
    add("--quiet", action="store_true", help="no progress bar")
    return add


def _separator(text: str) -> str:
    if len(text := text.replace("\\t", "\t")) != 1:
        raise argparse.ArgumentTypeError("must be one character, or \\t for a tab")
    return text
