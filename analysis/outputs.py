"""Where a command's table goes: checked before the work starts, written after it."""

import json
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import SpeechnormsError, TableError
from speechnorms.analysis.files import replacing
from speechnorms.analysis.provenance import Provenance, provenance_path

Content = pd.DataFrame | str | bytes | None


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


def write_together(
    files: Mapping[Path, Content], provenance: Provenance, source: Path | None
) -> None:
    """Write a command's files, with its provenance beside the first. None removes a file.

    Only files that an earlier run of the same command wrote are replaced.
    """
    first = next(iter(files))
    record = provenance_path(first)
    try:
        earlier = json.loads(record.read_text(encoding="utf-8")) if record.exists() else {}
    except ValueError:
        earlier = {}
    ours = earlier.get("outputs", ()) if earlier.get("command") == provenance.command else ()
    for path in [*files, *([] if ours else [record])]:
        is_input = source is not None and source.resolve() == path.resolve()
        if path.exists() and (is_input or path.name not in ours):
            what = "the input" if is_input else f"not from an earlier run of {provenance.command}"
            raise SpeechnormsError(f"{path} is {what}. Move it, or choose another output.")
    try:
        # First, since it is what marks the others as ours.
        replace(provenance, outputs=tuple(path.name for path in files)).write_beside(first)
        for path, content in files.items():
            if content is None:
                path.unlink(missing_ok=True)
            elif isinstance(content, pd.DataFrame):
                tables.write_table(content, path)
            else:
                with replacing(path) as scratch:
                    scratch.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise SpeechnormsError(
            f"Cannot write in {first.parent} ({error.strerror}). "
            "Close any of its files that are open, or choose another output."
        ) from None
