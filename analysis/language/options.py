"""What the user can change about the language measures. Light to import."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from speechnorms.analysis.choices import check_choice

if TYPE_CHECKING:
    from speechnorms.analysis.language.liwc_format import Lexicon

EmbeddingUnit = Literal["sentence", "transcript"]
EMBEDDING_UNITS: tuple[EmbeddingUnit, ...] = get_args(EmbeddingUnit)


@dataclass(frozen=True, kw_only=True)
class LanguageOptions:
    """Set how `measure_corpus` reads transcripts. Norms and their scores need the same options.

    Parameters
    ----------
    keep_fillers
        Whether fillers such as "uh" and "um" count as words.
    keep_punctuation
        Whether the tagger and the sentence model see punctuation.
    embedding_per
        "sentence" averages the vectors of the sentences, and "transcript" embeds the whole text.
    embedding_model
        An ONNX sentence model, as a Hugging Face name or a folder.
    lexicon
        A file in LIWC's format, or "empath". It adds the group `word_categories`.

    Examples
    --------
    >>> sn.LanguageOptions(keep_fillers=True).embedding_per
    'sentence'
    """

    # Fillers are dropped by default, because Whisper writes few of them and a typist writes all.
    keep_fillers: bool = False
    keep_punctuation: bool = True
    embedding_per: EmbeddingUnit = "sentence"
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    # The repr goes into every language group's cache key, and the lexicon concerns only one.
    lexicon: Path | str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_choice("embedding_per", self.embedding_per, EMBEDDING_UNITS)

    @cached_property
    def loaded_lexicon(self) -> "Lexicon":
        """The file is read once and then travels with the options, so no worker needs it."""
        from speechnorms.analysis.language.liwc_format import read_lexicon

        return read_lexicon(self.lexicon)
