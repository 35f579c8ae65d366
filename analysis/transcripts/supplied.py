"""The transcripts that come with a corpus: in its manifest, in text files and in CHAT files."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from bs4.dammit import UnicodeDammit

from speechnorms.analysis import clac
from speechnorms.analysis.corpus import Corpus, Entry, names_transcript
from speechnorms.analysis.errors import TranscriptError
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.transcripts.chat import Chat, read_chat
from speechnorms.analysis.transcripts.transcript import CORRECTED, TYPED, Transcript

MAX_FILE_MB = 10  # an hour of speech is about 0.06
_BESIDE = (".cha", ".CHA", "_transcript.txt", ".txt", ".TXT")
_COLUMNS = ["transcript", "transcript_source", "transcript_check", "chat_speaker"]


@dataclass(frozen=True, kw_only=True)
class Said:
    """What is known of one row's words."""

    transcript: Transcript | None = None
    reason: str = ""  # why there is none, where one was supplied or tried for
    chat: Chat | None = None
    unknown_turns: str = ""  # why a CHAT file cannot tell the participant from others
    file: Location | None = None
    file_sha256: str = ""


def check_of(text: str) -> str:
    """Tells an untouched cell from a corrected one. The letter keeps spreadsheets off it."""
    return "t" + hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:10]


def in_cell(row: Mapping[str, str]) -> Transcript | None:
    """A row's own transcript. One that `transcribe` wrote keeps its source until it is changed."""
    text, check = " ".join(row.get("transcript", "").split()), row.get("transcript_check", "")
    if names_transcript(text):
        return None
    if not check:
        return Transcript(text=text, source="manifest") if text not in ("", "NA") else None
    source = row.get("transcript_source", "") if check == check_of(text) else CORRECTED
    return Transcript(text=text, source=source or "manifest")


def supplied(corpus: Corpus, *, turns_only: bool = False) -> list[Said]:
    """For each row. With `turns_only`, no file but CHAT is opened."""
    cells = corpus.rows.reindex(columns=_COLUMNS, fill_value="").itertuples(index=False)
    rows = [dict(zip(_COLUMNS, row, strict=True)) for row in cells]
    is_clac = corpus.manifest == clac.find_metadata(corpus.manifest)

    def said(entry: Entry, row: dict[str, str]) -> Said:
        own = in_cell(row)
        if is_clac and own:  # whose manifest we made from its text files
            return Said(transcript=replace(own, source="text file"))
        return _said(entry, own, row["chat_speaker"], turns_only)

    if not any(e.transcript_file or _beside(e) for e in corpus.entries):
        return list(map(said, corpus.entries, rows))
    with ThreadPoolExecutor(10) as pool:  # in S3, each file is a request
        return list(pool.map(said, corpus.entries, rows))


def _beside(entry: Entry) -> Location | None:
    if not entry.has_audio:
        return None
    files = (entry.path.parent / (entry.path.stem + ending) for ending in _BESIDE)
    try:
        return next((file for file in files if file.is_file()), None)
    except OSError:  # the row will say what is wrong with its path
        return None


def _said(entry: Entry, own: Transcript | None, chat_speaker: str, turns_only: bool) -> Said:
    beside = _beside(entry)
    file = entry.transcript_file or beside
    found = Said()
    if file and (_is_chat(file) or not turns_only):
        found = _in_file(file, chat_speaker)
    if beside and _is_chat(beside) and file and not _is_chat(file):
        turns = _in_file(beside, chat_speaker)
        found = replace(found, chat=turns.chat, unknown_turns=turns.unknown_turns)
    # A file may have been added or mended since `transcribe` filled the cell.
    is_users = own and (own.source in ("manifest", CORRECTED))
    if is_users or (own and not found.transcript and (own.source in TYPED or not found.reason)):
        return replace(found, transcript=own, reason="")
    return found


def _is_chat(file: Location) -> bool:
    return file.suffix.lower() == ".cha"


def _in_file(file: Location, chat_speaker: str) -> Said:
    try:
        data = _read(file)
        content = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
        if content is None or "\0" in content:
            raise TranscriptError("is not text; save it as UTF-8")
        chat = read_chat(content, chat_speaker) if _is_chat(file) else None
    except TranscriptError as error:
        reason = f"{file.name} {error}"
        return Said(reason=reason, unknown_turns=reason if _is_chat(file) else "", file=file)
    text = chat.text if chat else " ".join(content.split())
    return Said(
        transcript=Transcript(text=text, source="chat" if chat else "text file"),
        chat=chat,
        file=file,
        file_sha256=hashlib.sha256(data).hexdigest(),
    )


def _read(file: Location) -> bytes:
    try:
        if file.stat().st_size > MAX_FILE_MB * 1e6:
            raise TranscriptError(f"is over {MAX_FILE_MB} MB; split it by task")
        return file.read_bytes()
    except FileNotFoundError:
        raise TranscriptError("does not exist; correct its path") from None
    except (OSError, ValueError) as error:
        raise TranscriptError(f"cannot be opened ({getattr(error, 'strerror', error)})") from None
