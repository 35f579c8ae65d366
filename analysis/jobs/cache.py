"""The result cache, by which a stopped run resumes and only new takes cost time."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.atomic import folder_if_used, sha256_if_readable
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.s3 import S3Path
from speechnorms.analysis.jobs.installation import digest
from speechnorms.analysis.progress import counted

SUFFIX = ".saved.sqlite"  # replaces the table's .csv
EXPORTED = f"manifest{SUFFIX}"  # An exported corpus has here what its study's server measured.

# Writes are not synced, because a result that is lost can be computed again.
# In the file, `question` holds the key, `answer` the value, and `audio` the recording's SHA-256.
# A part of a recording adds a space and its own hash, so that it is stored and erased by itself.
_SCHEMA = """
    PRAGMA synchronous = OFF;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS answers (
        audio TEXT, question TEXT, answer TEXT, PRIMARY KEY (audio, question));
    CREATE TABLE IF NOT EXISTS recordings (
        version TEXT, audio TEXT, speaker TEXT, PRIMARY KEY (version, audio, speaker));
"""
_REGISTER = "INSERT OR IGNORE INTO recordings VALUES (?, ?, ?)"
_IN_LIST = "IN (SELECT value FROM json_each(?))"
_MAX_OPEN = 64  # So many other caches stay open. On macOS, a process may open only 256 files.


@contextmanager
def open_cache(
    table: Path | None,
    speakers: Iterable[str],
    paths: Sequence[Location | None],
    parts: Sequence[str],
) -> Iterator["ResultCache"]:
    """Open the cache beside `table`, or a temporary one if there is no table.

    `speakers`, `paths` and `parts` have an item for each row of the corpus. A row without audio
    has the path None, and a whole file has the part "". A new cache that stays empty is deleted.
    """
    path = table.with_suffix(SUFFIX) if table else None
    with ExitStack() as cleanup:
        if path:
            cleanup.enter_context(folder_if_used(path.parent))
        is_new = path and not path.exists()
        try:
            with closing(sqlite3.connect(path or "", timeout=30)) as database:
                try:
                    database.executescript(_SCHEMA)
                    with closing(ResultCache(database, list(speakers), paths, parts)) as results:
                        yield results
                finally:
                    if path and is_new and not database.total_changes:
                        cleanup.callback(path.unlink, missing_ok=True)
        except sqlite3.DatabaseError as error:
            raise SpeechnormsError(
                f"{path or 'A temporary file'} cannot be used ({error}). Unless the disk is full, "
                "delete it and run again: it only saves time."
            ) from None


def nearby_caches(table: Path | None, manifest: Location) -> list[Path]:
    """Find other runs' caches beside `table`, beside `manifest`, and in the current folder."""
    places = (table.parent if table else None, manifest.parent, Path())
    folders = dict.fromkeys(each.resolve() for each in places if isinstance(each, Path))
    own = table.with_suffix(SUFFIX).resolve() if table else None
    return [file for each in folders for file in sorted(each.glob(f"*{SUFFIX}")) if file != own]


def forget_speakers(file: Path, speakers: Iterable[str]) -> None:
    """Erase these speakers from a cache, free pages included. A damaged cache is deleted."""
    if not file.exists():
        return
    try:
        with closing(sqlite3.connect(file, timeout=30, isolation_level=None)) as database:
            theirs = f"FROM recordings WHERE speaker {_IN_LIST}"
            names = (json.dumps(list(speakers)),)
            database.execute(f"DELETE FROM answers WHERE audio IN (SELECT audio {theirs})", names)
            database.execute(f"DELETE {theirs}", names)
            database.execute("VACUUM")
    except sqlite3.DatabaseError:
        file.unlink()


def pack(file: Path) -> dict[str, bytes]:
    """Read all of a cache's entries, compressed into one value for each recording's hash."""
    if not file.exists():
        return {}
    with closing(sqlite3.connect(file)) as database:
        found = "SELECT audio, json_group_object(question, answer) FROM answers GROUP BY audio"
        return {audio: zlib.compress(text.encode()) for audio, text in database.execute(found)}


def unpack(recordings: Iterable[tuple[str, str, bytes]], file: Path) -> None:
    """Write a new cache, from each recording's hash, speaker, and value that `pack` gave."""
    try:
        with closing(sqlite3.connect(file)) as database, database:
            # A journal would be one more file for a killed process to leave behind.
            database.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA}")
            for audio, speaker, packed in recordings:
                database.execute(_REGISTER, ("", audio, speaker))
                database.execute(
                    "INSERT OR IGNORE INTO answers SELECT ?, key, value FROM json_each(?)",
                    (audio, zlib.decompress(packed).decode()),
                )
    except sqlite3.OperationalError as error:
        raise OSError(f"{file} could not be written: {error}") from None


class ResultCache:
    """Results for the rows of a corpus, stored under the hash of the row's audio and a key.

    A key names everything but the audio that decides its value. A value is anything in JSON.
    """

    def __init__(
        self,
        database: sqlite3.Connection,
        speakers: list[str],
        paths: Sequence[Location | None],
        parts: Sequence[str],
    ) -> None:
        self._database, self._speakers, self._paths = database, speakers, paths
        self._parts = [part and f" {digest(part)}" for part in parts]
        self._hashes: dict[int, str] = {}
        self._hash_file = cache(sha256_if_readable)  # Several rows may name one long file.
        self._others: dict[Path, sqlite3.Connection] = {}
        self._damaged: set[Path] = set()

    def close(self) -> None:
        for other in self._others.values():
            other.close()

    def get(self, row: int, keys: Iterable[str], others: Iterable[Path] = ()) -> dict[str, Any]:
        """Return the values of those `keys` that are cached for this row, here or in `others`.

        A value from another run's cache is copied here, since that cache may be deleted. One from
        an export's is not, since it stays with its corpus.
        """
        wanted = list(keys)
        found = _select(self._database, self._audio(row), wanted)
        for file in others:
            if lacking := [key for key in wanted if key not in found]:
                sha256, values = self._look_up(file, row, lacking)
                if values:
                    found |= values
                    self._hashes[row] = sha256  # That of an object in S3 may have been unknown.
                    if file.name != EXPORTED:
                        self.put(row, sha256, values)
        return found

    def put(self, row: int, sha256: str, values: Mapping[str, Any]) -> None:
        """Store `values` by key. `sha256` is the hash of the audio that was read, if any was."""
        if sha256:
            self._hashes[row] = sha256
        if audio := self._audio(row):
            cells = [(audio, key, json.dumps(value)) for key, value in values.items()]
            with self._database:
                self._register([row])
                self._database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", cells)

    def prune(self) -> list[str]:
        """Erase the results of takes that have left the corpus. Return each row's hash.

        A speaker with an unreadable local file loses nothing, since its drive may be unplugged.
        """
        rows = range(len(self._paths))
        hashes = [self._sha256(row) for row in counted(rows, "Reading", unit="take")]
        # An object in S3 also has no hash if no run needed it, but then it has a version.
        spared = [self._speakers[row] for row in rows if not (hashes[row] or self._version(row))]
        audio = list(map(self._audio, rows))
        with self._database:
            self._register(row for row in rows if hashes[row])
            self._database.execute(
                f"DELETE FROM recordings WHERE speaker NOT {_IN_LIST}"
                f" OR (audio NOT {_IN_LIST} AND speaker NOT {_IN_LIST})",
                (json.dumps(self._speakers), json.dumps(audio), json.dumps(spared)),
            )
            self._database.execute(
                "DELETE FROM answers WHERE audio NOT IN (SELECT audio FROM recordings)"
            )
        return hashes

    def _look_up(self, file: Path, row: int, keys: list[str]) -> tuple[str, dict[str, Any]]:
        """Give the hash of the row's file, and the values that another cache has for the row."""
        if file not in self._damaged:
            try:
                if file not in self._others:
                    if len(self._others) >= _MAX_OPEN:
                        self._others.popitem()[1].close()
                    address = f"{file.absolute().as_uri()}?mode=ro"
                    self._others[file] = sqlite3.connect(address, uri=True)
                other = self._others[file]
                sha256 = self._sha256(row) or self._sha256_by_version(other, row)
                return sha256, _select(other, sha256 + self._parts[row], keys)
            except sqlite3.DatabaseError:  # Only the run that owns a cache reports its damage.
                self._damaged.add(file)
        return "", {}

    def _audio(self, row: int) -> str:
        """Identify the row's part of its file. This is empty where the file's hash is."""
        return self._sha256(row) and self._sha256(row) + self._parts[row]

    def _sha256(self, row: int) -> str:
        """The hash is empty for an unreadable file, and for an S3 object that no run has read."""
        if row not in self._hashes:
            path = self._paths[row]
            if path is None:  # The results of a transcript alone are erased with their speaker.
                self._hashes[row] = digest(self._speakers[row])
            elif isinstance(path, Path):
                self._hashes[row] = self._hash_file(path)
            else:
                self._hashes[row] = self._sha256_by_version(self._database, row)
        return self._hashes[row]

    def _register(self, rows: Iterable[int]) -> None:
        cells = ((self._version(row), self._audio(row), self._speakers[row]) for row in rows)
        self._database.executemany(_REGISTER, cells)

    def _version(self, row: int) -> str:
        """Identify an S3 object by its address, size and ETag, which needs no download."""
        path = self._paths[row]
        is_listed = isinstance(path, S3Path) and path.exists()
        return digest((str(path), path.stat())) if path and is_listed else ""

    def _sha256_by_version(self, database: sqlite3.Connection, row: int) -> str:
        if not (version := self._version(row)):
            return ""
        found = database.execute("SELECT audio FROM recordings WHERE version = ?", (version,))
        return (found.fetchone() or [""])[0].partition(" ")[0]


def _select(database: sqlite3.Connection, audio: str, keys: Iterable[str]) -> dict[str, Any]:
    found = database.execute(
        f"SELECT question, answer FROM answers WHERE audio = ? AND question {_IN_LIST}",
        (audio, json.dumps(list(keys))),
    )
    return {key: json.loads(value) for key, value in found}
