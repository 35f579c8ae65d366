"""The lexical group."""

from speechnorms.analysis.features.measured import Measured
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.text import Text


def prepare(options: LanguageOptions) -> None:
    raise NotImplementedError


def measure(text: Text) -> Measured:
    raise NotImplementedError
