"""What a group of features is given, and what it gives back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from speechnorms.analysis.features.phonation import (
    Excerpt,
    Phonation,
    excerpt_of,
    stable_excerpt,
    track_phonation,
)
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.segments import Preset, Segment, speech_segments


@dataclass(frozen=True, kw_only=True, eq=False)
class Take:
    """One recording, with the work that several groups need done once."""

    samples: np.ndarray  # mono, at 16 kHz
    prompt: Prompt
    segmenter: Preset = "adaptive"

    @cached_property
    def segments(self) -> list[Segment]:
        return speech_segments(self.samples, preset=self.segmenter)

    @cached_property
    def phonation(self) -> Phonation:
        return track_phonation(self.samples)

    @cached_property
    def excerpt(self) -> Excerpt | None:
        """What the voice is measured on: a vowel's stable stretch, or else all the speech."""
        if self.prompt.kind == "vowel":
            return stable_excerpt(self.samples, self.phonation)
        return excerpt_of(self.samples, self.speech_span) if self.speech_span else None

    @property
    def speech_span(self) -> Segment | None:
        """From the first speech to the last."""
        return Segment(self.segments[0].start_s, self.segments[-1].end_s) if self.segments else None


@dataclass(frozen=True, kw_only=True)
class Measured:
    """A group's answer. Each feature is in `values` or, with its reason, in `missing`."""

    values: dict[str, float] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    stretch: Segment | None = None  # set by a group that measures `Take.excerpt`

    @classmethod
    def of(cls, results: Mapping[str, float | str], stretch: Segment | None = None) -> "Measured":
        """Sort results, each a number or the reason why there is none."""
        values, missing = {}, {}
        for name, result in results.items():
            if isinstance(result, str):
                missing[name] = result
            elif math.isfinite(result):
                values[name] = result
            else:
                missing[name] = "undefined for this recording"
        return cls(values=values, missing=missing, stretch=stretch)


NO_SPEECH = "no speech stands out from the background"
