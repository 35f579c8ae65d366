"""Transcribing a whole take: a greedy pass on each window, and a beam search when in doubt."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from anyascii import anyascii
from faster_whisper.transcribe import get_compression_ratio

from speechnorms.analysis.language.text import TimedWord
from speechnorms.analysis.transcribe.models import FRAMES_PER_S, Whisper, shared_model
from speechnorms.analysis.transcribe.recogniser import MAX_PIECE_S
from speechnorms.analysis.transcribe.transcript import DEFAULT_MODEL, Transcript
from speechnorms.analysis.transcribe.windows import Window, speech_windows

# The encoder costs a fifth as much on 10 s as on the 30 s that it was trained on. That does as
# well on clear speech but worse on accents, so only a confident hypothesis is kept.
_QUICK_WINDOW_S = 10
_TRAILING_SILENCE_S = 2
_CONFIDENT_LOG_PROBABILITY = -0.25
_MIN_HALVED_S = 6
_MAX_SPEECH_IN_WORD_S = 2
_MIN_WORD_S = 0.06
_UNSPACED = {"zh", "ja", "th", "lo", "my", "yue"}
_VOCALISATION = re.compile(r"[aeou]+h*|u+h*m+|h*m+|(h+a+)+h*")


def transcribe_take(
    samples_16k: np.ndarray, language: str, model: str = DEFAULT_MODEL
) -> Transcript:
    """Transcribe mono 16 kHz audio, with word times. Audio without speech gives empty text.

    `language` is a BCP 47 tag. The model is loaded once for each process, and uses a GPU or
    else one core. An unknown language or a model that cannot load is a RecogniserError.
    """
    decoder = Decoder(shared_model(model), language)
    words = [word for window in speech_windows(samples_16k) for word in decoder.words(window)]
    return transcript_of(words, model)


def transcript_of(words: list[TimedWord], model: str) -> Transcript:
    """Join words that have their leading spaces."""
    text = "".join(word.text for word in words).strip()
    if only_vocalises(text):
        return Transcript(text="", source=model)
    stripped = tuple(word._replace(text=word.text.strip()) for word in words)
    return Transcript(text=text, source=model, words=stripped)


def only_vocalises(text: str) -> bool:
    """Whether this is no more than how Whisper spells a held vowel, a hum or a laugh."""
    return all(map(_VOCALISATION.fullmatch, re.findall(r"[a-z0-9]+", anyascii(text).lower())))


@dataclass(frozen=True)
class Hypothesis:
    encoded: Any
    tokens: list[int]
    text: str
    log_probability: float  # the mean over the tokens, counting the end token
    no_speech_probability: float
    loops: bool

    @property
    def is_likely(self) -> bool:
        return self.log_probability > _CONFIDENT_LOG_PROBABILITY

    @property
    def starts_over(self) -> bool:
        """A short window can make Whisper say the whole piece again, and be sure of it."""
        words = re.findall(r"\w+", self.text.lower())
        return any(words[at : at + 2] == words[:2] for at in range(1, len(words)))

    @property
    def is_convincing(self) -> bool:
        """Whether to accept these words even where the speech detector was unsure."""
        return (
            self.log_probability > -0.85
            and self.no_speech_probability < 0.4
            and not self.loops
            and not only_vocalises(self.text)
        )


class Decoder:
    """Decodes each window on its own, with no prompt and no sampling."""

    def __init__(self, model: Whisper, language: str) -> None:
        self.language = language
        self._model = model
        self._tokenizer = model.tokenizer(language)

    def words(self, window: Window) -> list[TimedWord]:
        """Return the window's words, with their times in the take and their leading spaces."""
        hypothesis = self._best_hypothesis(window) if window.speech_s else None
        if hypothesis is None:
            return []
        words = self.align(hypothesis, window)
        if window.duration_s > _MIN_HALVED_S and (hypothesis.loops or skips(words, window)):
            again = [word for half in window.halves() for word in self.words(half)]
            if hypothesis.loops or len(again) > len(words):
                return again
        if hypothesis.loops:  # Words that were really repeated took time to say.
            words = [
                word
                for word in words
                if window.between(word.start_s, word.end_s).speech_s >= _MIN_WORD_S
            ]
        return [TimedWord(word.text, *window.span_s(word.start_s, word.end_s)) for word in words]

    def _best_hypothesis(self, window: Window) -> Hypothesis | None:
        hypothesis = self.quick(window)
        if window.speech_s < 1 and not (window.is_clearly_speech or hypothesis.is_convincing):
            return None
        hypothesis = self.improved(hypothesis, window)
        return hypothesis if window.is_clearly_speech or hypothesis.is_convincing else None

    def quick(self, window: Window) -> Hypothesis:
        encoded = self._model.encode(window.audio.ravel(), _quick_s(window))
        return self._decode(encoded, window, beam_size=1)

    def improved(self, quick: Hypothesis, window: Window) -> Hypothesis:
        """Keep a confident hypothesis, or else search a window of full length."""
        is_short = _quick_s(window) < MAX_PIECE_S
        if quick.is_likely and not quick.loops and not (is_short and quick.starts_over):
            return quick
        samples = window.audio.ravel()
        encoded = self._model.encode(samples, MAX_PIECE_S) if is_short else quick.encoded
        return self._decode(encoded, window, beam_size=5)

    def _decode(self, encoded: Any, window: Window, beam_size: int) -> Hypothesis:
        # The limit is more than anyone can say in the time. Other languages need more tokens.
        tokens_per_s = 8 if self._tokenizer.language_code == "en" else 24
        limit = min(
            8 + round(tokens_per_s * window.duration_s), self._model.whisper.max_length // 2
        )
        (result,) = self._model.generate(
            encoded,
            self._tokenizer,
            limit,
            beam_size=beam_size,
            return_scores=True,
            return_no_speech_prob=True,
        )
        tokens = result.sequences_ids[0]
        text = self._tokenizer.decode(tokens)
        return Hypothesis(
            encoded=encoded,
            tokens=tokens,
            text=text,
            log_probability=result.scores[0] * len(tokens) / (len(tokens) + 1),
            no_speech_probability=result.no_speech_prob,
            loops=len(tokens) >= limit - 1 or get_compression_ratio(text) > 2.4,
        )

    def align(self, hypothesis: Hypothesis, window: Window) -> list[TimedWord]:
        """Group the tokens into words with their punctuation, timed within the window."""
        if not hypothesis.tokens:
            return []
        n_frames = round(window.duration_s * FRAMES_PER_S)
        (pieces,) = self._model.whisper.find_alignment(
            self._tokenizer, [hypothesis.tokens], hypothesis.encoded, n_frames
        )
        spaced = self._tokenizer.language_code not in _UNSPACED
        words: list[TimedWord] = []
        for piece in pieces:
            text = piece["word"]
            is_spoken = any(letter.isalnum() for letter in text)
            if is_spoken and (not words or text.startswith(" ") or not spaced):
                space = " " if spaced and not text.startswith(" ") else ""
                words.append(TimedWord(space + text, piece["start"], piece["end"]))
            elif words:
                last = words[-1]
                end_s = piece["end"] if is_spoken else last.end_s
                words[-1] = TimedWord(last.text + text, last.start_s, end_s)
        return words


def _quick_s(window: Window) -> float:
    """Choose the length of the first pass. An input of 20 s or more would save too little."""
    window_s = max(_QUICK_WINDOW_S, window.duration_s + _TRAILING_SILENCE_S)
    return window_s if window_s < 2 * _QUICK_WINDOW_S else MAX_PIECE_S


def skips(words: list[TimedWord], window: Window) -> bool:
    """Whether there is more speech between the starts of two words than one word accounts for."""
    edges = [0, *(word.start_s for word in words), window.duration_s]
    stretches = map(window.between, edges, edges[1:])
    return any(stretch.likely_speech_s > _MAX_SPEECH_IN_WORD_S for stretch in stretches)
