"""Reviews of random tables: does `review` find what was planted, and nothing where nothing was?"""

from functools import partial

import numpy as np
import pandas as pd

import moc
from benchmarks.options import Case, Options, Records
from benchmarks.plants import CHANGEABLE, FIRST_SEED, LEAST_OVERLAP, plant

FINDINGS = "blank", "reversal", "proxy"
# Each fault has this many rejected people. Effort varies widely, so its groups take more.
FAULTS = {"no plan": 400, "more effort": 800, **dict.fromkeys(FINDINGS, 200)}
FAULTS |= {"idle proxy": 200, "nothing": 400, "noise": 400}
TABLES = 10


def cases(options: Options) -> list[Case]:
    seeds = range(FIRST_SEED, FIRST_SEED + (1 if options.quick else TABLES))
    faults = list(FAULTS.items())[: 1 if options.quick else None]
    return [
        partial(_run, f, seed, options.n_rows(n, quick=20)) for f, n in faults for seed in seeds
    ]


def _run(fault: str, seed: int, n_rejected: int) -> Records:
    table, rules = plant(fault, seed, n_rejected), None
    if fault == "noise":  # A random third may change nothing, so who has a plan is pure chance.
        choices = moc.Constraints(only=CHANGEABLE), moc.Constraints(only=[])
        draws = np.random.default_rng(seed).binomial(1, 1 / 3, len(table.rejected))
        rules = moc.PerRow([choices[draw] for draw in draws])
    review = table.review(rules)
    queries, findings = review.subgroups["query"], review.findings
    is_planted = (findings.kind == fault) & (findings.feature == table.feature)
    found = is_planted.any() if fault in FINDINGS else np.nan
    if table.group:
        found = any(table.overlap(table.rejected.eval(each)) >= LEAST_OVERLAP for each in queries)
    record = {"planted": fault, "rejected": n_rejected, "seed": seed, "found": float(found)}
    record["lists_a_group"] = len(queries) > 0
    others = set(findings.kind[~is_planted])
    record |= {f"other_{kind}": kind in others for kind in ("protected", *FINDINGS)}
    return [record | {"group": table.group, "listed": "; ".join(queries)}]


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Each number counts tables."""
    counted = results.drop(columns=["seed", "group", "listed"]).assign(tables=1)
    return counted.groupby(["planted", "rejected"], sort=False).sum(min_count=1).reset_index()
