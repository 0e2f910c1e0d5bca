"""Who has a way out: advice for everyone in need, and a proof for those who get none."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from moc.batch.checkpoint import Checkpoint
from moc.batch.dispatch import run_batch
from moc.common.arrays import Floats, Ints, Mask
from moc.exact.prover import Prover
from moc.job import Job, job_for
from moc.models.parsing.links import UnreadableError
from moc.problem.constraints.clauses import Clause
from moc.problem.costs import GowerCost
from moc.problem.objectives import DISTANCE
from moc.recourse.shared.people import People
from moc.results.audits import without_fills
from moc.results.result import Result
from moc.review.screening import Screening
from moc.search.budget import Search
from moc.views.wording import Wording

_PROOF = Search(max_evaluations=400, time_limit=3, exact=True)


class Batches(NamedTuple):
    """How the review's batches are run. Each has its own folder in the ``checkpoint``."""

    n_jobs: int | None
    progress: bool
    checkpoint: str | os.PathLike[str] | None
    weights: Floats
    compile_for_proofs: Callable[[], object]

    def run(
        self, name: str, jobs: Sequence[Job], rows: pd.DataFrame, positions: Ints
    ) -> list[Result]:
        folder = self.checkpoint and Path(self.checkpoint, name)
        checkpoint = Checkpoint(folder, jobs, rows, self.weights) if folder else None
        return run_batch(jobs, rows, self.n_jobs, self.progress, checkpoint, positions.tolist())


class _ExistenceProver(Prover):
    """Asks only whether any row meets the target, so the first one that does ends the proof."""

    def _is_closed(self, cap: int) -> bool:
        return bool(len(self.archive.valid)) or super()._is_closed(cap)


class WaysOut:
    """Runs the batches. The rows that raise in them are left out of the ``screening``.

    Attributes
    ----------
    summary
        Per row, its ``status``, whether its first plan is ``sturdy``, and its least ``effort``.
    why_unproved
        Why no proof was tried, if one was needed.
    constraints
        The constraints in words; None if they differ from row to row.
    """

    def __init__(self, people: People, screening: Screening, batches: Batches) -> None:
        results = batches.run("advice", people.jobs, people.rows, screening.need)
        advice = dict(zip(screening.need.tolist(), results, strict=True))
        screening.leave_out({i: result.error for i, result in advice.items() if result.error})
        self._plans = {
            i: result.plans for i, result in advice.items() if not result.error and result.plans
        }
        self._people, self.summary = people, _summary(screening.is_met, advice)
        questions = [advice[i].question for i in self._plans]
        self.wording, self.why_unproved = Wording(questions[0]), ""
        is_shared = len({question.constraints for question in questions}) == 1
        self.constraints = self.wording.clauses(questions[0].constraints) if is_shared else None
        if len(unsettled := np.flatnonzero(self.summary["status"] == "none_found")):
            try:
                proofs = batches.run("proofs", _proof_jobs(people, batches), people.rows, unsettled)
            except UnreadableError as error:
                self.why_unproved = error.cause
            else:
                for i, result in zip(unsettled.tolist(), proofs, strict=True):
                    self._settle(i, result)

    @property
    def considered(self) -> set[Hashable]:
        """The names of the features that anyone's plans could act on."""
        names = self._people.schema.names
        return {names[j] for plans in self._plans.values() for j in plans.considered}

    def obstacles(self) -> pd.DataFrame:
        """Per constraint: for how many it is among the fewest that bar a plan, and the only one."""
        among, alone = Counter[str](), Counter[str]()
        for plans in self._plans.values():
            sets = [dict.fromkeys(map(self._say, each), 1) for each in plans.obstacles or ()]
            among.update({words: 1 for each in sets for words in each})
            alone.update({words: 1 for each in sets if len(each) == 1 for words in each})
        lines = [(words, n, alone[words]) for words, n in among.most_common()]
        table = pd.DataFrame(lines, columns=["constraint", "n_rows", "n_alone"])
        return table.astype({"constraint": str, "n_rows": int, "n_alone": int})

    def _settle(self, i: int, proof: Result) -> None:
        """A proof may also come upon a plan that the search missed, which only just passes."""
        if proof.status == "none_exists":
            self.summary.loc[i, "status"] = "none_exists"
        elif (proof := without_fills(proof)).status == "found":
            problem = job_for(self._people.jobs, i).problem(self._people.rows.iloc[[i]])
            rows = proof.take(proof.is_valid).matrix
            if len(plans := rows[problem.space.admits(rows)]):
                self.summary.loc[i, ["status", "effort"]] = (
                    "found",
                    problem.cost.distance(plans).min(),
                )
                self._plans[i] = replace(self._plans[i], obstacles=None)

    def _say(self, clause: Clause) -> str:
        """A limit that differs from row to row is not quoted, as it may be one person's."""
        if self.constraints is None and (clause.values or clause.size):
            about = f" on {', '.join(map(str, clause.features))}" * bool(clause.features)
            return f"each person has a limit of their own{about}"
        return self.wording.clauses([clause])[0]


def _summary(is_met: Mask, advice: dict[int, Result]) -> pd.DataFrame:
    status = np.where(is_met, "already_met", "failed").astype(object)
    sturdy, effort = np.zeros_like(is_met), np.full(len(is_met), np.nan)
    for i, result in advice.items():
        assert result.plans is not None
        plans = without_fills(result.take(result.plans.positions))
        status[i] = plans.status
        if plans.status == "found":
            sturdy[i], effort[i] = result.plans.sturdy[0], plans.objectives[:, DISTANCE].min()
    return pd.DataFrame(
        {"status": pd.Series(status, dtype=str), "sturdy": sturdy, "effort": effort}
    )


def _proof_jobs(people: People, batches: Batches) -> list[Job]:
    """A constraint that a proof cannot take is left out. That allows more, so the proof stands."""
    if any(job.dataset.mechanism.links for job in people.jobs):
        raise UnreadableError("some features follow from others, which a proof does not cover")
    predictor = people.jobs[0].predictor.for_proofs(people.dataset)
    predictor.parsed.seconds = 0  # All rows share the parsing, so it is not charged to each.
    jobs = [
        Job(
            dataset=job.dataset,
            predictor=predictor,
            target=job.target,
            constraints=[c for c in job.constraints if not c.why_unprovable()],
            default_constraints=[c for c in job.default_constraints if not c.why_unprovable()],
            cost=partial(GowerCost, weights=batches.weights),
            search=_PROOF,
            seed=job.seed,
            solvers=(_ExistenceProver,),
        )
        for job in people.jobs
    ]
    batches.compile_for_proofs()
    return jobs
