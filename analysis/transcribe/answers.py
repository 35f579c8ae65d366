"""Transcribing the answer to a scored task, which may be one word or a list with long pauses.

The decoder of running speech takes a word that is said many times for a loop, and a lone word for a
noise. On a list, Whisper also skips words, and may time one in the utterance before its own. So the
words are dealt out to the utterances that the speech detector found, and an utterance that gets too
few is decoded by itself.
"""

import numpy as np

from speechnorms.analysis.language.text import TimedWord
from speechnorms.analysis.language.words import plain_words
from speechnorms.analysis.parts.part import Span
from speechnorms.analysis.transcribe.decoding import Decoder, Hypothesis, skips, transcript_of
from speechnorms.analysis.transcribe.models import shared_model
from speechnorms.analysis.transcribe.transcript import DEFAULT_MODEL, Transcript
from speechnorms.analysis.transcribe.windows import Window, speech_windows

_MARGIN_S = 0.3
_EMPTY_S = 0.3  # Leaving an utterance without words counts as this much more misfit.
_DRAWL_S = 0.45  # An utterance that is this much longer than its word may hold another word.
_WORD_S, _LETTER_S = 0.15, 0.055  # A word takes about this long, and this much for each letter.


def transcribe_answer(
    samples_16k: np.ndarray, language: str, model: str = DEFAULT_MODEL
) -> Transcript:
    """Transcribe as `transcribe_take` does. The recogniser is never told the right answers."""
    decoder = Decoder(shared_model(model), language)
    windows = speech_windows(samples_16k, _MARGIN_S)
    return transcript_of([word for window in windows for word in _words(decoder, window)], model)


def _words(decoder: Decoder, window: Window) -> list[TimedWord]:
    utterances, hypothesis = window.utterances(), decoder.quick(window)
    if not (_sounds_spoken(window) or hypothesis.is_convincing):
        return []
    if not (hypothesis.is_likely and _is_list(hypothesis, utterances)):
        hypothesis = decoder.improved(hypothesis, window)
    runs_on = hypothesis.loops and not _is_list(hypothesis, utterances)
    words = [] if runs_on else decoder.align(hypothesis, window)
    if len(utterances) == 1:
        if runs_on or skips(words, window):
            return decoder.words(window)
        return _within(words, utterances[0], window)
    timed, dealt = [], _dealt(words, utterances, decoder.language)
    for (start_s, end_s), own in zip(utterances, dealt, strict=True):
        piece = window.between(max(0, start_s - _MARGIN_S / 2), end_s + _MARGIN_S / 2)
        if len(own) < max(1, int(piece.likely_speech_s)):  # Speech has a word in every second.
            timed += _words(decoder, piece) if _sounds_spoken(piece) else []
        else:
            timed += _within(own, (start_s, end_s), window)
    return timed


def _sounds_spoken(window: Window) -> bool:
    """One short word is seldom clear speech to the detector, but noises are far weaker still."""
    return window.is_clearly_speech or window.likely_speech_s >= max(0.15, window.speech_s / 3)


def _is_list(hypothesis: Hypothesis, utterances: list[Span]) -> bool:
    """Whether each word has an utterance of its own, so that a repeated word was really said."""
    return len(hypothesis.text.split()) <= len(utterances) > 1


def _within(words: list[TimedWord], utterance: Span, window: Window) -> list[TimedWord]:
    """Keep an utterance's words within it, and give them their times in the take."""
    (start_s, end_s), timed = utterance, []
    for word in words:
        first_s = start_s if word is words[0] else min(max(word.start_s, start_s), end_s - 0.05)
        last_s = end_s if word is words[-1] else min(max(word.end_s, first_s), end_s)
        timed.append(TimedWord(word.text, *window.span_s(max(start_s, first_s), last_s)))
    return timed


def _dealt(words: list[TimedWord], utterances: list[Span], language: str) -> list[list[TimedWord]]:
    """Give each utterance the run of words that best fits its time and its length.

    Whisper counts a pause as part of the next word, so only a word's end is trusted.
    """
    ends_s = np.array([word.end_s - 0.1 for word in words])
    # Whisper may write a numeral, and "7" takes as long to say as "seven".
    spelt = ("".join(plain_words(word.text, language)) for word in words)
    lengths_s = [_WORD_S + _LETTER_S * sum(map(str.isalnum, each)) for each in spelt]
    # Whisper's times are at their worst among equal words, and a plain list can do without them.
    durations_s = np.diff(utterances).ravel()
    if len(words) == len(utterances) and np.all(durations_s < np.add(lengths_s, _DRAWL_S)):
        return [[word] for word in words]
    total_s = np.cumsum([0, *lengths_s])
    # For each number of words dealt so far, `costs` holds the least misfit in seconds.
    costs, choices = np.r_[0, np.full(len(words), np.inf)], []
    for start_s, end_s in utterances:
        shifts_s = np.cumsum(np.r_[0, np.abs(ends_s - np.clip(ends_s, start_s, end_s))])
        misfit_s = np.abs(total_s - total_s[:, None] - (end_s - start_s))
        options = costs[:, None] + misfit_s + shifts_s - shifts_s[:, None]
        options[np.diag_indices(len(costs))] += _EMPTY_S
        options[np.tril_indices(len(costs), -1)] = np.inf
        costs = options.min(axis=0)
        choices.append(options.argmin(axis=0))
    runs, stop = [], len(words)
    for choice in reversed(choices):
        runs.append(words[choice[stop] : stop])
        stop = choice[stop]
    return runs[::-1]
