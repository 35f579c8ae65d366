"""The transcripts that come with a corpus: in its manifest, in text files and in CHAT files."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from unicodedata import normalize

from speechnorms.analysis import clac
from speechnorms.analysis.corpus import Corpus, Entry
from speechnorms.analysis.dataset.roles import part_columns
from speechnorms.analysis.errors import TranscriptError
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.text import decode_text
from speechnorms.analysis.parts.columns import part_cells
from speechnorms.analysis.progress import counted
from speechnorms.analysis.transcribe.chat import is_chat, read_chat
from speechnorms.analysis.transcribe.table import transcript_cells, transcript_in
from speechnorms.analysis.transcribe.transcript import (
    CLAC,
    CORRECTED,
    TYPED,
    Transcript,
    TranscriptResult,
)
from speechnorms.analysis.transcribe.turns import Excerpt, Row

MAX_FILE_MB = 10  # An hour of speech takes about 0.06 MB.
_SIDECAR_ENDINGS = (".cha", ".CHA", "_transcript.txt", ".txt", ".TXT")
_DOCUMENTS = (".doc", ".docx", ".odt", ".rtf", ".pdf")


def read_supplied(corpus: Corpus, *, whole_cells: bool = False) -> list[TranscriptResult]:
    """Read the transcript that comes with each row, and take the row's own words from it.

    With `whole_cells`, a typed cell keeps its labels and times, since a new manifest needs them.
    """
    is_clac = corpus.manifest == clac.find_metadata(corpus.manifest)
    has_texts = cache(_has_texts)

    def read_row(entry: Entry, cells: dict[str, str], row: Row) -> TranscriptResult:
        own, label = transcript_in(cells), cells["chat_speaker"]
        label = "" if label == "NA" else label  # R writes an empty cell so.
        if is_clac and own:  # We made CLAC's manifest from its text files.
            return TranscriptResult(transcript=replace(own, source=CLAC))
        found = _read_files(entry, _find_sidecar(entry, has_texts), label, row)
        if not own or not _cell_wins(own, found):
            return found
        if whole_cells or own.source not in ("manifest", CORRECTED):
            return replace(found, transcript=own, reason="")
        cell = _read(own.text, "the transcript", own.source, label, row)
        return _with_times(replace(cell, file=found.file, file_sha256=found.file_sha256), found)

    entries, pool = corpus.entries, ThreadPoolExecutor(10)
    is_local = all(isinstance(entry.path, Path) for entry in entries)
    try:
        each = map if is_local else pool.map  # In S3, each file costs a request.
        found = each(read_row, entries, transcript_cells(corpus.rows), _rows(corpus))
        return list(counted(found, "Reading transcripts", unit="take", total=len(entries)))
    finally:
        pool.shutdown(cancel_futures=True)


def _rows(corpus: Corpus) -> list[Row]:
    """Describe what each row of the corpus means of its transcript."""
    table = corpus.rows
    starts = part_cells(table, part_columns(table, corpus.dataset.columns))["start_s"].tolist()
    cells = table.reindex(columns=["speaker", "task", "gem"], fill_value="").to_numpy().tolist()
    uses = {(entry.transcript_file, entry.path, entry.part.intervals_s) for entry in corpus.entries}
    n_uses = Counter(file for file, _, _ in uses if file)
    return [
        Row(
            speaker=speaker,
            task=task,
            gem="" if gem == "NA" else gem,
            recording=entry.path.stem,
            intervals_s=entry.part.intervals_s if entry.part.is_stretch else (),
            has_start=bool(start),
            is_named_by_others=bool(entry.transcript_file and n_uses[entry.transcript_file] > 1),
        )
        for entry, (speaker, task, gem), start in zip(corpus.entries, cells, starts, strict=True)
    ]


def _has_texts(folder: Path) -> bool:
    """List a folder once, to save looking for five sidecar files beside each recording."""
    try:
        return any(file.suffix.lower() in (".cha", ".txt") for file in folder.iterdir())
    except (OSError, ValueError):  # The row will say what is wrong with its path.
        return False


def _find_sidecar(entry: Entry, has_texts: Callable[[Path], bool]) -> Location | None:
    """Find the text or CHAT file that lies beside a recording and shares its name."""
    path = entry.path
    if not entry.has_audio or (isinstance(path, Path) and not has_texts(path.parent)):
        return None
    files = (path.with_name(path.stem + ending) for ending in _SIDECAR_ENDINGS)
    try:
        return next((file for file in files if file.is_file()), None)
    except OSError:  # The name may be too long for the file system.
        return None


def _read_files(entry: Entry, sidecar: Location | None, label: str, row: Row) -> TranscriptResult:
    """Read the file that a row names, or else its sidecar. A CHAT sidecar still gives the times."""
    named, of_sidecar = entry.transcript_file, replace(row, is_sidecar=True)
    if entry.part.problem and (named or sidecar):  # The row's stretch is unknown.
        return TranscriptResult(reason=entry.part.problem)
    if not named:
        return _read_file(sidecar, label, of_sidecar) if sidecar else TranscriptResult()
    found = _read_file(named, label, row)
    if sidecar and _is_chat(sidecar) and not _is_chat(named):
        return _with_times(found, _read_file(sidecar, label, of_sidecar))
    return found


def _with_times(words: TranscriptResult, other: TranscriptResult) -> TranscriptResult:
    """Take the times from the `other` transcript of a row, unless the `words` have their own."""
    own = words.excerpt
    has_times = own and (own.left_out_s or own.unknown_turns)
    return words if has_times or not other.excerpt else replace(words, excerpt=other.excerpt)


def _cell_wins(cell: Transcript, file: TranscriptResult) -> bool:
    """A user's cell wins. One that `transcribe` filled yields to a file added or fixed since."""
    if cell.source in ("manifest", CORRECTED):
        return True
    if file.transcript:  # A named model replaces CLAC's transcripts, but no others.
        return file.transcript.source == CLAC and cell.source not in (*TYPED, CLAC)
    # A file that was read, and does not say which words are the row's, outdates the cell too.
    return not file.reason or (cell.source in TYPED and not file.file_sha256)


def _source_of(file: Location) -> str:
    if _is_chat(file):
        return "chat"
    is_named_as_clacs = re.fullmatch(r"spk\d+_transcript\.txt", file.name)
    in_release = is_named_as_clacs and (file.parent.parent / "metadata.xlsx").is_file()
    return CLAC if in_release else "text file"


def _is_chat(file: Location) -> bool:
    return file.suffix.lower() == ".cha"


def _read_file(file: Location, label: str, row: Row) -> TranscriptResult:
    try:
        if file.suffix.lower() in _DOCUMENTS:
            raise TranscriptError("is not plain text; save it as a .txt file")
        data = _read_bytes(file)
        content = decode_text(data)
        if content is None:
            raise TranscriptError("is not text; save it as UTF-8")
    except TranscriptError as error:
        reason = f"{file.name} {error}"
        times = Excerpt(unknown_turns=reason) if _is_chat(file) else None
        return TranscriptResult(reason=reason, excerpt=times, file=file)
    found = _read(content, file.name, _source_of(file), label, row)
    return replace(found, file=file, file_sha256=hashlib.sha256(data).hexdigest())


def _read(content: str, name: str, source: str, label: str, row: Row) -> TranscriptResult:
    """Read a row's part of a transcript, which reasons call by this `name`."""
    from speechnorms.analysis.transcribe.text import read_text  # Its patterns are slow to compile.

    # An accent that is stored apart from its letter would hide a speaker's label.
    content = normalize("NFC", re.sub(r"\r\n?", "\n", content))
    read = read_chat if source == "chat" or is_chat(content) else read_text
    try:
        part = read(content, label, row)
    except TranscriptError as error:
        reason = f"{name} {error}"
        return TranscriptResult(reason=reason, excerpt=Excerpt(unknown_turns=reason))
    part = replace(part, unknown_turns=part.unknown_turns and f"{name} {part.unknown_turns}")
    if part.unknown_words:
        return TranscriptResult(reason=f"{name} {part.unknown_words}", excerpt=part)
    chat = part.chat if read is read_chat else None
    transcript = Transcript(text=part.text, source=source, chat=chat)
    return TranscriptResult(transcript=transcript, excerpt=part)


def _read_bytes(file: Location) -> bytes:
    try:
        if file.stat().st_size > MAX_FILE_MB * 1e6:
            raise TranscriptError(f"is over {MAX_FILE_MB} MB; split it by task")
        return file.read_bytes()
    except FileNotFoundError:
        raise TranscriptError("does not exist; correct its path") from None
    except (OSError, ValueError) as error:
        raise TranscriptError(f"cannot be opened ({getattr(error, 'strerror', error)})") from None
