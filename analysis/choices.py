"""Settings and answers that have a few possible values. Light to import."""

from collections.abc import Collection
from typing import Literal, get_args

from speechnorms.analysis.errors import SpeechnormsError

Preset = Literal["silero", "adaptive", "webrtc", "clac"]  # how `segments` tells speech from pauses
PRESETS: tuple[Preset, ...] = get_args(Preset)
DEFAULT_SEGMENTER: Preset = "silero"
DEFAULT_ENCODER = "resemblyzer"  # This speaker encoder makes voiceprints.
DEFAULT_SPEECH_MODEL = "facebook/wav2vec2-base-960h"  # The networks and the audit encode with it.
FIGURE_FORMATS = ("svg", "pdf")


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    """For a caller in Python, whose misspelt setting would otherwise pass for another."""
    if value not in choices:
        raise SpeechnormsError(f"There is no {name} {value!r}. Choose from {', '.join(choices)}.")
