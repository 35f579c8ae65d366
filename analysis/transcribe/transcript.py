"""A take's transcript, and where it came from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from speechnorms.analysis.language.text import ChatUtterance, TimedWord

if TYPE_CHECKING:
    from speechnorms.analysis.files.locations import Location
    from speechnorms.analysis.transcribe.turns import Excerpt

CORRECTED = "corrected"
TYPED = ("manifest", "text file", "chat", CORRECTED)
CLAC = "clac recogniser"  # Google's recogniser wrote the transcripts of the CLAC release.
# The default does not depend on the hardware, since norms and patients need the same model.
DEFAULT_MODEL = "openai/whisper-small"


@dataclass(frozen=True, kw_only=True)
class Transcript:
    text: str  # empty if nothing was said
    source: str  # one of TYPED, CLAC, or a Whisper model's name
    words: tuple[TimedWord, ...] = ()  # if their times are known
    chat: tuple[ChatUtterance, ...] | None = None  # if it is in CHAT


@dataclass(frozen=True, kw_only=True)
class TranscriptResult:
    """The transcript of one row of a corpus, or the reason why it has none."""

    transcript: Transcript | None = None
    reason: str = ""  # empty if a transcript was neither supplied nor needed
    excerpt: "Excerpt | None" = None  # of a supplied transcript, with its times
    file: "Location | None" = None
    file_sha256: str = ""

    @property
    def unknown_turns(self) -> str:
        """Why the row's sound cannot be told from other speakers or tasks, if it cannot."""
        return self.excerpt.unknown_turns if self.excerpt else ""
