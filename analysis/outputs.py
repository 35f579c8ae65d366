"""Where a command's table goes: checked before the work starts, written after it."""

import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import SpeechnormsError, TableError
from speechnorms.analysis.provenance import Provenance


def check_table_destination(out: Path, *, what: str, columns: Collection[str]) -> None:
    """Refuse a place that cannot be written, or holds anything but an earlier table of `what`.

    Such a table is known by having `columns`.
    """
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise SpeechnormsError(f"{out} is not a CSV file. Name one, such as {what}.csv.")
    try:
        ours = not out.exists() or not out.stat().st_size or {*columns} <= {*tables.read_table(out)}
    except TableError:
        ours = False
    if not ours:
        raise SpeechnormsError(
            f"{out} exists and is not a table of {what}. Choose another output, or remove it."
        )
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise SpeechnormsError(
            f"Cannot write in {out.parent} ({error.strerror}). Choose another folder."
        ) from None


def write_with_provenance(
    table: pd.DataFrame,
    out: Path,
    provenance: Provenance,
    beside: Mapping[str, pd.DataFrame] | None = None,
) -> None:
    """`beside={"dictionary": frame}` adds `features.dictionary.csv` to `features.csv`."""
    try:
        tables.write_table(table, out)
        for name, frame in (beside or {}).items():
            tables.write_table(frame, out.with_suffix(f".{name}.csv"))
        provenance.write_beside(out)
    except OSError as error:
        raise SpeechnormsError(
            f"Cannot write {out} ({error.strerror}). Close it if it is open, or choose another."
        ) from None
