"""The spectral group: the colour of the voice, its cepstral peak and how its spectrum moves."""

import numpy as np

from speechnorms.analysis.acoustics.excerpts import middle_of
from speechnorms.analysis.acoustics.phonation import TOO_BRIEF, held_run
from speechnorms.analysis.acoustics.segments import STEP_S, Segment
from speechnorms.analysis.acoustics.statistics import COORDINATION_STEPS, log_eigenvalues, moments
from speechnorms.analysis.acoustics.take import NO_SPEECH, AnalysedTake
from speechnorms.analysis.acoustics.tracks import vowel_level_db
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.feature_group import (
    COLOUR,
    IF_NAMED,
    VOICE_QUALITY,
    WIDEBAND_VOICE,
    Feature,
    FeatureGroup,
    Measured,
    Results,
)
from speechnorms.analysis.features.takes import measure_group, take_of

_FULL_BAND_HZ = 7000
_CPPS_BAND_HZ = 5000
_TELEPHONE_BAND_HZ = 3000
_LOW_HIGH_EDGES_HZ = (60, 4000, _FULL_BAND_HZ)
_LOW_HIGH_WINDOW = 800
_SPARSE_STEPS = 4  # the windows are so long that closer frames would say the same
_LEAST_FRAMES = 50
_STRONG_DB = 15  # under the stressed vowels
_COORDINATED_MFCCS = slice(1, 7)

_MOMENTS = (
    ("mean_db", "dB", "Mean", "{}"),
    ("sd_db", "dB", "Standard deviation", "variation of {}"),
    ("skewness", "ratio", "Skewness", "skewness of {}"),
    ("kurtosis", "ratio", "Excess kurtosis", "kurtosis of {}"),
)
_MFCC_MEANS = [
    Feature(
        f"mfcc{n}_mean_db",
        "dB",
        f"Mean of mel-frequency cepstral coefficient {n}.",
        label=f"Spectral shape (MFCC {n})",
    )
    for n in range(1, 14)
]
_CPPS = [
    Feature(
        f"cpps_{ending}",
        unit,
        f"{moment} of the smoothed cepstral peak prominence, up to 5 kHz.",
        label=label.format("cepstral peak prominence").capitalize() + " (CPPS)",
        concern="low" if moment == "Mean" else "both",
        source="Berardi et al., Methods; Praat",
    )
    for ending, unit, moment, label in _MOMENTS
]
_TELEPHONE_CPPS = Feature(
    "cpps_3khz_mean_db",
    "dB",
    "Mean of the same prominence up to 3 kHz, which telephone audio has too.",
    label="Cepstral peak prominence (telephone band)",
    concern="low",
    source="Praat",
)
_LOW_HIGH = [
    Feature(
        f"low_high_ratio_{ending}",
        unit,
        f"{moment} of the energy under 4 kHz over that from 4 to 7 kHz.",
        label=label.format("low-to-high energy ratio").capitalize(),
    )
    for ending, unit, moment, label in _MOMENTS
]
_COORDINATION = [
    Feature(
        f"mfcc_eigenvalues_{third}_log10",
        "log10",
        f"Mean of the {third} 30 log eigenvalues of the delayed correlation matrix of MFCC 1 to 6. "
        "Needs 5 s of speech.",
        label=f"Articulatory coordination ({third} eigenvalues)",
        source="After Berardi et al., Methods",
        kinds=IF_NAMED,
    )
    for third in ("largest", "middle", "smallest")
]
FEATURES = (*_MFCC_MEANS, *_CPPS, _TELEPHONE_CPPS, *_LOW_HIGH, *_COORDINATION)
MFCC_MEANS, CPPS, LOW_HIGH, COORDINATION = (
    tuple(feature.name for feature in part)
    for part in (_MFCC_MEANS, _CPPS, _LOW_HIGH, _COORDINATION)
)


def spectral_features(samples: np.ndarray, rate_hz: int = RATE_HZ, *, kind: str) -> Measured:
    """Measure the spectrum of mono audio: on a vowel's stable stretch, or over the speech.

    Examples
    --------
    >>> sn.spectral_features(np.zeros(16_000), kind="reading").missing["cpps_mean_db"]
    'no speech stands out from the background'
    """
    return measure_group(GROUP, take_of(samples, rate_hz, kind))


def measure(take: AnalysedTake) -> Measured:
    from speechnorms.analysis.acoustics.cepstrum import cpps_db
    from speechnorms.analysis.acoustics.channel import bandwidth_hz

    is_vowel = take.material == "sustained"
    stretch = _vowel_stretch(take) if is_vowel else take.speech_span
    if stretch is None:
        return GROUP.unmeasured(TOO_BRIEF if take.segments else NO_SPEECH)
    if is_vowel:
        steps = np.arange(round(stretch.start_s / STEP_S), round(stretch.end_s / STEP_S))
        strong = (
            steps[5:-5] if len(steps) > 10 else steps
        )  # Each window must lie within the stretch.
    else:
        steps = np.flatnonzero(take.speech_steps)
        # Frames are chosen by level, since a pitch tracker would drop those that are hoarse.
        strong = steps[take.levels_db[steps] > vowel_level_db(take) - _STRONG_DB]
    times_s = (strong[:: np.clip(len(strong) // _LEAST_FRAMES, 1, _SPARSE_STEPS)] + 0.5) * STEP_S

    def beyond(needed_hz: int) -> str:
        lacks = take.once(bandwidth_hz) < needed_hz
        return f"needs sound up to {needed_hz} Hz, beyond the file's bandwidth" if lacks else ""

    samples = take.samples
    telephone = beyond(_TELEPHONE_BAND_HZ) or cpps_db(samples, times_s, _TELEPHONE_BAND_HZ)
    cpps = beyond(_CPPS_BAND_HZ) or cpps_db(samples, times_s, _CPPS_BAND_HZ)
    low_high = beyond(_FULL_BAND_HZ) or _low_high_db(samples, times_s)
    results: Results = dict.fromkeys(MFCC_MEANS + COORDINATION, beyond(_FULL_BAND_HZ))
    results["cpps_3khz_mean_db"] = moments(telephone)[0]
    results |= zip(CPPS, moments(cpps), strict=True)
    results |= zip(LOW_HIGH, moments(low_high), strict=True)
    if not beyond(_FULL_BAND_HZ):
        results |= _mfcc_measures(samples, steps)
    return Measured.of(results, stretch)


def _vowel_stretch(take: AnalysedTake) -> Segment | None:
    """Take the voice group's stretch or, for a vowel without a pitch, the middle of its sound.

    The cepstral peak needs no regular periods, and matters most for just those voices.
    """
    if take.excerpt:
        return take.excerpt.stretch
    held = held_run(take.phonation, take.segments)
    return middle_of(*held) if held else None


def _low_high_db(samples: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    from scipy import fft

    windows = np.lib.stride_tricks.sliding_window_view(samples, _LOW_HIGH_WINDOW)
    starts = np.round(times_s * RATE_HZ).astype(int) - _LOW_HIGH_WINDOW // 2
    edges = np.array(_LOW_HIGH_EDGES_HZ) * _LOW_HIGH_WINDOW // RATE_HZ
    taper = np.hanning(_LOW_HIGH_WINDOW).astype(np.float32)
    found = []
    for block in np.array_split(np.clip(starts, 0, len(windows) - 1), 1 + len(starts) // 500):
        bands = np.add.reduceat(np.square(np.abs(fft.rfft(windows[block] * taper))), edges, axis=1)
        found.append(10 * np.log10((bands[:, 0] + 1e-30) / (bands[:, 1] + 1e-30)))
    return np.concatenate(found)


def _mfcc_measures(samples: np.ndarray, steps: np.ndarray) -> Results:
    from speechnorms.analysis.acoustics.mfcc import mfccs

    step = round(STEP_S * RATE_HZ)
    rows = mfccs(samples[steps[0] * step : (steps[-1] + 1) * step])
    within = steps - steps[0]
    rows = rows[within[within < len(rows)]].astype(np.float64)
    results: Results
    results = {name: moments(rows[:, n])[0] for n, name in enumerate(MFCC_MEANS, start=1)}
    if len(rows) < COORDINATION_STEPS:
        needed_s = COORDINATION_STEPS * STEP_S
        return results | dict.fromkeys(COORDINATION, f"needs {needed_s:g} s of speech")
    thirds = log_eigenvalues(rows[:, _COORDINATED_MFCCS]).reshape(3, -1).mean(axis=1)
    return results | dict(zip(COORDINATION, thirds.tolist(), strict=True))


GROUP = FeatureGroup(
    name="spectral",
    features=FEATURES,
    measure=measure,
    source="Berardi et al., Methods",
    tolerances={
        "cpps_kurtosis": COLOUR,
        "cpps_*": WIDEBAND_VOICE,
        "*_eigenvalues_*": VOICE_QUALITY,
        "low_high_ratio_sd_db": VOICE_QUALITY,
        "*": COLOUR,
    },
)
