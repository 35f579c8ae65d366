"""A Whisper model in memory: loading it, its languages, and how sound is put to it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.prompts import language_code
from speechnorms.analysis.transcribe.models import model_folder
from speechnorms.analysis.transcribe.recogniser import MAX_PIECE_S, RecogniserError

FRAMES_PER_S = 100
# Where Whisper's code for a language is not the BCP 47 one.
_LANGUAGE_CODES = {"nb": "no", "fil": "tl", "jv": "jw"}


@contextmanager
def loading(model: str) -> Iterator[None]:
    """Turn any failure to fetch or load `model` into a RecogniserError."""
    try:
        yield
    except RecogniserError:
        raise
    except Exception as error:  # the hub, the disk and CTranslate2 share no base class
        cause = str(error).strip().partition("\n")[0]
        raise RecogniserError(
            f"The speech model {model} could not be loaded. Check its name, such as "
            f"openai/whisper-tiny, and the first time your connection. The cause: {cause}"
        ) from error


class LoadedWhisper:
    """faster-whisper's model, on a GPU or with 8-bit weights on one core for each worker."""

    def __init__(self, name: str, *, workers: int = 1, gpu: bool = False) -> None:
        from faster_whisper import WhisperModel
        from scipy import sparse

        self.name = name
        with loading(name):
            self.whisper = WhisperModel(
                str(model_folder(name)),
                device="cuda" if gpu else "cpu",
                compute_type="auto" if gpu else "int8",
                cpu_threads=1,
                num_workers=workers,
            )
        # A dense product wakes BLAS's threads, which then spin for as long as recognition takes.
        extractor = self.whisper.feature_extractor
        extractor.mel_filters = sparse.csr_array(extractor.mel_filters)

    def tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        code = language_code(language)
        code = _LANGUAGE_CODES.get(code, code)
        if code not in self.whisper.supported_languages:
            raise RecogniserError(
                f"{self.name} does not know the language {language!r}. "
                "Correct the language, or choose a model that knows it."
            )
        multilingual = self.whisper.model.is_multilingual
        return Tokenizer(self.whisper.hf_tokenizer, multilingual, "transcribe", code)

    def encode(self, samples: np.ndarray, window_s: float) -> Any:
        """Encode the speech at a common level, in a window that is filled up with silence."""
        n_frames = 2 * math.ceil(min(window_s, MAX_PIECE_S) * FRAMES_PER_S / 2)
        peak = max(float(np.abs(samples).max(initial=0)), 1e-6)
        frames = self.whisper.feature_extractor(samples * (0.5 / peak), padding=RATE_HZ // 10)
        frames = frames[:, :n_frames]
        padding = ((0, 0), (0, n_frames - frames.shape[1]))
        return self.whisper.encode(np.pad(frames, padding, constant_values=frames.min()))

    def generate(self, encoded: Any, tokenizer: Any, n_tokens: int, **options: Any) -> Any:
        """CTranslate2's result: at most `n_tokens` of text, without times or sound effects."""
        (result,) = self.whisper.model.generate(
            encoded,
            [[*tokenizer.sot_sequence, tokenizer.no_timestamps]],
            max_length=min(2 * n_tokens, self.whisper.max_length),  # it generates half of this
            suppress_tokens=[-1, *tokenizer.non_speech_tokens],
            **options,
        )
        return result
