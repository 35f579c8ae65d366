"""The voice group: pitch, noise, jitter and shimmer as Praat defines them, and irregularities."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from speechnorms.analysis.acoustics import irregularity, phonation
from speechnorms.analysis.acoustics.excerpts import MIN_PERIODS, Excerpt
from speechnorms.analysis.acoustics.harmonicity import mean_hnr_db
from speechnorms.analysis.acoustics.segments import STEP_S
from speechnorms.analysis.acoustics.take import NO_SPEECH, AnalysedTake
from speechnorms.analysis.acoustics.tracks import voiced_frames
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.feature_group import (
    IF_NAMED,
    STURDY,
    VOICE_QUALITY,
    WIDEBAND_VOICE,
    Feature,
    FeatureGroup,
    Measured,
    Results,
    Tolerance,
)
from speechnorms.analysis.features.takes import measure_group, take_of

if TYPE_CHECKING:
    import parselmouth

_SHORTEST_PERIOD_S = 0.0001
_LONGEST_PERIOD_S = 0.02  # A floor under 50 Hz lengthens it.
_MAX_PERIOD_FACTOR = 1.3
_MAX_AMPLITUDE_FACTOR = 1.6
_WHOLE = (0, 0)  # Praat's way to say "from start to end"
_BROKEN = (
    f"the vowel has no {MIN_PERIODS} periods in a row (up to a second or two) without a break or "
    "a jump in pitch, so its cycles cannot be compared"
)
_TOO_LITTLE_PITCH = f"needs {irregularity.MIN_TREMOR_S} s of vowel in which the voice hardly breaks"
_NO_TREMOR = "the voice has no regular tremor, so there is no rate"
# A steady voice wavers by less than these percentages, at whatever rate.
_LEAST_TREMOR_PCT = {"f0": 0.5, "amplitude": 3}

# Each feature has Praat's name for it, and the factor that gives our unit.
_JITTERS = {
    "jitter_local_pct": ("local", 100),
    "jitter_local_absolute_s": ("local, absolute", 1),
    "jitter_rap_pct": ("rap", 100),
    "jitter_ppq5_pct": ("ppq5", 100),
}
_SHIMMERS = {
    "shimmer_local_pct": ("local", 100),
    "shimmer_local_db": ("local_dB", 1),
    "shimmer_apq3_pct": ("apq3", 100),
    "shimmer_apq5_pct": ("apq5", 100),
    "shimmer_apq11_pct": ("apq11", 100),
}

_ON_THE_STRETCH = (
    Feature(
        "f0_mean_hz", "Hz", "Mean fundamental frequency, without stray frames.", label="Mean pitch"
    ),
    Feature(
        "f0_sd_hz",
        "Hz",
        "Standard deviation of the fundamental frequency, without stray frames.",
        label="Pitch variation (SD)",
        concern={"vowel": "high"},
    ),
    Feature(
        "hnr_db",
        "dB",
        "Mean harmonics-to-noise ratio, by cross-correlation.",
        label="Harmonics-to-noise ratio",
        concern="low",
    ),
    Feature(
        "jitter_local_pct",
        "%",
        "Mean difference between neighbouring periods, over the mean period.",
        label="Jitter",
        concern="high",
    ),
    Feature(
        "jitter_local_absolute_s",
        "s",
        "Mean difference between neighbouring periods.",
        label="Jitter (absolute)",
        concern="high",
    ),
    Feature(
        "jitter_rap_pct",
        "%",
        "Mean distance of a period from the 3-period average, over the mean period.",
        label="Jitter (RAP)",
        concern="high",
    ),
    Feature(
        "jitter_ppq5_pct",
        "%",
        "Mean distance of a period from the 5-period average, over the mean period.",
        label="Jitter (PPQ5)",
        concern="high",
    ),
    Feature(
        "shimmer_local_pct",
        "%",
        "Mean difference between neighbouring cycles' amplitudes, over their mean.",
        label="Shimmer",
        concern="high",
    ),
    Feature(
        "shimmer_local_db",
        "dB",
        "Mean difference between neighbouring cycles' levels.",
        label="Shimmer (level)",
        concern="high",
    ),
    Feature(
        "shimmer_apq3_pct",
        "%",
        "Mean distance of an amplitude from the 3-cycle average, over their mean.",
        label="Shimmer (APQ3)",
        concern="high",
    ),
    Feature(
        "shimmer_apq5_pct",
        "%",
        "Mean distance of an amplitude from the 5-cycle average, over their mean.",
        label="Shimmer (APQ5)",
        concern="high",
    ),
    Feature(
        "shimmer_apq11_pct",
        "%",
        "Mean distance of an amplitude from the 11-cycle average, over their mean.",
        label="Shimmer (APQ11)",
        concern="high",
    ),
)
_PHONATION_TIME = Feature(
    "max_phonation_time_s",
    "s",
    "The longest phonation without a pause. Needs the vowel to end before the file.",
    label="Maximum phonation time",
    concern="low",
    best="highest",
    source="Haulcy, thesis, chapter 3",
    kinds=IF_NAMED,
)
_of_held_vowel = partial(Feature, source="speechnorms", kinds=IF_NAMED, concern="high")
_OF_THE_HELD_VOWEL = (
    _of_held_vowel(
        "unvoiced_proportion",
        "ratio",
        "Share of the held vowel that has no pitch.",
        label="Share without voice",
        negligible=0.05,
    ),
    _of_held_vowel(
        "subharmonic_proportion",
        "ratio",
        "Share of the voiced time in which cycles alternate in twos or threes.",
        label="Share with subharmonics",
        negligible=0.05,
    ),
    _of_held_vowel(
        "voice_break_count",
        "count",
        "Gaps in the pitch, of 30 ms or more, in the held vowel.",
        label="Voice breaks",
    ),
    _of_held_vowel(
        "voice_breaks_per_s",
        "1/s",
        "Voice breaks over the length of the held vowel.",
        label="Voice breaks a second",
        negligible=0.5,
    ),
    _of_held_vowel(
        "f0_tremor_rate_hz",
        "Hz",
        "Rate of a regular tremor of the pitch, from 2 to 15 Hz.",
        label="Rate of pitch tremor",
        concern="both",
    ),
    _of_held_vowel(
        "f0_tremor_depth_pct",
        "%",
        "Mean-to-crest size of the pitch's strongest modulation from 2 to 15 Hz.",
        label="Pitch unsteadiness or tremor",
    ),
    _of_held_vowel(
        "amplitude_tremor_rate_hz",
        "Hz",
        "Rate of a regular tremor of the amplitude.",
        label="Rate of loudness tremor",
        concern="both",
    ),
    _of_held_vowel(
        "amplitude_tremor_depth_pct",
        "%",
        "Mean-to-crest size of the amplitude's strongest modulation from 2 to 15 Hz.",
        label="Loudness unsteadiness or tremor",
    ),
)
FEATURES = (*_ON_THE_STRETCH, _PHONATION_TIME, *_OF_THE_HELD_VOWEL)


def voice_features(samples: np.ndarray, rate_hz: int = RATE_HZ, *, kind: str) -> Measured:
    """Measure the voice in mono audio: on a vowel's stable stretch, or over all the speech.

    Examples
    --------
    >>> tone = np.sin(2 * np.pi * 200 * np.arange(48_000) / 16_000) / 2
    >>> round(sn.voice_features(tone, kind="vowel").values["f0_mean_hz"])
    200
    """
    return measure_group(GROUP, take_of(samples, rate_hz, kind))


def measure(take: AnalysedTake) -> Measured:
    results: Results = {}
    if take.material == "sustained":
        results = _of_the_held_vowel(take)
        results[_PHONATION_TIME.name] = (
            phonation.UNVOICED  # The stray pitches in a whisper would be timed.
            if take.excerpt_or_reason == phonation.UNVOICED
            else phonation.longest_phonation_s(take.phonation, take.segments)
        )
    names = [feature.name for feature in _ON_THE_STRETCH]
    excerpt = take.excerpt_or_reason
    if isinstance(excerpt, str) or not excerpt.f0_hz.any():
        reason = excerpt if isinstance(excerpt, str) else phonation.UNVOICED
        return Measured.of(dict.fromkeys(names, reason) | results)
    frames = take.once(voiced_frames)
    if isinstance(frames, str):
        results |= dict.fromkeys(names, frames)
    else:
        f0_hz = excerpt.f0_hz[frames].astype(np.float64)
        results["f0_mean_hz"] = float(f0_hz.mean())
        results["f0_sd_hz"] = float(f0_hz.std(ddof=1)) if len(f0_hz) > 1 else "needs two frames"
        results |= _perturbations(excerpt)
    results["hnr_db"] = mean_hnr_db(excerpt.samples, excerpt.pitch_range.floor_hz)
    return replace(Measured.of(results, excerpt.stretch), pitch_range_hz=excerpt.pitch_range)


def _of_the_held_vowel(take: AnalysedTake) -> Results:
    names = [feature.name for feature in _OF_THE_HELD_VOWEL]
    held = phonation.held_run(take.phonation, take.segments)
    if held is None:
        return dict.fromkeys(names, phonation.TOO_BRIEF if take.segments else NO_SPEECH)
    f0_hz = take.phonation.f0_hz[slice(*held)]
    results: Results = dict.fromkeys(names, phonation.UNVOICED)
    results["unvoiced_proportion"] = float(np.mean(f0_hz == 0))
    if take.excerpt is None or not f0_hz.any():
        return results

    own_hz = take.excerpt.median_hz
    f0_hz = irregularity.true_pitch_hz(f0_hz, own_hz)
    samples = take.samples[slice(*(round(step * STEP_S * RATE_HZ) for step in held))]
    n_breaks = irregularity.voice_break_count(f0_hz)
    results |= {
        "subharmonic_proportion": irregularity.subharmonic_proportion(samples, f0_hz),
        "voice_break_count": n_breaks,
        "voice_breaks_per_s": n_breaks / (len(f0_hz) * STEP_S),
    }
    tremors = irregularity.tremors(samples, f0_hz, own_hz, take.pitch_range.floor_hz)
    if tremors is None:
        return results | {name: _TOO_LITTLE_PITCH for name in names if "tremor" in name}
    for (track, least_pct), tremor in zip(_LEAST_TREMOR_PCT.items(), tremors, strict=True):
        rate_hz = tremor.rate_hz if tremor.depth_pct >= least_pct else None
        results[f"{track}_tremor_rate_hz"] = rate_hz or _NO_TREMOR
        results[f"{track}_tremor_depth_pct"] = tremor.depth_pct
    return results


def _perturbations(excerpt: Excerpt) -> Results:
    """Let Praat find the cycles from our own pitch track, which is quicker than its tracker."""
    if excerpt.is_broken:
        return dict.fromkeys([*_JITTERS, *_SHIMMERS], _BROKEN)
    from parselmouth.praat import call

    sound, pitch = excerpt.sound, _praat_pitch(excerpt)
    pulses = call([sound, pitch], "To PointProcess (cc)")
    periods_s = _SHORTEST_PERIOD_S, max(_LONGEST_PERIOD_S, 1 / excerpt.pitch_range.floor_hz)
    values = _jitters(pulses, periods_s) | _shimmers(sound, pulses, periods_s)
    return {
        name: "too few regular voice cycles in a row to compare" if math.isnan(value) else value
        for name, value in values.items()
    }


def _praat_pitch(excerpt: Excerpt) -> parselmouth.Pitch:
    from parselmouth.praat import call

    first_s = excerpt.times_s[0] - excerpt.stretch.start_s
    columns = (0, len(excerpt.samples) / RATE_HZ, len(excerpt.f0_hz), excerpt.step_s, first_s)
    matrix = call("Create Matrix", "f0", *columns, 1, 1, 1, 1, 1, "0")
    matrix.values[0] = excerpt.f0_hz
    return call(matrix, "To Pitch")


def _jitters(pulses: parselmouth.Data, periods_s: tuple[float, float]) -> dict[str, float]:
    from parselmouth.praat import call

    settings = (*_WHOLE, *periods_s, _MAX_PERIOD_FACTOR)
    return {
        name: factor * call(pulses, f"Get jitter ({variant})", *settings)
        for name, (variant, factor) in _JITTERS.items()
    }


def _shimmers(
    sound: parselmouth.Sound, pulses: parselmouth.Data, periods_s: tuple[float, float]
) -> dict[str, float]:
    from parselmouth.praat import call

    if call(pulses, "Get number of points") < 3:  # Praat raises an error here
        return dict.fromkeys(_SHIMMERS, math.nan)
    amplitudes = call(
        [sound, pulses], "To AmplitudeTier (period)", *_WHOLE, *periods_s, _MAX_PERIOD_FACTOR
    )
    settings = (*periods_s, _MAX_AMPLITUDE_FACTOR)
    return {
        name: factor * call(amplitudes, f"Get shimmer ({variant})", *settings)
        for name, (variant, factor) in _SHIMMERS.items()
    }


GROUP = FeatureGroup(
    name="voice",
    features=FEATURES,
    measure=measure,
    source="Botelho et al., table I; Praat",
    tolerances={
        "f0_*": STURDY,
        "max_phonation_time_s": STURDY,
        "jitter_*": replace(WIDEBAND_VOICE, snr_db=20),
        "amplitude_tremor_*": Tolerance(snr_db=10, decay_time_s=0.13),
        "hnr_db": VOICE_QUALITY,
        "shimmer_*": WIDEBAND_VOICE,
        "*": Tolerance(snr_db=25),
    },
)
