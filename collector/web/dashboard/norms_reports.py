"""The norms reports near a study, and whether each was made from its speakers.

Pseudonyms are random, so a table that holds one of a study's was made from that study's corpus.
"""

import glob
import json
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from speechnorms.analysis.errors import TableError
from speechnorms.analysis.files.atomic import sha256_of
from speechnorms.analysis.files.provenance import provenance_path

Origin = Literal["ours", "others", "unknown"]


@dataclass(frozen=True, kw_only=True)
class NormsReport:
    path: Path
    made_at: datetime
    origin: Origin


def reports_near(study_folder: Path, pseudonyms: Set[str]) -> list[NormsReport]:
    """List the reports from the newest on, as far as the first that is the study's own."""
    home = study_folder.resolve()
    made_at = {
        path: datetime.fromtimestamp(path.stat().st_mtime, UTC)
        for path in (*_in_or_under(home, "report.html"), *home.parent.glob("norms/report.html"))
        if _record_of(path).exists()
    }
    found = []
    for path in sorted(made_at, key=made_at.__getitem__, reverse=True):
        origin = _origin(path, home, pseudonyms)
        found.append(NormsReport(path=path, made_at=made_at[path], origin=origin))
        if origin == "ours":
            break
    return found


def _origin(report: Path, home: Path, pseudonyms: Set[str]) -> Origin:
    """The norms name nobody, but their feature table does, if it is still there."""
    speakers = next(map(_speakers, _input_tables(report, home)), None)
    if not speakers:
        return "unknown"
    return "ours" if speakers & pseudonyms else "others"


def _input_tables(report: Path, home: Path) -> Iterator[Path]:
    """The norms record their table's name and hash, but not its folder."""
    try:
        inputs = dict(json.loads(_record_of(report).read_bytes())["inputs"])
    except (ValueError, KeyError, TypeError):
        return
    for name, digest in inputs.items():
        for path in (*_in_or_under(home, name), *_in_or_under(home.parent, name)):
            with suppress(OSError):  # A neighbouring folder may be another user's.
                if sha256_of(path) == digest:
                    yield path


def _speakers(table: Path) -> set[str]:
    from speechnorms.analysis.tables import read_table  # This loads pandas, which no speaker needs.

    try:
        return set(read_table(table).get("speaker", ()))
    except TableError:
        return set()


def _record_of(report: Path) -> Path:
    return provenance_path(report.with_name("norms.csv"))


def _in_or_under(folder: Path, name: str) -> list[Path]:
    """The files of that name in the folder, or in a folder directly inside it."""
    patterns = (glob.escape(name), f"*/{glob.escape(name)}")
    return [path for pattern in patterns for path in folder.glob(pattern) if path.is_file()]
