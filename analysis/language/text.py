"""What a group of language measures is given."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from speechnorms.analysis.language.content_units import ContentUnit
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.words import Speech, read_speech
from speechnorms.analysis.prompts import Prompt

if TYPE_CHECKING:
    from speechnorms.analysis.acoustics.take import AnalysedTake

_DEAD_MICROPHONE_DB = -90


class TimedWord(NamedTuple):
    text: str  # with its punctuation
    start_s: float
    end_s: float


class ChatUtterance(NamedTuple):
    main: str  # the main tier, with its codes
    mor: str = ""  # the %mor tier, if there is one


@dataclass(frozen=True, kw_only=True)
class Text:
    """Hold a transcript and what is known of its take, for the language features.

    Only `text` is needed. `prompt` is what the speaker was asked, and `duration_s` is the time
    from their first speech to their last. `speech.forms` gives the words in lower case.

    Examples
    --------
    >>> sn.Text(text="Um, the dog ran.").speech.forms
    ['the', 'dog', 'ran']
    """

    text: str  # the speaker's words, as transcribed
    prompt: Prompt = field(default_factory=lambda: Prompt(kind="spontaneous"))
    duration_s: float | None = None  # from the first speech to the last, if known
    timed_words: tuple[TimedWord, ...] = ()  # if known; in the time of `take`, as the cue is
    take: "AnalysedTake | None" = field(default=None, repr=False)  # if there is a recording
    content_units: tuple[ContentUnit, ...] = ()  # from `content_units.units_for`
    chat: tuple[ChatUtterance, ...] | None = None  # the participant's, if it is in CHAT
    wanted: tuple[str, ...] | None = None  # If these features are named, others may be skipped.
    options: LanguageOptions = field(default_factory=LanguageOptions)

    @cached_property
    def speech(self) -> Speech:
        return read_speech(self.text, self.prompt.language, self.options)

    @property
    def obstacle_to_scoring(self) -> str | None:
        """Say why the words cannot be marked right or wrong. To say nothing is to be wrong."""
        if self.speech.words:
            return self.speech.obstacle()
        is_dead = self.take is not None and (self.take.levels_db < _DEAD_MICROPHONE_DB).all()
        return "the recording is digital silence" if is_dead else None
