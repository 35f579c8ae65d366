"""Transcripts: those that users supply, and those that we make and keep."""

from typing import TYPE_CHECKING

from speechnorms.analysis.lazy import lazy_names

if TYPE_CHECKING:
    from speechnorms.analysis.transcripts.run import transcribe_corpus

__all__ = ["transcribe_corpus"]
__getattr__ = lazy_names(__name__, {"transcribe_corpus": "run"})
