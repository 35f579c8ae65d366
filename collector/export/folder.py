"""The corpus's folder: an export replaces its own earlier files there, and nobody else's."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.whole import replacing, sha256_of
from speechnorms.analysis.tables import write_table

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


@contextmanager
def adding(corpus: Path, names: Iterable[str]) -> Iterator[None]:
    """If the block breaks off, new files go again: part of the audio would pass for a corpus."""
    new = [name for name in names if not (corpus / name).exists()]
    try:
        yield
    except BaseException:
        remove(corpus, [name for name in new if (corpus / name).exists()])
        raise


def publish(
    corpus: Path,
    documents: Mapping[str, str | pd.DataFrame],
    audio_checksums: Mapping[str, str],
    stale: set[str],
) -> None:
    """Documents and checksums are moved in together, or the next export would see an edit."""
    with ExitStack() as together:
        sums = together.enter_context(replacing(corpus / CHECKSUMS))
        checksums = {}
        for name, content in documents.items():
            scratch = together.enter_context(replacing(corpus / name))
            if isinstance(content, str):
                scratch.write_text(content, encoding="utf-8", newline="\n")
            else:
                write_table(content, scratch)
            checksums[name] = sha256_of(scratch)
        checksums |= audio_checksums
        lines = [f"{digest}  {name}\n" for name, digest in checksums.items()]
        sums.write_text("".join(lines), encoding="utf-8", newline="\n")
        remove(corpus, stale - checksums.keys())
