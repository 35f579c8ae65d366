"""Results kept between runs, so that a killed run resumes and only new takes cost time."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from importlib import metadata
from pathlib import Path

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.features.job import Job, Result

LIBRARIES = ("av", "numpy", "praat-parselmouth", "scipy", "soxr")


def saved_path(table: Path) -> Path:
    """`features.csv` has its saved results in `features.saved.sqlite`."""
    return table.with_suffix(".saved.sqlite")


class SavedResults:
    """Each group's Result, under the hash of the audio and of all else that decides it."""

    def __init__(self, path: Path | None) -> None:
        """With no path, results last only as long as this object."""
        try:
            self._database = sqlite3.connect(path or "", timeout=30)
            # Waiting for the disk after every take would slow a run that can simply be repeated.
            self._database.execute("PRAGMA synchronous = OFF")
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS results (audio TEXT, settings TEXT, feature_group TEXT,"
                " result TEXT, PRIMARY KEY (audio, settings, feature_group))"
            )
        except sqlite3.DatabaseError as error:
            raise SpeechnormsError(
                f"{path} cannot be used ({error}). It only saves time: delete it and run again."
            ) from None

    def get(self, audio_sha256: str, job: Job) -> dict[str, Result]:
        rows = self._database.execute(
            "SELECT feature_group, result FROM results WHERE audio = ? AND settings = ?",
            (audio_sha256, _settings_digest(job)),
        )
        return {group: Result(**json.loads(text)) for group, text in rows if group in job.groups}

    def put(self, audio_sha256: str, job: Job, results: dict[str, Result]) -> None:
        rows = [
            (audio_sha256, _settings_digest(job), group, json.dumps(asdict(result)))
            for group, result in results.items()
            if not result.failed
        ]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", rows)

    def keep_only(self, audio_sha256s: Iterable[str]) -> None:
        """Forget recordings that have left the corpus, as a withdrawn speaker's do."""
        known = {audio for (audio,) in self._database.execute("SELECT audio FROM results")}
        gone = [(audio,) for audio in known.difference(audio_sha256s)]
        self._database.execute("PRAGMA secure_delete = ON")
        with self._database:
            self._database.executemany("DELETE FROM results WHERE audio = ?", gone)

    def close(self) -> None:
        self._database.close()


def _settings_digest(job: Job) -> str:
    settings = (job.prompt, job.sex, job.segmenter, _code_digest())
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]


@cache
def _code_digest() -> str:
    """Of the source itself, since an edited checkout keeps its version number."""
    features = Path(__file__).parent
    digest = hashlib.sha256(repr([metadata.version(name) for name in LIBRARIES]).encode())
    analysis = features.parent
    for path in sorted(
        [*features.rglob("*.py"), *analysis.glob("*.py"), *analysis.glob("checks/*.py")]
    ):
        digest.update(path.read_bytes())
    return digest.hexdigest()
