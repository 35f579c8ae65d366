"""The recogniser of the checks: Whisper, set up to answer quickly on short pieces of speech."""

import math
import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.transcribe.batcher import Batcher
from speechnorms.analysis.transcribe.models import FRAMES_PER_S, Whisper
from speechnorms.analysis.transcribe.recogniser import MAX_PIECE_S, RecogniserError

LIVE_MODEL = "openai/whisper-tiny"
RETRY_AFTER_S = 60

# Whisper was trained on 30 s windows. A window cut to the speech is far quicker and as accurate,
# but Whisper then tends to start over or run on, so the number of tokens is capped.
_MIN_WINDOW_S = 5
_TRAILING_SILENCE_S = 1.5
# An excerpt is cut off at an ordinary speaker's last word, so it needs less silence to end on.
_EXCERPT_SILENCE_S = 0.5
_MIN_EXCERPT_WINDOW_S = 2
_EXCERPT_PACE = 0.7


class _DecodeSettings(NamedTuple):
    """Windows can be decoded in one batch only if they agree in all of these."""

    language: str
    max_tokens: int
    n_positions: int  # the length of an encoded window


class WhisperRecogniser:
    """Recognise speech on this machine, with faster-whisper.

    The model is loaded on first use, and runs with 8-bit weights and greedy decoding. `model` is a
    Hugging Face name or a CTranslate2 folder. `workers` is how many pieces can be recognised at
    once, each on one core.
    """

    def __init__(self, model: str = LIVE_MODEL, workers: int = 1) -> None:
        self.model = model
        self._workers = workers
        self._lock = threading.Lock()
        self._model: Whisper | None = None
        self._failure = ""
        self._retry_at_s = -math.inf
        self._tokenizer = lru_cache(8)(lambda language: self._loaded().tokenizer(language))
        self._in_silence = lru_cache(1024)(self._score_silence)
        # A token costs half as much in a batch. The other workers encode the next one meanwhile.
        self._excerpts = Batcher(self._decode, n_lanes=math.ceil(workers / 2))

    def warm_up(self) -> None:
        self._loaded()

    def transcribe(self, samples: np.ndarray, language: str, *, thorough: bool = False) -> str:
        # More tokens than anyone can say in the time mean a loop.
        n_tokens = 4 + self._n_tokens(samples, language, 2 if thorough else 1)
        encoded = self._encode(samples, MAX_PIECE_S if thorough else _piece_window_s(samples))
        return self._decode(_DecodeSettings(language, n_tokens, encoded.shape[1]), [encoded])[0]

    def transcribe_excerpt(self, samples: np.ndarray, language: str) -> str:
        n_tokens = 1 + self._n_tokens(samples, language, _EXCERPT_PACE)
        encoded = self._encode(samples, _excerpt_window_s(samples))
        return self._excerpts.run(_DecodeSettings(language, n_tokens, encoded.shape[1]), encoded)

    def support(self, samples: np.ndarray, language: str, text: str) -> float:
        return self._support(samples, _piece_window_s(samples), language, text)

    def support_excerpt(self, samples: np.ndarray, language: str, text: str) -> float:
        return self._support(samples, _excerpt_window_s(samples), language, text)

    def _n_tokens(self, samples: np.ndarray, language: str, pace: float) -> int:
        """Count the tokens of brisk speech, times `pace`. Most languages need more than English."""
        tokens_per_s = 5 if self._tokenizer(language).language_code == "en" else 12
        return round(pace * tokens_per_s * len(samples) / RATE_HZ)

    def _encode(self, samples: np.ndarray, window_s: float) -> np.ndarray:
        return np.array(self._loaded().encode(samples, window_s))

    def _decode(self, settings: _DecodeSettings, encoded: Sequence[np.ndarray]) -> list[str]:
        from ctranslate2 import StorageView

        tokenizer, batch = self._tokenizer(settings.language), np.concatenate(encoded)
        results = self._loaded().generate(
            StorageView.from_array(batch), tokenizer, settings.max_tokens, beam_size=1
        )
        return [tokenizer.decode(result.sequences_ids[0]).strip() for result in results]

    def _support(self, samples: np.ndarray, window_s: float, language: str, text: str) -> float:
        heard = self._log_probability(self._loaded().encode(samples, window_s), language, text)
        return heard - self._in_silence(language, text)

    def _score_silence(self, language: str, text: str) -> float:
        whisper = self._loaded().whisper
        silence = np.full((whisper.model.n_mels, _MIN_WINDOW_S * FRAMES_PER_S), -1, np.float32)
        return self._log_probability(whisper.encode(silence), language, text)

    def _log_probability(self, encoded: Any, language: str, text: str) -> float:
        whisper, tokenizer = self._loaded().whisper, self._tokenizer(language)
        # Whisper would write the text with one capital at its start, and not all in capitals.
        text = " ".join((text.lower() if text.isupper() else text).split())
        tokens = tokenizer.encode(f" {text[:1].upper()}{text[1:]}")[: whisper.max_length // 2]
        n_frames = 2 * encoded.shape[1]
        (result,) = whisper.model.align(encoded, tokenizer.sot_sequence, [tokens], n_frames)
        return float(np.log(np.add(result.text_token_probs, 1e-30)).sum())

    def _loaded(self) -> Whisper:
        with self._lock:
            if self._model is None and time.monotonic() >= self._retry_at_s:
                try:
                    self._model = Whisper(self.model, workers=self._workers)
                except RecogniserError as error:
                    self._failure = str(error)
                    self._retry_at_s = time.monotonic() + RETRY_AFTER_S
            if self._model is None:
                raise RecogniserError(self._failure)
            return self._model


def _piece_window_s(samples: np.ndarray) -> float:
    return max(_MIN_WINDOW_S, len(samples) / RATE_HZ + _TRAILING_SILENCE_S)


def _excerpt_window_s(samples: np.ndarray) -> float:
    # CTranslate2 would take the 80 rows that encode 1.6 s for a spectrogram's 80 bands.
    return max(_MIN_EXCERPT_WINDOW_S, len(samples) / RATE_HZ + _EXCERPT_SILENCE_S)
