"""The formants group: F1 to F4 by linear prediction, as Praat's To Formant (burg) finds them.

Praat's window falls to zero at its ends, and Burg's method then gives the same predictor as the
frame's autocorrelation. That comes from the spectrum below the ceiling, so nothing is resampled
and only voiced frames cost time.
"""

import numpy as np

from speechnorms.analysis.acoustics.phonation import UNVOICED
from speechnorms.analysis.acoustics.take import NO_SPEECH, AnalysedTake
from speechnorms.analysis.acoustics.tracks import voiced_frames
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.feature_group import (
    COLOUR,
    Feature,
    FeatureGroup,
    Measured,
    Results,
    Tolerance,
)
from speechnorms.analysis.features.takes import measure_group, take_of

_POLES = 10  # two for each of the five formants under the ceiling
_MIN_POLES = 6  # with fewer, F3 pulls F2 up
_WINDOW = 800  # Praat's "25 ms" Gaussian window is 50 ms long
_PRE_EMPHASIS_HZ = 50
_MARGIN_HZ = 50  # a pole this close to either end of the band only tilts the spectrum
_BLOCK_FRAMES = 500
# Each of F1 to F4 needs this share of the band under the ceiling.
_NEEDED_BAND = (0.5, 0.5, 0.58, 0.85)

FEATURES = tuple(
    Feature(
        f"f{number}_{statistic}_hz",
        "Hz",
        f"{statistic.capitalize()} of the {ordinal} formant over the voiced frames.",
        label=f"{ordinal.capitalize()} formant ({statistic})",
    )
    for number, ordinal in enumerate(("first", "second", "third", "fourth"), 1)
    for statistic in ("mean", "median")
)


def formant_features(
    samples: np.ndarray, rate_hz: int = RATE_HZ, *, kind: str, sex: str = ""
) -> Measured:
    """Measure the formants of mono audio: on a vowel's stable stretch, or over all the speech.

    They are sought below 5,000 Hz if `sex` is "male" or "M", and below 5,500 Hz otherwise.

    Examples
    --------
    >>> sn.formant_features(np.zeros(16_000), kind="vowel", sex="male").missing["f1_mean_hz"]
    'no speech stands out from the background'
    """
    return measure_group(GROUP, take_of(samples, rate_hz, kind, sex=sex))


def measure(take: AnalysedTake) -> Measured:
    from speechnorms.analysis.acoustics.channel import bandwidth_hz
    from speechnorms.analysis.acoustics.syllables import syllables_s

    excerpt = take.excerpt
    if excerpt is None or not excerpt.f0_hz.any():
        why = take.excerpt_or_reason
        reason = (why if isinstance(why, str) else UNVOICED) if take.segments else NO_SPEECH
        return GROUP.unmeasured(reason)
    frames = take.once(voiced_frames)
    # A creaky voice has no pitch to go by, but its syllables still mark its vowels.
    times_s = take.once(syllables_s) if isinstance(frames, str) else excerpt.times_s[frames]
    if not len(times_s):
        return GROUP.unmeasured(UNVOICED)
    voiced_s = times_s - excerpt.stretch.start_s
    # Neighbouring windows overlap by four fifths, so a third of many frames tell as much.
    enough = 50 if take.material == "sustained" else 200
    voiced_s = voiced_s[:: np.clip(len(voiced_s) // enough, 1, 3)]
    ceiling_hz = 5000 if take.sex == "male" else 5500
    # A converter's own filter takes the last twentieth under half the sample rate.
    band_hz = min(take.once(bandwidth_hz), 0.475 * take.recording.native.rate_hz)
    tracks_hz = _tracks_hz(excerpt.samples, voiced_s, ceiling_hz, band_hz)
    results: Results = {}
    for number, (track_hz, reach) in enumerate(zip(tracks_hz.T, _NEEDED_BAND, strict=True), 1):
        names = f"f{number}_mean_hz", f"f{number}_median_hz"
        found_hz = track_hz[np.isfinite(track_hz)]
        if band_hz < reach * ceiling_hz:
            reason = f"the recording reaches only {band_hz:.0f} Hz, too low for this formant"
            results |= dict.fromkeys(names, reason)
        elif len(found_hz) < len(track_hz) / 2:
            results |= dict.fromkeys(names, "this formant is not clear in most of the voiced sound")
        else:
            results |= zip(names, (float(found_hz.mean()), float(np.median(found_hz))), strict=True)
    return Measured.of(results, excerpt.stretch)


def _tracks_hz(
    samples: np.ndarray, times_s: np.ndarray, ceiling_hz: float, band_hz: float
) -> np.ndarray:
    """Give a row of F1 to F4 for each time. A formant that a frame lacks is infinite."""
    # An empty band would draw poles to its edge, so a narrow recording gets fewer, under it.
    top_hz = min(ceiling_hz, band_hz)
    n_poles = max(_MIN_POLES, round(_POLES * top_hz / ceiling_hz))
    centres = np.round(times_s * RATE_HZ).astype(int)
    rows_hz = []
    for block in np.array_split(centres, 1 + len(centres) // _BLOCK_FRAMES):
        frames = samples.take(block[:, None] + np.arange(-_WINDOW // 2, _WINDOW // 2), mode="clip")
        polynomials = _predictors(_autocorrelations(frames, top_hz, n_poles))
        rows_hz.append(_resonances_hz(polynomials, top_hz))
    return np.concatenate(rows_hz)


def _autocorrelations(frames: np.ndarray, top_hz: float, n_poles: int) -> np.ndarray:
    """Give lags 0 to `n_poles` of each frame, as if pre-emphasised and sampled at 2 * `top_hz`."""
    from scipy import fft

    window = np.exp(-48 * np.linspace(-0.5, 0.5, _WINDOW) ** 2) - np.exp(-12)
    n_bins = round(top_hz * _WINDOW / RATE_HZ) + 1
    spectra = fft.rfft(frames.astype(np.float32) * window.astype(np.float32))[:, :n_bins]
    angles = np.linspace(0, np.pi, n_bins)
    factor = np.exp(-np.pi * _PRE_EMPHASIS_HZ / top_hz)
    weights = 1 + factor**2 - 2 * factor * np.cos(angles)
    weights[[0, -1]] /= 2
    cosines = weights * np.cos(np.outer(np.arange(n_poles + 1), angles))
    # A matrix product would leave the threads of BLAS spinning on every core.
    return np.einsum("fb,lb->fl", np.square(np.abs(spectra), dtype=float) + 1e-30, cosines)


def _predictors(lags: np.ndarray) -> np.ndarray:
    """Run Levinson's recursion on each row. The roots of each polynomial are the poles."""
    polynomials = np.zeros_like(lags)
    polynomials[:, 0] = 1
    error = lags[:, 0].copy()
    for order in range(1, lags.shape[1]):
        reflection = -(polynomials[:, :order] * lags[:, order:0:-1]).sum(axis=1) / error
        polynomials[:, : order + 1] += reflection[:, None] * polynomials[:, order::-1]
        error *= 1 - reflection**2
    return polynomials


def _resonances_hz(polynomials: np.ndarray, top_hz: float) -> np.ndarray:
    n_frames, n_poles = len(polynomials), polynomials.shape[1] - 1
    companions = np.tile(np.eye(n_poles, k=-1), (n_frames, 1, 1))
    companions[:, 0] = -polynomials[:, 1:]
    poles_hz = np.angle(np.linalg.eigvals(companions)) * top_hz / np.pi
    poles_hz[(poles_hz < _MARGIN_HZ) | (poles_hz > top_hz - _MARGIN_HZ)] = np.inf
    padded_hz = np.pad(poles_hz, ((0, 0), (0, len(_NEEDED_BAND))), constant_values=np.inf)
    return np.sort(padded_hz)[:, : len(_NEEDED_BAND)]


GROUP = FeatureGroup(
    name="formants",
    features=FEATURES,
    measure=measure,
    source="Botelho et al., table I; Praat",
    tolerances={
        "f1_mean_hz": COLOUR,
        "f1_*": Tolerance(snr_db=24, decay_time_s=0.14, bandwidth_hz=5000),
        "f2_*": Tolerance(snr_db=24),
        "*": Tolerance(snr_db=20, clipped_pct=1),
    },
)
