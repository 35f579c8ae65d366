"""Results kept between runs, so that a killed run resumes and only new takes cost time."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.features.catalogue import LANGUAGE_GROUPS
from speechnorms.analysis.features.running.job import Job, Result
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.s3 import S3Path
from speechnorms.analysis.files.whole import sha256_if_readable
from speechnorms.analysis.jobs.installation import installation
from speechnorms.analysis.transcripts.transcript import Transcript, Word


def saved_path(table: Path) -> Path:
    """`features.csv` has its saved results in `features.saved.sqlite`."""
    return table.with_suffix(".saved.sqlite")


class SavedResults:
    """Each group's Result, under the hash of the audio and of all else that decides it.

    A transcript is kept under the audio, the model and the language alone, as it is dear to make.
    """

    def __init__(self, path: Path | None) -> None:
        """With no path, results last only as long as this object."""
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._database = sqlite3.connect(path or "", timeout=30)
            # Waiting for the disk after every take would slow a run that can simply be repeated.
            self._database.execute("PRAGMA synchronous = OFF")
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS results (audio TEXT, settings TEXT, feature_group TEXT,"
                " result TEXT, PRIMARY KEY (audio, settings, feature_group))"
            )
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS objects (version TEXT PRIMARY KEY, audio TEXT)"
            )
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS transcripts (audio TEXT, model TEXT, language TEXT,"
                " transcript TEXT, PRIMARY KEY (audio, model, language))"
            )
            self._database.execute("PRAGMA secure_delete = ON")
        except sqlite3.DatabaseError as error:
            raise SpeechnormsError(
                f"{path} cannot be used ({error}). It only saves time: delete it and run again."
            ) from None

    def sha256_of(self, path: Location) -> str:
        """Empty if the file cannot be read, or is in S3 and has not been read as it now is."""
        if isinstance(path, Path):
            return sha256_if_readable(path)
        rows = self._database.execute(
            "SELECT audio FROM objects WHERE version = ?", (_version(path),)
        )
        return next(rows, [""])[0]

    def put_sha256(self, path: Location, audio_sha256: str) -> None:
        """So that the next run knows an object from the listing, without a download."""
        if isinstance(path, S3Path) and audio_sha256:
            with self._database:
                self._database.execute(
                    "INSERT OR REPLACE INTO objects VALUES (?, ?)", (_version(path), audio_sha256)
                )

    def get(self, audio_sha256: str, job: Job) -> dict[str, Result]:
        rows = self._database.execute(
            "SELECT settings, feature_group, result FROM results WHERE audio = ?", (audio_sha256,)
        )
        return {
            group: Result(**json.loads(text))
            for settings, group, text in rows
            if group in job.groups and settings == _settings_digest(job, group)
        }

    def put(self, audio_sha256: str, job: Job, results: dict[str, Result]) -> None:
        rows = [
            (audio_sha256, _settings_digest(job, group), group, json.dumps(asdict(result)))
            for group, result in results.items()
            if audio_sha256 and not result.failed
        ]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", rows)

    def transcript(self, audio_sha256: str, model: str, language: str) -> Transcript | None:
        row = self._database.execute(
            "SELECT transcript FROM transcripts WHERE audio = ? AND model = ? AND language = ?",
            (audio_sha256, model, language),
        ).fetchone()
        if row is None:
            return None
        text, source, words = json.loads(row[0])
        return Transcript(text=text, source=source, words=tuple(Word(*word) for word in words))

    def put_transcript(
        self, audio_sha256: str, model: str, language: str, said: Transcript
    ) -> None:
        row = (audio_sha256, model, language, json.dumps([said.text, said.source, said.words]))
        with self._database:
            self._database.execute("INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?, ?)", row)

    def keep_only(self, audio_sha256s: Iterable[str]) -> None:
        """Forget recordings that have left the corpus, as a withdrawn speaker's do."""
        kept = (json.dumps(list(audio_sha256s)),)
        with self._database:
            for table in ("results", "objects", "transcripts"):
                self._database.execute(
                    f"DELETE FROM {table} WHERE audio NOT IN (SELECT value FROM json_each(?))", kept
                )

    def close(self) -> None:
        self._database.close()


def _version(path: S3Path) -> str:
    return hashlib.sha256(f"{path} {path.is_file() and path.stat()}".encode()).hexdigest()


def _settings_digest(job: Job, group: str) -> str:
    text = job.text if group in LANGUAGE_GROUPS else None
    settings = (job.prompt, job.sex, job.segmenter, job.left_out_s, text, installation())
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]
