"""The sections that advice adds to a stored result. ``docs/storage.md`` describes them."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from moc.common.arrays import MISSING
from moc.common.json_cells import dump_cells, load_cells
from moc.results.alternatives import Alternatives
from moc.results.records import dump_clauses, load_clauses, nan_as_null
from moc.results.result import ACTION, CONSEQUENCE, Plans, Question, Reasons, Result

_SCOPE = ("considered", "held")  # the fields of ``Plans`` in the section "scope"


def dump_advice(plans: Plans, question: Question) -> dict[str, Any]:
    scope = {name: list(getattr(plans, name)) for name in _SCOPE}
    return {
        "plans": _dump_plans(plans),
        "reasons": asdict(plans.reasons),
        "claims": {"open": True, "broken": dump_clauses(plans.broken)},
        "scope": scope | {"classes": dump_cells(question.classes)},
        "alternatives": plans.alternatives and _dump_alternatives(plans.alternatives),
    }


def load_advice(stored: dict[str, Any], result: Result) -> Plans:
    claims, scope = stored.get("claims", {}), stored.get("scope", {})
    plans = _load_plans(stored["plans"], len(result.original.x), claims.get("open", False))
    alternatives: Alternatives | None
    if "alternatives" in stored:
        alternatives = _load_alternatives(stored["alternatives"], result)
    else:
        alternatives = _from_reserves(plans, scope, result)
    return replace(
        plans,
        reasons=_load_reasons(stored["reasons"], result) if "reasons" in stored else plans.reasons,
        alternatives=alternatives,
        considered=tuple(scope.get("considered", ())),
        held=tuple(scope.get("held", ())),
        broken=load_clauses(claims.get("broken", [])),
    )


def _dump_plans(plans: Plans) -> dict[str, Any]:
    return {
        "positions": plans.positions.tolist(),
        "sturdy": plans.sturdy.tolist(),
        "ranges": [
            {
                "plan": i,
                "feature": j,
                "up_to": plans.up_to[i, j],
                "open": bool(plans.is_open[i, j]),
                "fails": bool(plans.fails_beyond[i, j]),
            }
            for i, j in np.argwhere(~np.isnan(plans.up_to)).tolist()
        ],
        "caution": plans.caution,
        "obstacles": plans.obstacles and [dump_clauses(each) for each in plans.obstacles],
    }


def _load_plans(stored: dict[str, Any], n_features: int, is_open_to_the_end: bool) -> Plans:
    positions, obstacles = np.array(stored["positions"], dtype=np.intp), stored["obstacles"]
    plans = Plans.unchecked(positions, n_features, stored["caution"])
    plans.sturdy[:] = stored["sturdy"]
    for checked in stored["ranges"]:
        where, is_open = (checked["plan"], checked["feature"]), checked["open"]
        plans.up_to[where], plans.is_open[where] = checked["up_to"], is_open and is_open_to_the_end
        plans.fails_beyond[where] = checked.get("fails", not is_open)
    if obstacles is None:
        return plans
    return replace(plans, obstacles=tuple(map(load_clauses, obstacles)))


def _load_reasons(stored: dict[str, Any], result: Result) -> Reasons:
    parts: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    if "is_better" in parts:  # It says whether moving towards the typical value helps.
        original, js, typical = result.original, list(parts["features"]), np.array(parts["typical"])
        is_amount = (
            original.schema.is_number[js] & original.has_direction[js] & (typical != MISSING)
        )
        sides = np.sign(typical - original.x[js]) * is_amount * parts.pop("is_better")
        parts["directions"] = tuple(sides.astype(int).tolist())
    return Reasons(**parts)


def _dump_alternatives(alternatives: Alternatives) -> dict[str, Any]:
    kinds = alternatives.kinds
    return {
        "features": [np.flatnonzero(row).tolist() for row in kinds],
        "values": alternatives.values.tolist(),
        "efforts": alternatives.efforts.tolist(),
        "consequences": np.flatnonzero(kinds[kinds != 0] == CONSEQUENCE).tolist(),
        "open": np.flatnonzero(alternatives.is_open).tolist(),
        "far_ends": [
            [cell, alternatives.far_ends[cell]]
            for cell in np.flatnonzero(~np.isnan(alternatives.far_ends)).tolist()
        ],
        "effort": nan_as_null(alternatives.effort),
        "predictions": dump_cells(alternatives.prediction),
        "probabilities": nan_as_null(alternatives.probability),
        "chance": nan_as_null(alternatives.chance),
        "sturdy": np.flatnonzero(alternatives.sturdy).tolist(),
        "stops": [[j, list(values)] for j, values in alternatives.stops.items()],
    }


def _load_alternatives(stored: dict[str, Any], result: Result) -> Alternatives:
    rows, cells = np.arange(len(stored["features"])), np.arange(len(stored["values"]))
    kinds = np.zeros((len(rows), len(result.original.x)), dtype=np.int8)
    for row, features in zip(kinds, stored["features"], strict=True):
        row[features] = ACTION
    kinds[kinds != 0] = np.where(np.isin(cells, stored["consequences"]), CONSEQUENCE, ACTION)
    far_ends = np.full(len(cells), np.nan)
    for cell, end in stored["far_ends"]:
        far_ends[cell] = end
    return Alternatives(
        kinds,
        np.array(stored["values"], dtype=float),
        efforts=np.array(stored["efforts"], dtype=float),
        is_open=np.isin(cells, stored["open"]),
        far_ends=far_ends,
        effort=np.array(stored["effort"], dtype=float),
        prediction=result.question.target._compact(load_cells(stored["predictions"])),
        probability=np.array(stored["probabilities"], dtype=float),
        chance=np.array(stored["chance"], dtype=float),
        sturdy=np.isin(rows, stored["sturdy"]),
        stops={j: tuple(values) for j, values in stored["stops"]},
    )


def _from_reserves(plans: Plans, scope: dict[str, Any], result: Result) -> Alternatives | None:
    """A file without alternatives may mark some of its counterfactuals as further plans."""
    if not (result.status == "found" and len(plans.positions)):
        return None
    reserves = np.array(scope.get("reserves", ()), dtype=np.intp)
    further = Plans.unchecked(reserves, len(result.original.x), plans.caution)
    further.sturdy[: len(reserves) - scope.get("n_last_resorts", 0)] = plans.sturdy.all()
    further = further.take(np.flatnonzero(~result.is_record[reserves]))
    return plans.followed_by(further).among(result)
