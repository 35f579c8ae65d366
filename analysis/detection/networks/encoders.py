"""The fixed first step of each network, from a take's sound or words to a row of vectors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from speechnorms.analysis.acoustics import mfcc
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.choices import DEFAULT_SPEECH_MODEL
from speechnorms.analysis.detection import speech_model
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.sentence_model import sentence_model

FRAME_WIDTH = 128
_WINDOW_S = 15  # Attention costs the square of this.
_SIGNATURE_LENGTH = 8


class EncoderRecord(BaseModel):
    """What a saved model remembers of its encoder."""

    name: str
    signature: list[float]  # This is its answer to a fixed input, which other weights would change.

    def check(self, found: "EncoderRecord") -> None:
        if not np.allclose(self.signature, found.signature, atol=0.01):
            raise SpeechnormsError(
                f"The model was trained with the encoder {self.name}, and {found.name} has other "
                "weights now. Name the original with `encoder`, or train the model again."
            )


class MelEncoder:
    """Gives the level of each mel band, in units of 20 dB from the take's strongest frames."""

    frame_rate_hz = round(1 / mfcc.STEP_S)
    record = EncoderRecord(name="mel bands", signature=[])

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        levels_db = mfcc.mel_levels_db(samples)
        return (levels_db - np.percentile(levels_db.max(axis=1), 90)) / 20


class SpeechEncoder:
    """Gives the middle layer of a self-supervised model, where it best tells sounds apart.

    A fixed random projection narrows each frame, so that a large corpus fits in memory and in the
    cache. It keeps the distances that k-means needs, and learns nothing from any speaker.
    """

    frame_rate_hz = 50

    def __init__(self, name: str) -> None:
        self._name, self._model = name, speech_model.load(name, share_of_layers=0.5)
        config = self._model.config
        if config.inputs_to_logits_ratio != RATE_HZ / self.frame_rate_hz:
            raise SpeechnormsError(
                f"{name} does not give {self.frame_rate_hz} frames a second. Name a model that "
                f"does, such as {DEFAULT_SPEECH_MODEL}."
            )
        # Only the old generator gives the same numbers in every version of NumPy.
        directions = np.random.RandomState(0).standard_normal((config.hidden_size, FRAME_WIDTH))
        self._projection = (directions / math.sqrt(config.hidden_size)).astype(np.float32)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        windows = np.array_split(samples, math.ceil(len(samples) / (_WINDOW_S * RATE_HZ)))
        frames = [speech_model.layers_of(self._model, window[None])[-1, 0] for window in windows]
        return np.concatenate(frames) @ self._projection

    @cached_property
    def record(self) -> EncoderRecord:
        sweep = np.sin(np.linspace(0, 60, RATE_HZ // 4) ** 2)
        return _record(self._name, self(sweep).mean(axis=0))


@dataclass(frozen=True)
class WordEncoder:
    """Gives each word a vector of its own, whatever stands around it, as fastText does."""

    name: str

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        model = sentence_model(self.name)
        return model.encode(words) * math.sqrt(model.width)  # Each value is then near 1 in size.

    @property
    def record(self) -> EncoderRecord:
        return _record(self.name, self(["word"])[0])


Encoder = MelEncoder | SpeechEncoder | WordEncoder


def encoder_for(model: str, name: str | None, saved: EncoderRecord | None = None) -> Encoder:
    """Load what a type of network reads through. It must be the `saved` one, if that is given."""
    if model == "crnn":
        return MelEncoder()
    name = name or (saved.name if saved else None)
    encoder: Encoder
    if model == "prompt":
        encoder = SpeechEncoder(name or DEFAULT_SPEECH_MODEL)
    else:
        encoder = WordEncoder(name or LanguageOptions().embedding_model)
    (saved or encoder.record).check(encoder.record)
    return encoder


def _record(name: str, answer: np.ndarray) -> EncoderRecord:
    return EncoderRecord(
        name=name, signature=[round(float(x), 3) for x in answer[:_SIGNATURE_LENGTH]]
    )
