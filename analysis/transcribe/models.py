"""Finding a Whisper model by name, loading it, and running its encoder and decoder."""

import math
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.files.model_cache import model_cache
from speechnorms.analysis.prompts import language_code
from speechnorms.analysis.transcribe.conversion import COPIED_FILES, convert
from speechnorms.analysis.transcribe.recogniser import MAX_PIECE_S, RecogniserError

FRAMES_PER_S = 100
# Whisper's codes for these languages differ from BCP 47's.
_LANGUAGE_CODES = {"nb": "no", "fil": "tl", "jv": "jw"}
_HUB_FILES = [
    *COPIED_FILES,
    *("config.json", "generation_config.json", "model.safetensors"),  # OpenAI's format
    *("model.bin", "vocabulary.*"),  # CTranslate2's format
]


def model_folder(model: str) -> Path:
    """Find the CTranslate2 folder for `model`, which is such a folder or a Hugging Face name.

    A hub model is downloaded and, if need be, converted into the user's cache folder (or
    `SPEECHNORMS_CACHE`) once. After that, nothing here touches the network.
    """
    if Path(model).is_dir():
        # Without its tokenizer, faster-whisper would quietly fetch one from the hub.
        for name in ("model.bin", "tokenizer.json"):
            if not Path(model, name).is_file():
                raise RecogniserError(
                    f"{model} holds no {name}. Give the folder of a Whisper model converted for "
                    "CTranslate2, or a hub name such as openai/whisper-tiny."
                )
        return Path(model)

    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import validate_repo_id

    validate_repo_id(model)
    folder = model_cache() / model.replace("/", "--")
    if folder.is_dir():
        return folder

    source = Path(snapshot_download(model, allow_patterns=_HUB_FILES))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        built = Path(scratch, "model")
        if (source / "model.bin").is_file():
            shutil.copytree(source, built)
        else:
            convert(source, built)
        try:
            built.rename(folder)
        except OSError:
            if not folder.is_dir():  # If it exists, another process finished first.
                raise
    return folder


def prepare(model: str) -> None:
    """Download and convert `model` if that has not been done, or raise RecogniserError."""
    with _loading(model):
        model_folder(model)


def has_gpu() -> bool:
    import ctranslate2

    return ctranslate2.get_cuda_device_count() > 0


@contextmanager
def _loading(model: str) -> Iterator[None]:
    """Turn any failure to fetch or load `model` into a RecogniserError."""
    try:
        yield
    except RecogniserError:
        raise
    except Exception as error:  # The hub, the disk and CTranslate2 share no error class.
        cause = str(error).strip().partition("\n")[0]
        raise RecogniserError(
            f"The speech model {model} could not be loaded. Check its name, such as "
            f"openai/whisper-tiny, and the first time your connection. The cause: {cause}"
        ) from error


class Whisper:
    """faster-whisper's model, on a GPU or with 8-bit weights on one core for each worker."""

    def __init__(self, name: str, *, workers: int = 1, gpu: bool = False) -> None:
        from faster_whisper import WhisperModel
        from scipy import sparse

        self.name = name
        with _loading(name):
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

    def generate(self, encoded: Any, tokenizer: Any, n_tokens: int, **options: Any) -> list[Any]:
        """Decode at most `n_tokens` of text for each piece, without times or sound effects."""
        return self.whisper.model.generate(
            encoded,
            [[*tokenizer.sot_sequence, tokenizer.no_timestamps]] * encoded.shape[0],
            max_length=min(2 * n_tokens, self.whisper.max_length),  # Half of this is generated.
            suppress_tokens=[-1, *tokenizer.non_speech_tokens],
            **options,
        )


@lru_cache(maxsize=1)
def shared_model(model: str) -> Whisper:
    """Load `model` once in this process, on a GPU if one works."""
    if has_gpu():
        try:
            loaded = Whisper(model, gpu=True)
            loaded.encode(np.zeros(RATE_HZ, np.float32), 1)  # CUDA's libraries load on first use.
        except (RecogniserError, RuntimeError) as error:
            warnings.warn(f"The GPU cannot be used, so one core is. {error}", stacklevel=1)
        else:
            return loaded
    return Whisper(model)
