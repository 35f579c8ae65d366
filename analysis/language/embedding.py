"""The embedding group."""

from speechnorms.analysis.features.feature import Feature
from speechnorms.analysis.features.measured import Measured
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.text import Text


def prepare(options: LanguageOptions) -> None:
    raise NotImplementedError


def measure(text: Text) -> Measured:
    raise NotImplementedError


def features(options: LanguageOptions) -> tuple[Feature, ...]:
    """The group's columns with this model: embedding_001, embedding_002, ..."""
    raise NotImplementedError
