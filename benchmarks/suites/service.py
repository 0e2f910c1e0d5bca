"""Wall-clock seconds for the manual's service to start, and to answer a rejected applicant."""

import json
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import pandas as pd

import moc
from benchmarks import recipe
from benchmarks.options import Case, Options, Records

NEEDS_EVERY_CORE = True


def cases(options: Options) -> list[Case]:
    return [partial(_run, options.n_rows(50), n_starts=1 if options.quick else 3)]


def _run(n_rows: int, n_starts: int) -> Records:
    records = []
    with TemporaryDirectory() as name:
        recipe.write_into(folder := Path(name))
        model, held_out = (
            joblib.load(folder / "lender.joblib")[0],
            moc.datasets.load_credit()[0][4000:],
        )
        rows = json.loads(held_out[model.predict(held_out) == "bad"].to_json(orient="records"))
        for number in range(n_starts):
            for cache in ("empty", "filled"):
                start = time.perf_counter()
                with recipe.running(folder, NUMBA_CACHE_DIR=f"{name}/{number}") as post:
                    post("/advice", {})
                    records.append(
                        {"what": f"start, {cache} cache", "seconds": time.perf_counter() - start}
                    )
                    if (number, cache) == (0, "filled"):
                        records += _requests(post, rows[:n_rows])
    return records


def _requests(post: recipe.Post, rows: Records) -> Records:
    records = []
    for row in rows:
        for path in ("/advice", "/advice/page"):
            start = time.perf_counter()
            status, body = post(path, row)
            assert status == 200, body
            records.append({"what": path, "seconds": time.perf_counter() - start})
    return records


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    table = results.groupby("what").seconds.describe(percentiles=[0.5, 0.95])
    return table[["count", "50%", "95%", "max"]].reset_index()
