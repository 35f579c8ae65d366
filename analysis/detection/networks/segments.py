"""Cutting a corpus into the segments that vote: 5 s of sound, or one utterance."""

import base64
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speechnorms.analysis import tables
from speechnorms.analysis.acoustics.segments import STEP_S
from speechnorms.analysis.acoustics.sound import SoundStream
from speechnorms.analysis.acoustics.speech_detector import FRAME_S
from speechnorms.analysis.acoustics.take import NO_SPEECH, AnalysedTake
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.corpus import Corpus
from speechnorms.analysis.detection.models.saved import id_digest
from speechnorms.analysis.detection.networks.encoders import (
    Encoder,
    MelEncoder,
    SpeechEncoder,
    WordEncoder,
)
from speechnorms.analysis.errors import AudioError, SpeechnormsError, TableError
from speechnorms.analysis.features.takes import analysed, own_turns
from speechnorms.analysis.files.atomic import sha256_if_readable
from speechnorms.analysis.files.locations import fetch_if_remote
from speechnorms.analysis.jobs.cache import ResultCache, nearby_caches, open_cache
from speechnorms.analysis.jobs.executor import CRASHED, AudioJob, Executor, cause_of
from speechnorms.analysis.jobs.installation import FRAMES, digest
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.sentence_model import knows_only_english
from speechnorms.analysis.language.words import CHUNK_WORDS, MIN_WORDS, chunks, read_speech
from speechnorms.analysis.parts.part import Part, Span, read_part
from speechnorms.analysis.progress import counted
from speechnorms.analysis.prompts import Prompt, language_code
from speechnorms.analysis.transcribe.batch import recognise
from speechnorms.analysis.transcribe.supplied import read_supplied
from speechnorms.analysis.transcribe.transcript import TYPED, TranscriptResult
from speechnorms.analysis.transcribe.turns import Excerpt

SEGMENT_S = 5
MIN_SPEECH_S = 1
MAX_HOURS = 150
MAX_WORDS = 3_000_000
MAX_UTTERANCE_WORDS = 50  # A longer one is cut into several.
_MIN_TAKE_S = 0.2  # This is about one short word.
_MIN_VOICED_S = 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class Segmented:
    """One speaker's segments. Each has a row for each frame or word."""

    segments: list[np.ndarray]
    language: str
    takes: frozenset[str]  # These digests show whether two speakers have a take in common.
    speaker: str

    @property
    def marks(self) -> frozenset[str]:
        """The digests by which a model knows this speaker again."""
        return self.takes | {id_digest(self.speaker)}


@dataclass(frozen=True, kw_only=True, eq=False)
class SegmentedCorpus:
    speakers: dict[str, Segmented]
    left_out: dict[str, str]  # This says why each other speaker has no segment.
    notes: list[str]
    hashes: list[str]  # of each row's recording, for the provenance
    recognisers: list[str]


def cache_tables(corpora: Sequence[Corpus], cache: Path | str | None) -> list[Path | None]:
    """Name a table in the cache folder for each corpus, beside which its results are kept.

    The names are numbered, since two DataFrames would otherwise erase each other's results.
    """
    names = [digest(str(each.manifest.resolve())) for each in corpora]
    return [
        None if cache is None else Path(cache, f"{name}-{names[:n].count(name)}.csv")
        for n, name in enumerate(names)
    ]


def segment_corpus(
    corpus: Corpus, encoder: Encoder, table: Path | None, jobs: int | None, model: str | None = None
) -> SegmentedCorpus:
    """Encode every take that is not in the cache beside `table`, and join each speaker's takes.

    `model` transcribes the takes that have no words, if the encoder reads words.
    """
    names = corpus.rows["speaker"].tolist()
    said, executor = read_supplied(corpus), Executor(jobs=jobs)
    given = tables.labels_or_blank(corpus.rows, "language")
    languages = [
        language_code(cell or (each.excerpt or Excerpt()).language or entry.prompt.language)
        for cell, each, entry in zip(given, said, corpus.entries, strict=True)
    ]
    reads_words = isinstance(encoder, WordEncoder)
    with open_cache(table, names, corpus.audio_paths, corpus.part_keys) as saved:
        nearby = nearby_caches(table, corpus.manifest)
        if isinstance(encoder, WordEncoder):
            said = recognise(corpus, said, saved, nearby, model=model, executor=executor)
            takes = _utterances(said, languages, encoder)
        else:
            takes = _frames(corpus, said, encoder, saved, nearby, executor)
        hashes = saved.prune()

    rows_of: dict[str, list[int]] = defaultdict(list)  # by speaker
    failed: dict[str, list[int]] = defaultdict(list)  # by reason
    for row, take in enumerate(takes):
        (failed[take] if isinstance(take, str) else rows_of[names[row]]).append(row)
    speakers = {}
    for name, rows in rows_of.items():
        segments = [piece for row in rows for piece in takes[row] if not isinstance(piece, str)]
        if not isinstance(encoder, WordEncoder):
            segments = cut(np.concatenate(segments), encoder.frame_rate_hz)
        elif sum(map(len, segments)) < MIN_WORDS:
            segments = []
        for row in rows:
            takes[row] = []  # This frees the frames, of which the segments hold a copy.
        heard = (row for row in rows if corpus.entries[row].has_audio and hashes[row])
        marks = frozenset(digest((hashes[row], corpus.entries[row].part)) for row in heard)
        if segments:
            language = languages[rows[0]]
            speakers[name] = Segmented(
                segments=segments, language=language, takes=marks, speaker=name
            )
    causes = {names[row]: reason for reason, rows in failed.items() for row in rows}
    too_short = f"there is less than {MIN_SPEECH_S} s of speech"
    too_short = f"there are fewer than {MIN_WORDS} words" if reads_words else too_short
    left_out = {name: causes.get(name, too_short) for name in names if name not in speakers}
    if not speakers:
        first = f" ({corpus.entries[0].path})" if corpus.entries[0].has_audio else ""
        raise TableError(
            f"{corpus.manifest} has no take that this model can read. "
            f"For speaker {names[0]}{first}: {left_out[names[0]]}."
        )
    notes = [
        f"Takes left out ({reason}): {len(rows)}, the first of speaker {names[rows[0]]}."
        for reason, rows in failed.items()
    ]
    sources = {each.transcript.source for each in said if each.transcript} - set(TYPED)
    recognisers = sorted(sources) if reads_words else []
    return SegmentedCorpus(
        speakers=speakers, left_out=left_out, notes=notes, hashes=hashes, recognisers=recognisers
    )


def cut(frames: np.ndarray, frame_rate_hz: int) -> list[np.ndarray]:
    """Cover the frames with segments of one length, which overlap as little as they can.

    Speech that is shorter than a segment is repeated, so that no model can go by its length.
    """
    size = SEGMENT_S * frame_rate_hz
    if len(frames) < MIN_SPEECH_S * frame_rate_hz:
        return []
    if len(frames) < size:
        return [frames.take(range(size), axis=0, mode="wrap")]
    starts = np.linspace(0, len(frames) - size, math.ceil(len(frames) / size)).astype(int)
    return [frames[start : start + size] for start in starts]


@dataclass(frozen=True, kw_only=True)
class _Job(AudioJob):
    part: Part
    prompt: Prompt
    left_out_s: tuple[Span, ...]


def _own_speech(job: _Job) -> tuple[str, np.ndarray | str]:
    """Give a file's hash, and its speaker's sound from first speech to last, or why it has none."""
    assert job.path is not None
    file = fetch_if_remote(job.path)
    try:
        whole = analysed(read_part(file, job.part, low_memory=True), job.prompt)
        take = own_turns(whole, job.part, job.left_out_s).take
    except (AudioError, MemoryError) as error:
        return "", cause_of(error)
    if not (span := take.speech_span) or span.duration_s < _MIN_TAKE_S:
        return "", NO_SPEECH
    if not _holds_voice(take):
        return "", "no voice was heard in it"
    samples = take.samples[round(span.start_s * RATE_HZ) : round(span.end_s * RATE_HZ)]
    return sha256_if_readable(file), samples


def _holds_voice(take: AnalysedTake) -> bool:
    """Segments go by level in the end, so a take of mere noise has some, and would get a label."""
    if take.material == "friction":  # Its segments are already those of a fricative.
        return True
    if take.material != "words":
        return bool((take.phonation.f0_hz > 0).sum() * STEP_S >= _MIN_VOICED_S)
    stream = SoundStream(RATE_HZ, detect_speech=True)
    n_frames = sum(is_speech.sum() for _, is_speech in stream.feed(take.samples, last=True))
    return bool(n_frames * FRAME_S >= _MIN_TAKE_S)


def _frames(
    corpus: Corpus,
    said: list[TranscriptResult],
    encoder: MelEncoder | SpeechEncoder,
    saved: ResultCache,
    nearby: list[Path],
    executor: Executor,
) -> list[list[np.ndarray] | str]:
    """Give each row's frames, or the reason why it has none."""
    takes: list[list[np.ndarray] | str] = ["there is no recording"] * len(said)
    jobs = {}
    for row, (entry, words) in enumerate(zip(corpus.entries, said, strict=True)):
        if words.unknown_turns:
            takes[row] = words.unknown_turns
        elif entry.has_audio:
            others = (words.excerpt or Excerpt()).left_out_s
            jobs[row] = _Job(
                path=entry.path, part=entry.part, prompt=entry.prompt, left_out_s=others
            )
    method = (encoder.record, FRAMES.identity)
    keys = {
        row: f"frames {digest((method, j.prompt.kind, j.left_out_s))}" for row, j in jobs.items()
    }

    def found() -> Iterator[tuple[int, list | str]]:
        for row, key in keys.items():
            if packed := saved.get(row, [key], nearby).get(key):
                del jobs[row]
                yield row, packed
        with closing(executor.run(_own_speech, jobs.items(), len(jobs))) as answers:
            for row, answer in answers:
                sha256, samples = answer or ("", CRASHED)
                if isinstance(samples, str):
                    yield row, samples
                    continue
                frames = encoder(samples).astype("<f2")
                packed = [len(frames), base64.b64encode(frames.tobytes()).decode()]
                saved.put(row, sha256, {keys[row]: packed})
                yield row, packed

    n_frames = 0
    for row, packed in counted(found(), "Encoding", unit="take", total=len(keys)):
        if isinstance(packed, str):
            takes[row] = packed
            continue
        takes[row] = [np.frombuffer(base64.b64decode(packed[1]), "<f2").reshape(packed[0], -1)]
        if (n_frames := n_frames + packed[0]) > MAX_HOURS * 3600 * encoder.frame_rate_hz:
            raise SpeechnormsError(
                f"{corpus.manifest} has over {MAX_HOURS} hours of speech. Keep fewer tasks."
            )
    return takes


def _utterances(
    said: list[TranscriptResult], languages: list[str], encoder: WordEncoder
) -> list[list[np.ndarray] | str]:
    """Give the word vectors of each row's utterances, or the reason why it has none."""
    takes: list[list[list[str]] | str] = []
    for each, language in zip(said, languages, strict=True):
        if not each.transcript:
            takes.append(each.reason or "the task has no words")
            continue
        speech = read_speech(each.transcript.text, language, LanguageOptions())
        size = MAX_UTTERANCE_WORDS if speech.has_sentence_ends else CHUNK_WORDS
        pieces = (piece for sentence in speech.sentences for piece in chunks(sentence, size))
        takes.append(
            speech.obstacle(english_only=knows_only_english(encoder.name))
            or [[word.written.casefold() for word in piece] for piece in pieces]
        )
    spoken = [word for take in takes if not isinstance(take, str) for each in take for word in each]
    if len(spoken) > MAX_WORDS:
        raise SpeechnormsError(f"The corpus has over {MAX_WORDS:,} words. Keep fewer tasks.")
    vocabulary = sorted(set(spoken))
    vectors = dict(zip(vocabulary, encoder(vocabulary), strict=True)) if vocabulary else {}
    return [
        take
        if isinstance(take, str)
        else [np.array([vectors[word] for word in each], np.float16) for each in take]
        for take in takes
    ]
