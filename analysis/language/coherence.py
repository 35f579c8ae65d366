"""The coherence group: how close in meaning each stretch of a text is to the next."""

import numpy as np

from speechnorms.analysis.feature_group import Feature, FeatureGroup, Measured
from speechnorms.analysis.language.sentence_model import knows_only_english, prepare, sentence_model
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.language.words import CHUNK_WORDS, chunks, written_out

FEATURES = (
    Feature(
        "coherence_mean",
        "index",
        "Mean cosine between the vectors of neighbouring chunks of 14 words.",
        label="Coherence",
    ),
    Feature(
        "coherence_variance",
        "index",
        "Population variance of those cosines.",
        label="Unevenness of coherence",
        concern="high",
    ),
)


def measure(text: Text) -> Measured:
    speech, model = text.speech, text.options.embedding_model
    if reason := speech.obstacle(2 * CHUNK_WORDS, english_only=knows_only_english(model)):
        return GROUP.unmeasured(reason)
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


GROUP = FeatureGroup(
    name="coherence",
    features=FEATURES,
    measure=measure,
    reads="transcript",
    prepare=prepare,
    source="Botelho et al., table I",
)
