"""What the user can change about the language measures. Light to import."""

from dataclasses import dataclass
from typing import Literal, get_args

EmbeddingUnit = Literal["sentence", "transcript"]
EMBEDDING_UNITS: tuple[EmbeddingUnit, ...] = get_args(EmbeddingUnit)


@dataclass(frozen=True, kw_only=True)
class LanguageOptions:
    # Dropped by default: Whisper writes few and a typist all, and the two must be comparable.
    keep_fillers: bool = False
    keep_punctuation: bool = True  # in what the tagger and the sentence model read
    embedding_per: EmbeddingUnit = "sentence"
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"  # a hub name or a folder, with an ONNX model
