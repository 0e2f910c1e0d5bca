"""A whole front against DiCE random's ten answers, in the same run."""

from functools import partial

import pandas as pd

from benchmarks.options import Case, Options, Records
from benchmarks.scorer import run_methods
from benchmarks.tables import Table
from benchmarks.tasks import make_task


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(20))
        for table in options.tables("credit", "wages")
        for kind in options.kinds("boosted", "forest")
    ]


def _run(table: Table, kind: str, n_rows: int) -> Records:
    task = make_task(table, kind, n_rows)
    return run_methods(["moc", "DiCE random"], task)


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    ours, dice = (
        results[results.method == name].set_index(["table", "model", "row"])
        for name in ("moc", "DiCE random")
    )
    both = (ours.success == 1) & (dice.success == 1)

    def mean(values: pd.Series) -> pd.Series:
        return values.groupby(["table", "model"], sort=False).mean()

    return pd.DataFrame(
        {
            "moc_success": mean(ours.success),
            "dice_success": mean(dice.success),
            "moc_seconds": mean(ours.seconds),
            "dice_seconds": mean(dice.seconds),
            "time_over_dice": mean(ours.seconds) / mean(dice.seconds),
            "times_closer": mean(dice.distance[both]) / mean(ours.distance[both]),
            "own_over_model": mean(ours.seconds) / mean(ours.model_seconds) - 1,
        }
    ).reset_index()
