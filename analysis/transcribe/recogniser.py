"""What the checks need from a speech recogniser."""

from typing import Protocol, runtime_checkable

import numpy as np

from speechnorms.analysis.errors import SpeechnormsError

MAX_PIECE_S = 30


class RecogniserError(SpeechnormsError):
    """The recogniser could not answer. This says nothing about the speech."""


class Recogniser(Protocol):
    def warm_up(self) -> None:
        """Get ready now, so that the first speaker does not wait. Raises if that fails."""

    def transcribe(self, samples: np.ndarray, language: str, *, thorough: bool = False) -> str:
        """Transcribe at most 30 s of mono 16 kHz speech. No words give an empty text.

        `language` is a BCP 47 tag. `thorough` asks for the best answer, not the quickest.
        A failure raises, and is never returned as text. Threads may call this at once.
        """


@runtime_checkable
class TextScorer(Protocol):
    """A recogniser that can also score a given text, which is fairer to unusual voices."""

    def support(self, samples: np.ndarray, language: str, text: str) -> float:
        """Return the log-likelihood ratio of `text`, given this speech against given silence.

        It is about zero or less for other speech, however common a phrase the text is.
        """


@runtime_checkable
class ExcerptRecogniser(Protocol):
    """A recogniser that is much quicker on a few seconds of speech, and so allows spot checks."""

    def transcribe_excerpt(self, samples: np.ndarray, language: str) -> str:
        """Transcribe the speech, or at least its first words."""

    def support_excerpt(self, samples: np.ndarray, language: str, text: str) -> float:
        """Score the text that the speech opens with, as `TextScorer.support` does."""
