"""The corpus's folder: an export replaces its own earlier files there, and nobody else's.

A file is the export's own if `SHA256SUMS` lists it, or a hidden scratch copy of `SHA256SUMS` does.
Each export keeps such a copy as its journal, so the next one knows all that a killed one wrote.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from speechnorms.analysis.dataset.reading import EXPORT_CHECKSUMS, EXPORT_DICTIONARY
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.atomic import (
    replacing_together,
    scratch_for,
    scratch_name,
    sha256_of,
    target_of,
    write_with_folders,
)
from speechnorms.analysis.files.provenance import Provenance, provenance_path
from speechnorms.analysis.jobs.cache import EXPORTED
from speechnorms.analysis.progress import counted, working
from speechnorms.analysis.tables import write_table
from speechnorms.collector.export import bids
from speechnorms.collector.store.parallel import map_in_threads

MANIFEST, DATASHEET = "manifest.csv", "DATASHEET.md"
DICTIONARY, CHECKSUMS = EXPORT_DICTIONARY, EXPORT_CHECKSUMS  # The analysis looks for these names.
_PROVENANCE = provenance_path(Path(MANIFEST)).name
_LOCK = ".export.lock"
_ANY = "*"  # In a journal, this stands for the checksum of a file that is still to be written.
_DOCUMENTS = {
    "tasks": {MANIFEST, DICTIONARY, DATASHEET},
    "bids": {MANIFEST, DICTIONARY, DATASHEET, *bids.TOP_FILES},
}
# This matches a take's audio or sidecar, or a sessions file, and captures its speaker.
_OF_A_SPEAKER = re.compile(
    r"(?:audio/[\w-]+/|sub-\w+/(?:ses-\d+/beh/)?sub-)"
    r"([^\W_]+)_(?:[\w-]+\.(?:flac|json)|sessions\.tsv)"
)


def earlier_files(corpus: Path, speakers: set[str], layout: str) -> dict[str, str]:
    """List an earlier export's files with their checksums, or raise if others' work is at risk."""
    if corpus.is_file():
        raise SpeechnormsError(f"{corpus} is a file. Name a folder for the corpus.")
    known = _known_checksums(corpus)

    def checksum(name: str) -> str | None:
        try:
            found = sha256_of(corpus / name)
        except FileNotFoundError:
            return None
        if known[name].isdisjoint({found, _ANY}):
            raise _not_ours(corpus / name)
        return found

    names = sorted({*known, *_DOCUMENTS[layout]})
    checksums = map_in_threads(checksum, names, "Checking the corpus", unit="file")
    present = {name: found for name, found in zip(names, checksums, strict=True) if found}
    if {_speaker_of(name) for name in present} - {None, *speakers}:
        raise SpeechnormsError(
            f"{corpus} holds takes that this study does not have, and they would be deleted. "
            "Name another folder."
        )
    return present


def files_of(corpus: Path, pseudonyms: Collection[str]) -> set[str]:
    """These speakers' files in either layout, even from an export that was killed."""
    if not pseudonyms:
        return set()
    patterns = ("audio/*/*.flac", "sub-*/ses-*/beh/*_audio.*", "sub-*/*_sessions.tsv")
    found = [path for pattern in patterns for path in corpus.glob(pattern)]
    theirs = re.compile("|".join(f"{re.escape(pseudonym)}_" for pseudonym in pseudonyms))
    return {path.relative_to(corpus).as_posix() for path in found if theirs.search(path.name)}


@contextmanager
def adding(corpus: Path, names: Iterable[str]) -> Iterator[None]:
    """Hold the folder while the block writes the files called `names`, and publishes them.

    If the block fails, the new files are deleted, since part of the audio would look like a whole
    corpus. If it succeeds, whatever a killed export left behind is deleted.
    """
    planned = dict.fromkeys(names, _ANY)
    with _locked(corpus):
        new = [name for name in planned if not os.access(f"{corpus}/{name}", os.F_OK)]
        journal = scratch_for(corpus / CHECKSUMS)
        try:
            _write_checksums(journal, _listed(corpus / CHECKSUMS) | planned)
            yield
        except BaseException:
            # After a Ctrl-C at the last moment the export is complete, so listed files stay.
            unlisted = set(new) - _listed(corpus / CHECKSUMS).keys()
            for name in counted(unlisted, "Taking back", unit="file"):
                (corpus / name).unlink(missing_ok=True)
            _remove_emptied_folders(corpus, unlisted)
            journal.unlink(missing_ok=True)
            raise
        _remove_leftovers(corpus)


def add(corpus: Path, name: str, content: bytes) -> None:
    """Write a file that `adding` was told of, or replace an earlier one whole.

    A kill may cut a new file short. The journal names it, so the next export writes it again.
    """
    path = f"{corpus}/{name}"
    # An earlier file may be a hard link to the study's own take, so it is never written into.
    written = scratch_name(path) if os.path.lexists(path) else path
    try:
        write_with_folders(written, content)
        if written != path:
            os.replace(written, path)
    except BaseException:
        Path(written).unlink(missing_ok=True)
        raise


def publish(
    corpus: Path,
    *,
    tables: Mapping[str, pd.DataFrame],
    texts: Mapping[str, str],
    provenance: Provenance,
    write_cache: Callable[[Path], None] | None,
    audio: Mapping[str, str],
    earlier: Mapping[str, str],
    unwanted: set[str],
) -> None:
    """Move in all that describes the `audio`, given by its checksums, and remove what is stale.

    All files change together, or the next export would take the mismatch for an edit.
    """
    checksums = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}
    changed = {name: text for name, text in texts.items() if checksums[name] != earlier.get(name)}
    changed[_PROVENANCE] = provenance.as_json()
    stale = {*earlier, *unwanted} - {*tables, *texts, *audio}
    names = [*changed, *tables, CHECKSUMS]
    if write_cache:  # The cache has no checksum, since it may be deleted.
        names.insert(0, EXPORTED)
    else:
        stale.add(EXPORTED)
    paths, removed = [corpus / name for name in names], [corpus / name for name in stale]
    try:
        with working("Writing the manifest"), replacing_together(paths, removed) as scratches:
            scratch = dict(zip(names, scratches, strict=True))
            for name, text in changed.items():
                scratch[name].write_bytes(text.encode())
            for name, table in tables.items():
                write_table(table, scratch[name])
                checksums[name] = sha256_of(scratch[name])
            if write_cache:
                write_cache(scratch[EXPORTED])
            _write_checksums(scratch[CHECKSUMS], {**checksums, **audio})
    finally:
        _remove_emptied_folders(corpus, stale)


@contextmanager
def _locked(corpus: Path) -> Iterator[None]:
    """Lock the folder, so that one export never deletes another's scratch files as leftovers."""
    try:
        lock = FileLock(corpus / _LOCK, timeout=0).acquire()
    except Timeout:
        raise SpeechnormsError(
            f"An export to {corpus} is running already. Wait until it ends."
        ) from None
    try:
        with lock:
            yield
    finally:
        with suppress(OSError):
            (corpus / _LOCK).unlink()


def _journals(corpus: Path) -> list[Path]:
    return [path for path in corpus.glob(".*") if target_of(path) == corpus / CHECKSUMS]


def _known_checksums(corpus: Path) -> defaultdict[str, set[str]]:
    """Gather, for each file that an export wrote, the checksums that it may have."""
    known = defaultdict(set)
    for listed in (_listed(corpus / CHECKSUMS), *map(_read_checksums, _journals(corpus))):
        for name in filter(_is_exported, listed):
            known[name].add(listed[name])
    return known


def _remove_leftovers(corpus: Path) -> None:
    """Delete scratch files, whose names may hold a pseudonym, and only then the journals."""
    journals = _journals(corpus)
    names = {name for path in journals for name in _read_checksums(path) if _is_exported(name)}
    for place in ("", "audio/*/", "sub-*/", "sub-*/ses-*/beh/"):
        for path in list(corpus.glob(f"{place}.*")):
            name = target.relative_to(corpus).as_posix() if (target := target_of(path)) else ""
            if name in (_PROVENANCE, EXPORTED) or _is_exported(name):
                path.unlink()
                names.add(name)
    _remove_emptied_folders(corpus, names)
    for path in journals:
        path.unlink()


def _write_checksums(path: Path, checksums: Mapping[str, str]) -> None:
    path.write_bytes("".join(f"{digest}  {name}\n" for name, digest in checksums.items()).encode())


def _read_checksums(path: Path) -> dict[str, str]:
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    return {name: digest for digest, _, name in (line.partition("  ") for line in lines)}


def _listed(path: Path) -> dict[str, str]:
    """Read an export's checksums. Refuse another program's, whose files we must not delete."""
    if not path.exists():
        return {}
    listed = _read_checksums(path)
    found = {name for name in listed if _speaker_of(name) is None}
    if not any(found in (names, names - {bids.SESSIONS}) for names in _DOCUMENTS.values()):
        raise _not_ours(path)
    return listed


def _is_exported(name: str) -> bool:
    return _speaker_of(name) is not None or any(name in names for names in _DOCUMENTS.values())


def _speaker_of(name: str) -> str | None:
    found = _OF_A_SPEAKER.fullmatch(name)
    return found[1] if found else None


def _not_ours(path: Path) -> SpeechnormsError:
    return SpeechnormsError(
        f"{path} was edited, or is not from an export, and would be overwritten. "
        "Move it away, or name another folder."
    )


def _remove_emptied_folders(corpus: Path, names: Iterable[str]) -> None:
    """Delete the folders that these files left empty, whose names may hold a pseudonym."""
    folders = map(Path, {name.rpartition("/")[0] for name in names})
    above = {each for folder in folders for each in (folder, *folder.parents)} - {Path()}
    for folder in sorted(above, reverse=True):
        with suppress(OSError):
            (corpus / folder).rmdir()
