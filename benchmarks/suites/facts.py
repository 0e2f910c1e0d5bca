"""The groups that `review` lists, against the top subgroups of FACTS (aif360), on random tables."""

import time
import warnings
from functools import partial
from typing import Any

import pandas as pd
from aif360.sklearn.detectors.facts import FACTS_bias_scan

from benchmarks.options import Case, Options, Records
from benchmarks.plants import CHANGEABLE, FIRST_SEED, LEAST_OVERLAP, Planted, plant

FAULTS, TABLES, REJECTED = ("no plan for women", "no plan", "nothing"), 5, 400
BINS, SUPPORT, TOP = 4, 0.05, 4
_AS_AGE = {"tenure": "age"}  # FACTS needs an interval column of this name.


def cases(options: Options) -> list[Case]:
    seeds = range(FIRST_SEED, FIRST_SEED + (1 if options.quick else TABLES))
    faults, n = FAULTS[: 1 if options.quick else None], options.n_rows(REJECTED, quick=20)
    return [partial(_run, fault, seed, n) for fault in faults for seed in seeds]


class _OnBins:
    """The model for a table of intervals. Each interval stands for its median."""

    def __init__(self, model: Any, rows: pd.DataFrame, binned: pd.DataFrame) -> None:
        self._model, self._dtypes = model, rows.dtypes
        numbers = rows.select_dtypes("number")
        self._medians = {
            name: c.groupby(binned[name]).median().to_dict() for name, c in numbers.items()
        }

    def predict(self, table: pd.DataFrame) -> Any:
        table = table.set_axis(self._dtypes.index, axis=1)
        numbers = {name: [*map(own.get, table[name])] for name, own in self._medians.items()}
        return self._model.predict(table.assign(**numbers).astype(self._dtypes)).astype(int)


def _of_facts(table: Planted) -> list[list[pd.Series]]:
    """FACTS compares the sexes within a subgroup, so each gives three readings of one group.

    Its conditions on what may change only say where an action starts, and are left out.
    """
    rows = table.rows
    binned = rows.assign(**{n: pd.qcut(c, BINS) for n, c in rows.select_dtypes("number").items()})
    binned = binned.astype(object)
    given = binned.rename(columns=_AS_AGE)
    with warnings.catch_warnings(action="ignore"):
        top = FACTS_bias_scan(
            given,
            _OnBins(table.model, rows, binned),
            "sex",
            "equal-effectiveness",
            categorical_features=list(given),
            freq_itemset_min_supp=SUPPORT,
            feats_allowed_to_change=CHANGEABLE,
            top_count=TOP,
            verbose=False,
        )
    people, groups = given.loc[table.rejected.index], []
    for conditions in (conditions for conditions, gap in top if gap > 0):
        fixed = pd.Series(conditions).drop(CHANGEABLE, errors="ignore")
        members = (people[fixed.index] == fixed).all(axis=1)
        groups.append([members, *(members & (people.sex == sex) for sex in ("female", "male"))])
    return groups


def _of_moc(table: Planted) -> list[list[pd.Series]]:
    return [[table.rejected.eval(query)] for query in table.review().subgroups["query"]]


def _run(fault: str, seed: int, n_rejected: int) -> Records:
    table, records = plant(fault, seed, n_rejected), []
    for method, search in {"moc": _of_moc, "FACTS": _of_facts}.items():
        start = time.process_time()
        groups = search(table)
        record = {"planted": fault, "method": method, "seconds": time.process_time() - start}
        record["lists_a_group"] = bool(groups)
        if table.group:
            best = max((table.overlap(each) for group in groups for each in group), default=0)
            record |= {"overlap": best, "found": float(best >= LEAST_OVERLAP)}
        records.append(record)
    return records


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return results.groupby(["planted", "method"], sort=False).mean().reset_index()
