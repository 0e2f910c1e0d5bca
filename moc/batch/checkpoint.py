"""A folder of finished rows, from which an interrupted batch resumes.

``question.json`` holds the fingerprint of the question, and each ``rows-*.json`` holds the results
of one chunk.
"""

import os
import uuid
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from moc.batch import checkpoint_v1
from moc.batch.fingerprint import differences, fingerprint, schema_hashes
from moc.batch.recheck import recheck
from moc.common import envelope
from moc.common.arrays import Floats
from moc.data.schema import Schema
from moc.job import Job
from moc.results import storage
from moc.results.result import Result

FORMAT, VERSION = "moc.checkpoint", 2


class Checkpoint:
    """Opens or creates the folder, and refuses one that belongs to a different question."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        jobs: Sequence[Job],
        rows: pd.DataFrame,
        weights: Floats,
    ) -> None:
        self._folder, self._jobs = Path(folder), jobs
        self._folder.mkdir(parents=True, exist_ok=True)
        manifest = self._folder / "question.json"
        if manifest.exists():
            stored, version = self._read(manifest)
            if version == 1:
                self._refuse(checkpoint_v1.differences(stored, jobs, rows, weights))
            else:
                self._refuse(differences(stored, fingerprint(jobs, rows, weights)))
        elif self._parts():
            raise ValueError(
                f"The checkpoint {self._folder} has rows but no question.json, so they cannot be "
                "trusted. Use another folder."
            )
        else:
            self._write(manifest, fingerprint(jobs, rows, weights))

    def load(self) -> dict[int, Result]:
        """The finished rows that the model still confirms, by position."""
        results, schema = dict[int, Result](), self._jobs[0].dataset.schema
        for path in self._parts():
            stored = self._read(path)[0]["rows"]
            part = {int(i): storage.load_result(each, schema) for i, each in stored.items()}
            changed, unsure = recheck(self._jobs, part)
            self._refuse(changed)
            results |= {i: result for i, result in part.items() if i not in unsure}
        return results

    def save(self, results: dict[int, Result]) -> None:
        """Write finished rows. Rows that failed are left out, so that they are tried again."""
        rows = {str(i): storage.dump_result(r) for i, r in results.items() if not r.error}
        if rows:
            path = self._folder / f"rows-{next(iter(rows)):0>8}.json"
            if path.exists():  # Its first row was searched again, but its others still count.
                path = path.with_stem(f"{path.stem}-{uuid.uuid4().hex}")
            self._write(path, {"rows": rows})

    def _refuse(self, changed: list[str]) -> None:
        if changed:
            raise ValueError(
                f"The checkpoint {self._folder} belongs to a different question: it differs in "
                f"{', '.join(changed)}. Use another folder, or delete this one to start afresh."
            )

    def _parts(self) -> list[Path]:
        return sorted(self._folder.glob("rows-*.json"))

    def _read(self, path: Path) -> tuple[dict[str, Any], int]:
        try:
            return envelope.unseal(path.read_bytes(), FORMAT, VERSION)
        except ValueError as error:
            raise ValueError(f"{path}: {error} Delete the file to compute it again.") from error

    def _write(self, path: Path, content: dict[str, Any]) -> None:
        """Write atomically: whenever the process dies, the file is either whole or absent."""
        draft = self._folder / f"{uuid.uuid4().hex}.tmp"  # tempfile would ignore the umask.
        with draft.open("xb") as file:
            file.write(envelope.seal(FORMAT, VERSION, content).encode())
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)


def schema_of(
    folder: str | os.PathLike[str], schema: Schema, plainer: Sequence[Callable[[], Schema]]
) -> Schema:
    """The schema with which the checkpoint was begun, if it is one that has less inferred."""
    if (begun := _question_in(folder)) is None:
        return schema
    stored, version = begun
    if version == 1:  # Nothing was inferred then.
        return plainer[-1]()
    for each in chain([schema], (infer() for infer in plainer)):
        if all(stored["exact"].get(name) == own for name, own in schema_hashes(each).items()):
            return each
    return schema


def was_begun_without(folder: str | os.PathLike[str], option: str) -> bool:
    """Whether the folder has a question, and this optional part is not in its fingerprint."""
    return (begun := _question_in(folder)) is not None and option not in begun[0]["exact"]


def _question_in(folder: str | os.PathLike[str]) -> tuple[dict[str, Any], int] | None:
    try:
        return envelope.unseal(Path(folder, "question.json").read_bytes(), FORMAT, VERSION)
    except (OSError, ValueError):  # Opening the checkpoint will say if something is wrong.
        return None
