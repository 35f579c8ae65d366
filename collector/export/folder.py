"""The corpus's folder: an export replaces its own earlier files there, and nobody else's."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files import replacing, sha256_of

MANIFEST = "manifest.csv"
CHECKSUMS = "SHA256SUMS"


def earlier_files(corpus: Path, speakers: set[str], documents: Iterable[str]) -> set[str]:
    """The files of an earlier export. Refuses where they, or `documents`, hold anyone's work."""
    if corpus.is_file():
        raise SpeechnormsError(f"{corpus} is a file. Name a folder for the corpus.")
    sums = corpus / CHECKSUMS
    lines = sums.read_text(encoding="utf-8").splitlines() if sums.exists() else []
    listed = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    present = {path.relative_to(corpus).as_posix() for path in corpus.rglob("*")} if lines else ()
    ours = listed.keys() & present
    for name in sorted({*ours, *documents}):
        path = corpus / name
        if path.suffix != ".flac" and path.exists() and sha256_of(path) != listed.get(name):
            raise SpeechnormsError(
                f"{path} was edited, or is not from an export, and would be overwritten. "
                "Move it away, or name another folder."
            )
    audio = [name for name in ours if name.endswith(".flac")]
    if not all(any(word in speakers for word in re.split("[/_-]", name)) for name in audio):
        raise SpeechnormsError(
            f"{corpus} holds takes that this study does not have, and they would be deleted. "
            "Name another folder."
        )
    return ours


def files_of(corpus: Path, pseudonyms: Collection[str]) -> set[str]:
    """These speakers' audio in either layout, even from an export that broke off."""
    found = [*corpus.glob("audio/*/*.flac"), *corpus.glob("sub-*/ses-*/beh/*_audio.*")]
    return {
        path.relative_to(corpus).as_posix()
        for path in found
        if any(f"{pseudonym}_" in path.name for pseudonym in pseudonyms)
    }


def remove(corpus: Path, names: Iterable[str]) -> None:
    """With the folders that this empties, since one may be named after a speaker."""
    for name in names:
        (corpus / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            if not any((corpus / parent).iterdir()):
                (corpus / parent).rmdir()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_checksums(corpus: Path, checksums: Mapping[str, str]) -> None:
    lines = [f"{digest}  {name}\n" for name, digest in checksums.items()]
    write_text(corpus / CHECKSUMS, "".join(lines))
