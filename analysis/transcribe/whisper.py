"""Whisper on this machine, set up to answer quickly on short pieces of speech."""

import math
import threading
import time
from typing import Any

import numpy as np

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.transcribe.models import model_folder
from speechnorms.analysis.transcribe.recogniser import MAX_PIECE_S, RecogniserError

DEFAULT_MODEL = "openai/whisper-tiny"
RETRY_AFTER_S = 60

_FRAMES_PER_S = 100
# Whisper was trained on 30 s windows. One cut to the speech costs a fraction and hears as well,
# but then it tends to start over or run on, so the number of tokens is capped.
_MIN_WINDOW_S = 5
_TRAILING_SILENCE_S = 1.5
# Where Whisper's code for a language is not the BCP 47 one.
_LANGUAGE_CODES = {"nb": "no", "fil": "tl", "jv": "jw", "cmn": "zh"}


class WhisperRecogniser:
    """faster-whisper with 8-bit weights and greedy decoding, loaded on first use.

    `model` is a hub name or a CTranslate2 folder. `workers` is how many pieces can be
    recognised at once, each on one core.
    """

    def __init__(self, model: str = DEFAULT_MODEL, workers: int = 1) -> None:
        self.model = model
        self._workers = workers
        self._lock = threading.Lock()
        self._whisper: Any = None
        self._failure = ""
        self._retry_at_s = -math.inf

    def warm_up(self) -> None:
        self._loaded()

    def transcribe(self, samples: np.ndarray, language: str, *, thorough: bool = False) -> str:
        whisper = self._loaded()
        tokenizer = self._tokenizer(language)
        duration_s = len(samples) / RATE_HZ
        prompt = [*tokenizer.sot_sequence, tokenizer.no_timestamps]
        # More tokens than anyone can say in the time mean a loop. Other scripts take more each.
        tokens_per_s = (5 if tokenizer.language_code == "en" else 12) * (2 if thorough else 1)
        n_tokens = 4 + round(tokens_per_s * duration_s)
        (result,) = whisper.model.generate(
            self._encode(samples, thorough=thorough),
            [prompt],
            beam_size=1,
            max_length=min(2 * n_tokens, whisper.max_length),  # CTranslate2 generates half of this
            suppress_tokens=[-1, *tokenizer.non_speech_tokens],
        )
        return tokenizer.decode(result.sequences_ids[0]).strip()

    def support(self, samples: np.ndarray, language: str, text: str) -> float:
        whisper = self._loaded()
        tokenizer = self._tokenizer(language)
        # Written as Whisper would write it: a capital first, but not capitals throughout.
        text = " ".join((text.lower() if text.isupper() else text).split())
        tokens = tokenizer.encode(f" {text[:1].upper()}{text[1:]}")[: whisper.max_length // 2]

        def log_probability(encoded: Any) -> float:
            n_frames = 2 * encoded.shape[1]
            (result,) = whisper.model.align(encoded, tokenizer.sot_sequence, [tokens], n_frames)
            return float(np.log(np.add(result.text_token_probs, 1e-30)).sum())

        silence = np.full((whisper.model.n_mels, _MIN_WINDOW_S * _FRAMES_PER_S), -1, np.float32)
        return log_probability(self._encode(samples)) - log_probability(whisper.encode(silence))

    def _encode(self, samples: np.ndarray, *, thorough: bool = False) -> Any:
        """Encode the speech at a common level, in a window that is filled up with silence."""
        window_s = max(_MIN_WINDOW_S, len(samples) / RATE_HZ + _TRAILING_SILENCE_S)
        window_s = MAX_PIECE_S if thorough else min(window_s, MAX_PIECE_S)
        n_frames = 2 * math.ceil(window_s * _FRAMES_PER_S / 2)
        peak = max(float(np.abs(samples).max(initial=0)), 1e-6)
        frames = self._whisper.feature_extractor(samples * (0.5 / peak), padding=RATE_HZ // 10)
        frames = frames[:, :n_frames]
        padding = ((0, 0), (0, n_frames - frames.shape[1]))
        return self._whisper.encode(np.pad(frames, padding, constant_values=frames.min()))

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        code = language.replace("_", "-").partition("-")[0].lower()
        code = _LANGUAGE_CODES.get(code, code)
        if code not in self._whisper.supported_languages:
            raise RecogniserError(
                f"{self.model} does not know the language {language!r}. "
                "Correct the language, or choose a model that knows it."
            )
        multilingual = self._whisper.model.is_multilingual
        return Tokenizer(self._whisper.hf_tokenizer, multilingual, "transcribe", code)

    def _load(self) -> Any:
        from faster_whisper import WhisperModel
        from scipy import sparse

        whisper = WhisperModel(
            str(model_folder(self.model)),
            device="cpu",
            compute_type="int8",
            cpu_threads=1,
            num_workers=self._workers,
        )
        # A dense product wakes BLAS's threads, which then spin for as long as recognition takes.
        extractor = whisper.feature_extractor
        extractor.mel_filters = sparse.csr_array(extractor.mel_filters)
        return whisper

    def _loaded(self) -> Any:
        with self._lock:
            if self._whisper is None and time.monotonic() >= self._retry_at_s:
                try:
                    self._whisper = self._load()
                except Exception as error:  # the hub, the disk and CTranslate2 share no base class
                    self._failure = str(error)
                    self._retry_at_s = time.monotonic() + RETRY_AFTER_S
            if self._whisper is None:
                raise RecogniserError(
                    f"The speech model {self.model} could not be loaded. Check its name and, the "
                    f"first time, the internet connection. The cause: {self._failure}"
                )
            return self._whisper
