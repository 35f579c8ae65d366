"""The embedding group: a transcript's meaning as one vector."""

from collections.abc import Sequence
from contextlib import suppress

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.feature_group import (
    Feature,
    FeatureGroup,
    Measured,
    RunOptions,
    VariableColumns,
)
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.sentence_model import knows_only_english, prepare, sentence_model
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.language.words import CHUNK_WORDS, MIN_WORDS, Word, chunks, written_out
from speechnorms.analysis.progress import working

# The first column stands for all of them, since their number depends on the model.
FEATURES = (
    Feature(
        "embedding_001",
        "index",
        "One dimension of the mean sentence vector. Each has a column, numbered from 1.",
    ),
)


def columns(options: LanguageOptions) -> list[str]:
    """Name the group's columns with this model: embedding_001, embedding_002, and so on."""
    width = sentence_model(options.embedding_model).width
    return [f"embedding_{number:03}" for number in range(1, width + 1)]


def _definitions(options: RunOptions) -> dict[str, None]:
    # If the model cannot be loaded, the run says why later, and so do its rows.
    with suppress(SpeechnormsError), working("Loading the sentence model"):
        return dict.fromkeys(columns(options.language))
    return {FEATURES[0].name: None}


def measure(text: Text) -> Measured:
    model = text.options.embedding_model
    names = columns(text.options)
    if reason := text.speech.obstacle(MIN_WORDS, english_only=knows_only_english(model)):
        return Measured.of(dict.fromkeys(names, reason))
    vectors = sentence_model(model).encode([written_out(piece) for piece in _pieces(text)])
    return Measured.of(dict(zip(names, vectors.mean(axis=0).tolist(), strict=True)))


def _pieces(text: Text) -> Sequence[Sequence[Word]]:
    speech = text.speech
    if text.options.embedding_per == "transcript":
        return [speech.words]
    return speech.sentences if speech.has_sentence_ends else chunks(speech.words, CHUNK_WORDS)


GROUP = FeatureGroup(
    name="embedding",
    features=FEATURES,
    measure=measure,
    reads="transcript",
    prepare=prepare,
    variable_columns=VariableColumns(r"embedding_\d{3,}", _definitions),
    is_vector=True,
    source="Haulcy, thesis, chapter 5",
)
