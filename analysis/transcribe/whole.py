"""Transcribing a whole take, with the time of each word."""

from functools import lru_cache

import numpy as np

from speechnorms.analysis.transcribe.loaded import FRAMES_PER_S, LoadedWhisper, loading
from speechnorms.analysis.transcribe.models import model_folder
from speechnorms.analysis.transcripts.transcript import Transcript, Word

DEFAULT_MODEL = "openai/whisper-small"


def prepare(model: str) -> None:
    """Download and convert `model` if that has not been done, or raise RecogniserError."""
    with loading(model):
        model_folder(model)


def has_gpu() -> bool:
    import ctranslate2

    return ctranslate2.get_cuda_device_count() > 0


def transcribe_whole(
    samples_16k: np.ndarray, language: str, model: str = DEFAULT_MODEL
) -> Transcript:
    """The words in a take of mono 16 kHz sound; none if it holds no speech."""
    from speechnorms.analysis.transcribe.windows import speech_windows

    loaded = _loaded(model)
    tokenizer = loaded.tokenizer(language)
    words = []
    for window in speech_windows(samples_16k):
        encoded = loaded.encode(window.audio.ravel(), 30)
        tokens = loaded.generate(encoded, tokenizer, 224, beam_size=1).sequences_ids[0]
        n_frames = round(window.duration_s * FRAMES_PER_S)
        (aligned,) = loaded.whisper.find_alignment(tokenizer, [tokens], encoded, n_frames)
        words += [Word(w["word"], *window.span_s(w["start"], w["end"])) for w in aligned]
    text = "".join(word.text for word in words).strip()
    return Transcript(text=text, source=model, words=tuple(words))


@lru_cache(maxsize=1)
def _loaded(model: str) -> LoadedWhisper:
    return LoadedWhisper(model, gpu=has_gpu())
