"""spaCy's parse of a transcript, which the syntax and coreference groups share."""

from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from speechnorms.analysis.errors import SpeechnormsError, needs_extra
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.words import Speech, chunks, written_out

MODEL = "en_core_web_sm"

_MAX_SENTENCE_WORDS = 200  # bounds the tagger's memory on a text without full stops


def is_installed() -> bool:
    """Look for spaCy and its model without importing them, which takes seconds."""
    return bool(find_spec("spacy") and find_spec(MODEL))


def prepare(options: LanguageOptions) -> None:
    """Raise an error that says how to get spaCy or its model, if either is absent."""
    download = f"python -m spacy download {MODEL}"
    if not find_spec("spacy"):
        raise SpeechnormsError(f"{needs_extra('Parsing', 'syntax')} && {download}")
    if not find_spec(MODEL):
        raise SpeechnormsError(f"Parsing needs spaCy's English model. Run: {download}")


@lru_cache(maxsize=1)  # A take's groups are measured one after another.
def parse(speech: Speech) -> tuple[Any, ...]:
    """Give a spaCy document for each sentence, or for each piece of a very long one."""
    pieces = (
        written_out(piece)
        for sentence in speech.sentences
        for piece in chunks(sentence, _MAX_SENTENCE_WORDS)
    )
    return tuple(_parser().pipe(pieces, batch_size=32))


@cache
def _parser() -> Any:
    prepare(LanguageOptions())
    import spacy

    return spacy.load(MODEL, exclude=["ner", "lemmatizer", "senter"])
