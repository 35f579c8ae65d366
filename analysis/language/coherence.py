"""The coherence group: how close in meaning each stretch of a text is to the next."""

import numpy as np

from speechnorms.analysis.features.measured import Measured
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.sentence_model import knows_only_english, sentence_model
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.language.words import CHUNK_WORDS, chunks, written_out


def prepare(options: LanguageOptions) -> None:
    sentence_model(options.embedding_model)


def measure(text: Text) -> Measured:
    speech, model = text.speech, text.options.embedding_model
    if reason := speech.obstacle(2 * CHUNK_WORDS, english_only=knows_only_english(model)):
        return Measured.of({"coherence_mean": reason, "coherence_variance": reason})
    # A last stub of a few words would seem unrelated to anything.
    whole = [chunk for chunk in chunks(speech.words, CHUNK_WORDS) if len(chunk) == CHUNK_WORDS]
    vectors = sentence_model(model).encode([written_out(chunk) for chunk in whole])
    cosines = np.sum(vectors[:-1] * vectors[1:], axis=1)
    return Measured.of(
        {
            "coherence_mean": float(cosines.mean()),
            "coherence_variance": speech.obstacle(3 * CHUNK_WORDS) or float(cosines.var()),
        }
    )
