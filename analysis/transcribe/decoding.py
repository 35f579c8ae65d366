"""Transcribing a whole take: a cheap pass on each window, and a dearer one when in doubt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from anyascii import anyascii
from faster_whisper.transcribe import get_compression_ratio

from speechnorms.analysis.language.text import TimedWord
from speechnorms.analysis.transcribe.models import (
    FRAMES_PER_S,
    POOLED_FRAMES,
    Whisper,
    shared_model,
)
from speechnorms.analysis.transcribe.recogniser import MAX_PIECE_S
from speechnorms.analysis.transcribe.transcript import DEFAULT_MODEL, FAST, Transcript
from speechnorms.analysis.transcribe.windows import Window, speech_windows

# The encoder costs a fifth as much on 10 s as on the 30 s that it was trained on. That does as
# well on clear speech but worse on accents, so only a confident hypothesis is kept.
_QUICK_WINDOW_S = 10
_TRAILING_SILENCE_S = 2
_CONFIDENT_LOG_PROBABILITY = -0.25
# A fast model hears shorter windows, as the encoder's cost grows with the square of their length,
# and hears them together, as a step of the decoder costs little more for many than for one.
_FAST_WINDOW_S, _FAST_MARGIN_S, _MAX_BATCH = 12, 0.3, 16
_PLAUSIBLE_LOG_PROBABILITY = -0.85
# On one sentence in a strong accent, the fast pass does worse than a search of the full window.
_LONE_LOG_PROBABILITY = -0.5
_SENTENCE_PAUSE_S = 0.5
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
    if not model.endswith(FAST):
        words = [word for window in speech_windows(samples_16k) for word in decoder.words(window)]
        return transcript_of(words, model)
    windows = speech_windows(samples_16k, _FAST_MARGIN_S, _FAST_WINDOW_S)
    batches = (windows[first : first + _MAX_BATCH] for first in range(0, len(windows), _MAX_BATCH))
    heard = [words for batch in batches for words in decoder.words_together(batch)]
    return transcript_of(joined(heard), model)


def joined(windows: Sequence[list[TimedWord]]) -> list[TimedWord]:
    """Join the words of windows, whose last full stop Whisper writes or omits at will.

    There is none where the next window goes on in lower case, and there is one where it opens with
    a capital after a pause.
    """
    words: list[TimedWord] = []
    for own in filter(None, windows):
        if words:
            last, letter = words[-1], own[0].text.strip()[0]
            is_new = letter.isupper() and own[0].start_s - last.end_s >= _SENTENCE_PAUSE_S
            if letter.islower():
                words[-1] = last._replace(text=last.text.rstrip("."))
            elif is_new and last.text[-1].isalnum():
                words[-1] = last._replace(text=f"{last.text}.")
        words += own
    return words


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
        return _opening_recurs(self._words, 2)

    @property
    def runs_on(self) -> bool:
        """A window without its silence can make Whisper go on with words that it has written."""
        backwards = self._words[::-1]
        ends_twice = any(backwards[:n] == backwards[n : 2 * n] for n in (1, 2))
        return ends_twice or _opening_recurs(backwards, 3) or _opening_recurs(self._words, 5)

    @property
    def _words(self) -> list[str]:
        return re.findall(r"\w+", self.text.lower())

    @property
    def is_words(self) -> bool:
        return not (self.loops or only_vocalises(self.text))

    @property
    def is_convincing(self) -> bool:
        """Whether to accept these words even where the speech detector was unsure."""
        is_plausible = self.log_probability > _PLAUSIBLE_LOG_PROBABILITY
        return self.is_words and is_plausible and self.no_speech_probability < 0.4


class Decoder:
    """Decodes each window on its own, with no prompt and no sampling."""

    def __init__(self, model: Whisper, language: str) -> None:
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
        return _in_take(words, window)

    def words_together(self, windows: Sequence[Window]) -> list[list[TimedWord]]:
        """Give each window's `words` from one cheap pass. A window that fails it is heard alone."""
        encoded = self._model.encode_together([window.audio.ravel() for window in windows])
        hypotheses = self._decode(encoded, windows, beam_size=1)
        aligned = self._align(hypotheses, windows, POOLED_FRAMES)
        least = _LONE_LOG_PROBABILITY if len(windows) == 1 else _PLAUSIBLE_LOG_PROBABILITY
        return [
            _in_take(words, window)
            if hypothesis.log_probability > least and _stands(hypothesis, words, window)
            else self.words(window)
            for window, hypothesis, words in zip(windows, hypotheses, aligned, strict=True)
        ]

    def _best_hypothesis(self, window: Window) -> Hypothesis | None:
        hypothesis = self.quick(window)
        if window.speech_s < 1 and not (window.is_clearly_speech or hypothesis.is_convincing):
            return None
        hypothesis = self.improved(hypothesis, window)
        return hypothesis if window.is_clearly_speech or hypothesis.is_convincing else None

    def quick(self, window: Window) -> Hypothesis:
        encoded = self._model.encode(window.audio.ravel(), _quick_s(window))
        return self._decode(encoded, [window], beam_size=1)[0]

    def improved(self, quick: Hypothesis, window: Window) -> Hypothesis:
        """Keep a confident hypothesis, or else search a window of full length."""
        is_short = _quick_s(window) < MAX_PIECE_S
        if quick.is_likely and not quick.loops and not (is_short and quick.starts_over):
            return quick
        samples = window.audio.ravel()
        encoded = self._model.encode(samples, MAX_PIECE_S) if is_short else quick.encoded
        return self._decode(encoded, [window], beam_size=5)[0]

    def _decode(self, encoded: Any, windows: Sequence[Window], beam_size: int) -> list[Hypothesis]:
        # The limit is more than anyone can say in the time. Other languages need more tokens.
        tokens_per_s = 8 if self._tokenizer.language_code == "en" else 24
        most = self._model.whisper.max_length // 2
        limits = [min(8 + round(tokens_per_s * window.duration_s), most) for window in windows]
        results = self._model.generate(
            encoded,
            self._tokenizer,
            max(limits),
            beam_size=beam_size,
            return_scores=True,
            return_no_speech_prob=True,
        )
        hypotheses = []
        for result, limit in zip(results, limits, strict=True):
            tokens = result.sequences_ids[0]
            text = self._tokenizer.decode(tokens)
            hypothesis = Hypothesis(
                encoded=encoded,
                tokens=tokens,
                text=text,
                log_probability=result.scores[0] * len(tokens) / (len(tokens) + 1),
                no_speech_probability=result.no_speech_prob,
                loops=len(tokens) >= limit - 1 or get_compression_ratio(text) > 2.4,
            )
            hypotheses.append(hypothesis)
        return hypotheses

    def align(self, hypothesis: Hypothesis, window: Window) -> list[TimedWord]:
        """Group the tokens into words with their punctuation, timed within the window."""
        return self._align([hypothesis], [window])[0] if hypothesis.tokens else []

    def _align(
        self, hypotheses: Sequence[Hypothesis], windows: Sequence[Window], pooled: int = 1
    ) -> list[list[TimedWord]]:
        """Align the hypotheses of one batch, whose frames were averaged `pooled` at a time."""
        blank = self._tokenizer.encode(".")  # CTranslate2 cannot align an empty text.
        aligned = self._model.whisper.find_alignment(
            self._tokenizer,
            [hypothesis.tokens or blank for hypothesis in hypotheses],
            hypotheses[0].encoded,
            [round(window.duration_s * FRAMES_PER_S / pooled) for window in windows],
            median_filter_width=7 // pooled,
        )
        return [self._grouped(pieces, pooled) for pieces in aligned]

    def _grouped(self, pieces: list[dict], pooled: int) -> list[TimedWord]:
        spaced = self._tokenizer.language_code not in _UNSPACED
        words: list[TimedWord] = []
        for piece in pieces:
            text, start_s, end_s = piece["word"], pooled * piece["start"], pooled * piece["end"]
            is_spoken = any(letter.isalnum() for letter in text)
            if is_spoken and (not words or text.startswith(" ") or not spaced):
                space = " " if spaced and not text.startswith(" ") else ""
                words.append(TimedWord(space + text, start_s, end_s))
            elif words:
                last = words[-1]
                end_s = end_s if is_spoken else last.end_s
                words[-1] = TimedWord(last.text + text, last.start_s, end_s)
        return words


def _opening_recurs(words: list[str], n_words: int) -> bool:
    return any(words[at : at + n_words] == words[:n_words] for at in range(1, len(words)))


def _stands(hypothesis: Hypothesis, words: list[TimedWord], window: Window) -> bool:
    """Whether the fast pass gave words for all of a window's speech, and for nothing else."""
    is_sound = hypothesis.is_words and not hypothesis.runs_on
    return is_sound and window.is_clearly_speech and not skips(words, window)


def _in_take(words: list[TimedWord], window: Window) -> list[TimedWord]:
    return [TimedWord(word.text, *window.span_s(word.start_s, word.end_s)) for word in words]


def _quick_s(window: Window) -> float:
    """Choose the length of the first pass. An input of 20 s or more would save too little."""
    window_s = max(_QUICK_WINDOW_S, window.duration_s + _TRAILING_SILENCE_S)
    return window_s if window_s < 2 * _QUICK_WINDOW_S else MAX_PIECE_S


def skips(words: list[TimedWord], window: Window) -> bool:
    """Whether there is more speech between the starts of two words than one word accounts for."""
    edges = [0, *(word.start_s for word in words), window.duration_s]
    stretches = map(window.between, edges, edges[1:])
    return any(stretch.likely_speech_s > _MAX_SPEECH_IN_WORD_S for stretch in stretches)
