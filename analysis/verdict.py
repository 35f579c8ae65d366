"""A check's answer, and the parts that the checks of all kinds share. This is light to import."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from speechnorms.analysis.acoustics.sound import Sound

_LOUD_ROOM_DB = -35  # Noise above this level could hide an answer in an ordinary voice.


@dataclass(frozen=True, kw_only=True)
class Verdict:
    accepted: bool
    reason: str = "ok"  # This is a key of `checks.verdict.ADVICE`.
    template: str = "Thank you, that recording is fine."
    details: dict[str, int | str] = field(default_factory=dict)  # The template may name these.
    flags: tuple[str, ...] = ()  # Faults of the device, such as "fade", never refuse a take.
    pending: bool = False  # The take is accepted for now, as its words could not be checked yet.
    heard: str = ""  # Recognition stops once the answer is known, so this is no transcript.

    @property
    def advice(self) -> str:
        return self.template.format(**self.details)


ACCEPTED = Verdict(accepted=True)


class Refusals(Enum):
    """Reasons to refuse a take. A member's name is the reason code, and its value the advice.

    The advice is a template over the verdict's details. A study can replace or translate it.
    """

    def __call__(self, **details: int | str) -> Verdict:
        return Verdict(accepted=False, reason=self.name, template=self.value, details=details)


class Unusable(Refusals):
    silent = "We could not hear anything; please check that your microphone is on and try again."
    no_voice = "We could not hear your voice; please move closer to the microphone and try again."
    clipped = "The sound was too loud for the microphone; please move back a little and retry."
    noisy = "Background noise covered your voice; please try again somewhere quieter."


class Spot(NamedTuple):
    """Where to listen next. Times count a take's speech, without its long pauses."""

    after_s: float  # The excerpt ends at the next pause after this. With 0, it opens the take.
    duration_s: float


class Excerpt(NamedTuple):
    """The speech at a Spot, which the recogniser can transcribe or score a text against."""

    end_s: float
    duration_s: float
    transcribe: Callable[[], str]
    support: Callable[[str], float]


# A spot check yields each Spot, is sent its Excerpt, and returns whether the words are right.
SpotCheck = Generator[Spot, Excerpt, bool]


@dataclass(frozen=True, kw_only=True)
class WordTest:
    """How the recognised words of a take are judged."""

    # This judges all the words heard so far, and is told whether recognition was thorough.
    judge: Callable[[str, bool], Verdict]
    piece_s: float  # This much speech is worth recognising at once.
    # Once the words have passed, the kind's check asks for no more speech than this.
    ample_speech_s: float | None = None
    # This can pass a take on a few excerpts. It refuses none: in doubt, all the speech is heard.
    spot_check: Callable[[], SpotCheck] | None = None
    # This says whether the excerpts stand for the whole take, where only its sound can tell.
    is_uniform: Callable[["Sound"], bool] | None = None
    # This judges a take that was not understood, given a function that scores a text against it.
    is_supported: Callable[["Sound", Callable[[str], float]], bool] = lambda sound, support: False
    # This has the last word on a take whose words passed, given them and the share of the speech
    # that they came from. Before it can refuse, the end of the speech is recognised thoroughly.
    confirm: Callable[[str, float], Verdict] | None = None


def microphone_check(sound: "Sound", prompt: object) -> Verdict:
    """Check a task that is scored for correctness. Any answer is data, and so is none.

    A room in which nothing is said is steady noise too, so only a loud one is refused.
    """
    return Unusable.noisy() if sound.background_db > _LOUD_ROOM_DB and sound.is_noise else ACCEPTED


def explained(sound: "Sound", otherwise: Verdict) -> Verdict:
    """Say why the task was not heard: an empty room, loud noise, or else the speaker's mistake."""
    if sound.is_empty_room:
        return Unusable.no_voice()
    return Unusable.noisy() if sound.is_noise else otherwise
