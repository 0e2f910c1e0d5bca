"""A folder of finished rows, from which a batch resumes."""

import os
import tempfile
from pathlib import Path
from typing import Any

from moc.batch.fingerprint import differences, second_thoughts
from moc.job import Job
from moc.results import storage
from moc.results.answers import Outcome
from moc.results.storage import envelope

FORMAT, VERSION = "moc.checkpoint", 1


class Checkpoint:
    def __init__(self, folder: str | os.PathLike[str], question: dict[str, Any], job: Job) -> None:
        self._folder, self._job = Path(folder), job
        self._folder.mkdir(parents=True, exist_ok=True)
        manifest = self._folder / "question.json"
        if manifest.exists():
            self._refuse(differences(self._read(manifest), question))
        elif self._parts():
            raise ValueError(
                f"The checkpoint {self._folder} has rows but no question.json, so they cannot be "
                "trusted. Use another folder."
            )
        else:
            self._write(manifest, question)

    def load(self) -> dict[int, Outcome]:
        """The finished rows, by position."""
        outcomes = {
            int(position): storage.load_outcome(stored, self._job.rules.schema)
            for path in self._parts()
            for position, stored in self._read(path)["rows"].items()
        }
        self._refuse(second_thoughts(self._job, outcomes.values()))
        return outcomes

    def save(self, outcomes: dict[int, Outcome]) -> None:
        """Rows that failed are not kept, so that they are tried again."""
        rows = {str(i): storage.dump_outcome(o) for i, o in outcomes.items() if not o.error}
        if rows:
            self._write(self._folder / f"rows-{next(iter(rows)):0>8}.json", {"rows": rows})

    def _refuse(self, changed: list[str]) -> None:
        if changed:
            raise ValueError(
                f"The checkpoint {self._folder} belongs to a different question: it differs in "
                f"{', '.join(changed)}. Use another folder, or delete this one to start afresh."
            )

    def _parts(self) -> list[Path]:
        return sorted(self._folder.glob("rows-*.json"))

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            return envelope.unseal(path.read_bytes(), FORMAT, VERSION)
        except ValueError as error:
            raise ValueError(f"{path}: {error} Delete the file to compute it again.") from error

    def _write(self, path: Path, content: dict[str, Any]) -> None:
        """Whenever the process dies, the file is either whole or absent."""
        with tempfile.NamedTemporaryFile(dir=self._folder, suffix=".tmp", delete=False) as file:
            file.write(envelope.seal(FORMAT, VERSION, content).encode())
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, path)
