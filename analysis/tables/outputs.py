"""Checking a command's outputs before the work starts, and writing them together after it."""

import json
import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from speechnorms.analysis import tables
from speechnorms.analysis.errors import SpeechnormsError, TableError
from speechnorms.analysis.files.atomic import absent_folders, replacing_together
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.provenance import Provenance, provenance_path
from speechnorms.analysis.tables.writing import Parts

Content = Parts | str | bytes | None


def check_outputs(
    out: Path, command: str, source: Location | None = None, beside: Iterable[Path] = ()
) -> None:
    """Refuse, before the work, what `write_together` would refuse after it."""
    _check_csv(out, example=command)
    check_files([out, *beside], command, source)


def check_files(paths: list[Path], command: str, source: Location | None = None) -> None:
    """Refuse, before the work, outputs of any kind that could not be written after it."""
    check_writable(paths[0])
    _check_replaceable(paths, command, source)


def check_table_destination(out: Path, *, what: str, columns: Collection[str]) -> None:
    """Check the output of a table without provenance. An earlier one has exactly `columns`."""
    _check_csv(out, example=what)
    check_writable(out)
    if not out.exists() or not out.stat().st_size:
        return
    try:
        found = list(tables.read_table(out))
    except TableError:
        found = []
    if not {*columns} <= {*found}:
        raise SpeechnormsError(
            f"{out} exists and is not a table of {what}. Choose another output, or remove it."
        )
    if len(found) > len(columns):
        raise SpeechnormsError(f"{out} has columns that you added. Choose another output.")


def _check_csv(out: Path, example: str) -> None:
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise SpeechnormsError(f"{out} is not a CSV file. Name one, such as {example}.csv.")


def check_writable(out: Path) -> None:
    try:
        outermost_new = [out, *absent_folders(out.parent)][-1]
        tempfile.TemporaryFile(dir=outermost_new.parent).close()
    except OSError as error:
        raise SpeechnormsError(
            f"Cannot write in {out.parent} ({error.strerror}). Choose another folder."
        ) from None


def write_together(
    files: Mapping[Path, Content], provenance: Provenance, source: Location | None
) -> None:
    """Write a command's files, with its provenance beside the first. None removes a file.

    All of them change, or none does. Only files that an earlier run of the same command wrote
    are replaced or removed.
    """
    first = next(iter(files))
    written = {path: content for path, content in files.items() if content is not None}
    ours = _check_replaceable(list(written), provenance.command, source)
    removed = [p for p in files if p not in written and p.name in ours and not _is_same(p, source)]
    record = replace(provenance, outputs=tuple(path.name for path in written))
    # The provenance is written first, since it marks the other files as this command's.
    written = {provenance_path(first): record.as_json(), **written}
    try:
        with replacing_together(list(written), removed) as scratches:
            for scratch, content in zip(scratches, written.values(), strict=True):
                if isinstance(content, str | bytes):
                    scratch.write_bytes(content.encode() if isinstance(content, str) else content)
                else:
                    tables.write_table(content, scratch)
    except OSError as error:
        raise SpeechnormsError(
            f"Cannot write in {first.parent} ({error.strerror}). "
            "Close any of its files that are open, or choose another output."
        ) from None


def _check_replaceable(paths: list[Path], command: str, source: Location | None) -> list[str]:
    """Refuse to replace a user's file. Return the names that the command wrote here before."""
    record = provenance_path(paths[0])
    try:
        earlier = json.loads(record.read_text(encoding="utf-8"))
        ours = earlier["outputs"] if earlier["command"] == command else []
    except (OSError, ValueError, KeyError, TypeError):
        ours = []
    for path in [*paths, *([] if ours else [record])]:
        is_input = _is_same(path, source)
        is_free = not path.exists() or (path.is_file() and not path.stat().st_size)
        if not is_free and (is_input or path.name not in ours):
            what = "the input" if is_input else f"not from an earlier run of {command}"
            raise SpeechnormsError(f"{path} is {what}. Move it, or choose another output.")
    return ours


def _is_same(path: Path, source: Location | None) -> bool:
    return source is not None and source.resolve() == path.resolve()
