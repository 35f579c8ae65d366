"""The corpus's folder: an export replaces its own earlier files there, and nobody else's."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.provenance import Provenance, provenance_path
from speechnorms.analysis.files.whole import replacing_together, sha256_of
from speechnorms.analysis.progress import counted, working
from speechnorms.analysis.tables import write_table
from speechnorms.collector.export import bids

MANIFEST, DICTIONARY, DATASHEET = "manifest.csv", "dictionary.csv", "DATASHEET.md"
CHECKSUMS = "SHA256SUMS"
_DOCUMENTS = {
    "tasks": {MANIFEST, DICTIONARY, DATASHEET},
    "bids": {MANIFEST, DICTIONARY, DATASHEET, *bids.TOP_FILES},
}
# A take's audio or sidecar in either layout. The group is its speaker.
_OF_A_TAKE = re.compile(
    r"(?:audio/[\w-]+/|sub-\w+/ses-\d+/beh/sub-)([^\W_]+)_[\w-]+\.(?:flac|json)"
)


def earlier_files(corpus: Path, speakers: set[str], layout: str) -> dict[str, str]:
    """An earlier export's files, with their checksums. Refuses if anyone's work would be lost."""
    if corpus.is_file():
        raise SpeechnormsError(f"{corpus} is a file. Name a folder for the corpus.")
    listed, present = _listed(corpus / CHECKSUMS), {}
    for name in counted(sorted({*listed, *_DOCUMENTS[layout]}), "Checking the corpus", unit="file"):
        with suppress(FileNotFoundError):
            present[name] = sha256_of(corpus / name)
            if present[name] != listed.get(name):
                raise _not_ours(corpus / name)
    if {_speaker_of(name) for name in present} - {None, *speakers}:
        raise SpeechnormsError(
            f"{corpus} holds takes that this study does not have, and they would be deleted. "
            "Name another folder."
        )
    return present


def files_of(corpus: Path, pseudonyms: Collection[str]) -> set[str]:
    """These speakers' audio in either layout, even from an export that was killed."""
    if not pseudonyms:
        return set()
    found = [*corpus.glob("audio/*/*.flac"), *corpus.glob("sub-*/ses-*/beh/*_audio.*")]
    theirs = re.compile("|".join(f"{re.escape(pseudonym)}_" for pseudonym in pseudonyms))
    return {path.relative_to(corpus).as_posix() for path in found if theirs.search(path.name)}


@contextmanager
def adding(corpus: Path, names: Iterable[str]) -> Iterator[None]:
    """If the block breaks off, new files go again: part of the audio would pass for a corpus."""
    new = [name for name in names if not (corpus / name).exists()]
    try:
        yield
    except BaseException:
        # Ctrl-C in the last moment takes effect only once the export is whole.
        unlisted = set(new) - _listed(corpus / CHECKSUMS).keys()
        for name in counted(unlisted, "Taking back", unit="file"):
            (corpus / name).unlink(missing_ok=True)
        _remove_emptied_folders(corpus, unlisted)
        raise


def publish(
    corpus: Path,
    *,
    tables: Mapping[str, pd.DataFrame],
    texts: Mapping[str, str],
    provenance: Provenance,
    audio: Mapping[str, str],
    earlier: Mapping[str, str],
    unwanted: set[str],
) -> None:
    """Move in all that describes the `audio`, given by its checksums, and remove what is stale.

    It happens together, or the next export would see an edit.
    """
    checksums = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}
    changed = {name: text for name, text in texts.items() if checksums[name] != earlier.get(name)}
    changed[provenance_path(Path(MANIFEST)).name] = provenance.as_json()
    stale = {*earlier, *unwanted} - {*tables, *texts, *audio}
    names = [*changed, *tables, CHECKSUMS]
    paths, removed = [corpus / name for name in names], [corpus / name for name in stale]
    try:
        with working("Writing the manifest"), replacing_together(paths, removed) as scratches:
            scratch = dict(zip(names, scratches, strict=True))
            for name, text in changed.items():
                scratch[name].write_bytes(text.encode())
            for name, table in tables.items():
                write_table(table, scratch[name])
                checksums[name] = sha256_of(scratch[name])
            lines = [f"{digest}  {name}\n" for name, digest in {**checksums, **audio}.items()]
            scratch[CHECKSUMS].write_bytes("".join(lines).encode())
    finally:
        _remove_emptied_folders(corpus, stale)


def _listed(path: Path) -> dict[str, str]:
    """Other programs write files of this name too, and what they list is not ours to delete."""
    if not path.exists():
        return {}
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    listed = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    if {name for name in listed if _speaker_of(name) is None} not in _DOCUMENTS.values():
        raise _not_ours(path)
    return listed


def _speaker_of(name: str) -> str | None:
    found = _OF_A_TAKE.fullmatch(name)
    return found[1] if found else None


def _not_ours(path: Path) -> SpeechnormsError:
    return SpeechnormsError(
        f"{path} was edited, or is not from an export, and would be overwritten. "
        "Move it away, or name another folder."
    )


def _remove_emptied_folders(corpus: Path, names: Iterable[str]) -> None:
    """Since one may be named after a speaker."""
    folders = {Path(name.rpartition("/")[0]) for name in names}
    above = {each for folder in folders for each in (folder, *folder.parents)} - {Path()}
    for folder in sorted(above, reverse=True):
        with suppress(OSError):
            (corpus / folder).rmdir()
