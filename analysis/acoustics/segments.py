"""Where a recording holds speech, and where it pauses."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy

from speechnorms.analysis.acoustics import veto
from speechnorms.analysis.acoustics.filters import high_pass, high_passed_blocks
from speechnorms.analysis.audio import RATE_HZ, in_frames, resample
from speechnorms.analysis.choices import DEFAULT_SEGMENTER, PRESETS, Preset, check_choice
from speechnorms.analysis.prompts import Material

STEP_S = 0.01
MIN_PAUSE_S = 0.2  # Shorter silences are the closures of stop consonants.

_STEP = round(STEP_S * RATE_HZ)
_PAUSE_STEPS = round(MIN_PAUSE_S / STEP_S)
_CLICK_STEPS = 7  # A sound shorter than this is no syllable.
_SPEECH_RANGE_DB = 30  # Weak consonants lie this far under the vowels.
_PHRASE_RANGE_DB = 20  # Even a quiet phrase has a vowel this close to the speech level.
_CORE_RANGE_DB = 12  # Sound this close to the speech level is surely not the lead-in.
# Speech must rise over the background by an amount in this range. Steady noise wavers less.
_NEEDED_RISE_DB = (1.5, 5)
_N_PROBES = 15
_WEBRTC_MODE = 3  # This is the strictest of the four.
_WEBRTC_LEVEL_DB = -26
_DIGITAL_SILENCE_DB = 90  # A level this far under the speech is padding, not room noise.


class Segment(NamedTuple):
    start_s: float
    end_s: float

    @classmethod
    def of_steps(cls, start: int, stop: int, step_s: float = STEP_S) -> "Segment":
        """Give the times of a run of steps, to a hundredth of a second."""
        return cls(round(start * step_s, 2), round(stop * step_s, 2))

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


class Segmentation(NamedTuple):
    speech: list[Segment]
    vetoed: np.ndarray  # whether each step belongs to a sound that is not the speaker's


def speech_segments(
    samples: np.ndarray,
    rate_hz: int = RATE_HZ,
    *,
    preset: Preset = DEFAULT_SEGMENTER,
    material: Material = "words",
) -> list[Segment]:
    """Find the stretches of speech in mono audio, in order. There may be none.

    `adaptive` sets its threshold from the take's own speech and noise, so gain changes nothing,
    and a segment has no maximum length. It goes by level: a cough or a bark counts as speech.
    `silero` starts from that, and vetoes other sounds in a way that suits the `material`.
    `webrtc` is WebRTC's voice activity detector.
    `clac` is auditok at the fixed 65 dB of the CLAC corpus, which depends on the microphone.
    """
    samples = resample(samples, rate_hz)
    return segmentation_of(samples, levels_db(samples), preset, material).speech


def segmentation_of(
    samples: np.ndarray, level_db: np.ndarray, preset: Preset, material: Material
) -> Segmentation:
    """Segment 16 kHz audio whose `levels_db` are known."""
    check_choice("segmenter", preset, PRESETS)
    nothing = np.zeros(len(level_db), bool)
    if len(level_db) < _CLICK_STEPS or np.ptp(samples) == 0:
        return Segmentation([], nothing)
    if preset == "clac":
        return Segmentation(_clac_segments(samples), nothing)
    sustained_db = _sustained(level_db)
    speech_db = speech_level_db(sustained_db)
    if preset == "webrtc":
        return Segmentation(_segments(_webrtc_speech(samples, speech_db)), nothing)
    sounding = _loud_enough(samples, level_db, sustained_db, speech_db)
    # A glide's top is unlike its bottom, and the veto would take one of them for another sound.
    if preset == "adaptive" or material == "glide" or not sounding.any():
        return Segmentation(_segments(sounding), nothing)
    return _after_veto(samples, level_db - speech_db, sounding, material)


def levels_db(samples: np.ndarray) -> np.ndarray:
    """The level of each `STEP_S` of 16 kHz audio, in dB of full scale, without DC and rumble."""
    steps = in_frames(high_passed_blocks(samples, 120), _STEP)
    power = np.concatenate([[], *(np.einsum("ij,ij->i", each, each) for each in steps)]) / _STEP
    # One step is shorter than a low voice's period, so it is averaged with its neighbours.
    return 10 * np.log10(scipy.ndimage.convolve1d(power, [0.25, 0.5, 0.25], mode="nearest") + 1e-30)


def runs(mask: np.ndarray, *, min_gap: int = 1) -> list[tuple[int, int]]:
    """Start and stop indices of each run of True, joining runs less than `min_gap` apart."""
    found = np.flatnonzero(mask)
    if not len(found):
        return []
    breaks = np.flatnonzero(np.diff(found) > min_gap)
    starts, lasts = found[np.r_[0, breaks + 1]], found[np.r_[breaks, -1]]
    return list(zip(starts.tolist(), (lasts + 1).tolist(), strict=True))


def steps_in(segments: Iterable[Segment], n_steps: int) -> np.ndarray:
    """Whether each of `n_steps` steps of `STEP_S` lies in one of the segments."""
    inside = np.zeros(n_steps, bool)
    for segment in segments:
        inside[round(segment.start_s / STEP_S) : round(segment.end_s / STEP_S)] = True
    return inside


def _segments(speech: np.ndarray) -> list[Segment]:
    return [Segment.of_steps(*run) for run in runs(speech, min_gap=_PAUSE_STEPS)]


def _after_veto(
    samples: np.ndarray, level_db: np.ndarray, sounding: np.ndarray, material: Material
) -> Segmentation:
    samples = np.asarray(samples, np.float32)
    if material != "words":
        held = material == "sustained"
        vetoed = veto.unlike_the_voice(samples, level_db, sounding, held=held)
        return Segmentation(_segments(_lasting(sounding & ~vetoed)), vetoed)
    scores = veto.speech_scores(samples, level_db, sounding)
    speech = _lasting(np.where(np.isnan(scores), sounding, scores > 0))
    if speech.any():
        # The level's own first and last step stay if they are close, and so do the voice measures.
        for new, old in ((speech, sounding), (speech[::-1], sounding[::-1])):
            if abs(new.argmax() - old.argmax()) < _PAUSE_STEPS:
                new[: old.argmax()], new[old.argmax() : new.argmax()] = False, True
    return Segmentation(_segments(speech), sounding & (scores < -1))


def _loud_enough(
    samples: np.ndarray, level_db: np.ndarray, sustained_db: np.ndarray, speech_db: float
) -> np.ndarray:
    """Find the steps that are speech by their level alone, and the gaps too short for pauses."""
    sounding = level_db > speech_db - _SPEECH_RANGE_DB
    strong = sustained_db > speech_db - _PHRASE_RANGE_DB
    background = _background_steps(samples, level_db, sustained_db, speech_db)
    if len(background):
        rise_db = _rise_over_background_db(samples, background, len(level_db))
        # The clearer the speech, the more a drifting room or an echo can be allowed for.
        needed_db = np.clip(np.median(rise_db[sustained_db >= speech_db]) / 5, *_NEEDED_RISE_DB)
        sounding &= rise_db > needed_db
        strong &= _sustained(rise_db) > needed_db + _NEEDED_RISE_DB[0]
    # Only a sound that lasts counts, and only in a segment that somewhere is strong.
    # That leaves out clicks, breaths and the swell of the room.
    speech = np.zeros_like(sounding)
    for start, stop in runs(_lasting(sounding), min_gap=_PAUSE_STEPS):
        speech[start:stop] = strong[start:stop].any()
    return speech


def _lasting(sounding: np.ndarray) -> np.ndarray:
    """Remove the sounds that are as short as a click, and fill the gaps that are."""
    lasting = np.zeros_like(sounding)
    for start, stop in runs(sounding, min_gap=_CLICK_STEPS):
        lasting[start:stop] = sounding[start:stop].sum() >= _CLICK_STEPS
    return lasting


def _sustained(track: np.ndarray) -> np.ndarray:
    """Remove the peaks that are as short as a click, by a morphological opening."""
    return scipy.ndimage.grey_opening(track, _CLICK_STEPS, mode="constant", cval=track.min())


def speech_level_db(sustained_db: np.ndarray) -> float:
    """Estimate the level of the stressed vowels. Amplitude weights make silence count little."""
    weights = 10 ** (sustained_db / 20)
    return float(np.quantile(sustained_db, 0.7, weights=weights, method="inverted_cdf"))


def _background_steps(
    samples: np.ndarray, level_db: np.ndarray, sustained_db: np.ndarray, speech_db: float
) -> np.ndarray:
    """Find the steps of room noise, which are quiet, steady and unvoiced. A clip may have none."""
    ceiling_db = scipy.ndimage.maximum_filter1d(sustained_db, _PAUSE_STEPS)
    floor_db = scipy.ndimage.minimum_filter1d(level_db, _PAUSE_STEPS)
    steady = (floor_db > speech_db - _DIGITAL_SILENCE_DB) & (ceiling_db - floor_db < 8)
    core = np.flatnonzero(sustained_db > speech_db - _CORE_RANGE_DB)
    inside = np.zeros_like(steady)
    inside[core[0] : core[-1] + 1] = True
    # Pauses come first: what precedes the speech may be padding, or a microphone waking up.
    quiet = ceiling_db < speech_db - 6
    # Last, the whole take may be steady noise, though not on the evidence of one short vowel.
    for where, least in ((quiet & inside, 1), (quiet & ~inside, 1), (~quiet, 2 * _PAUSE_STEPS)):
        steps = np.flatnonzero(steady & where)
        if len(steps) < least:
            continue
        steps = steps[ceiling_db[steps] < np.quantile(ceiling_db[steps], 0.1) + 3]
        # Mains hum is periodic too, so it is filtered out, unless these steps may be the voice.
        cutoff_hz, floor_hz = (300, 60) if quiet[steps[0]] else (120, 45)
        probes = steps[np.linspace(0, len(steps) - 1, _N_PROBES).astype(int)]
        if _majority(periodicity_at(samples, step, cutoff_hz, floor_hz) < 0.45 for step in probes):
            return steps
    return np.empty(0, int)


def _majority(votes: Iterable[bool]) -> bool:
    """Take the majority of `_N_PROBES` votes, and stop computing them once it is decided."""
    tally: Counter[bool] = Counter()
    for vote in votes:
        tally[vote] += 1
        if tally[vote] > _N_PROBES // 2:
            break
    return tally[True] > tally[False]


def periodicity_at(samples: np.ndarray, step: int, cutoff_hz: float, floor_hz: int) -> float:
    """The highest autocorrelation of the 60 ms around `step`, over the lags of a voice's pitch."""
    excerpt = high_pass(samples[max(0, step - 3) * _STEP :][: 6 * _STEP], cutoff_hz)
    lags = np.arange(RATE_HZ // 600, RATE_HZ // floor_hz)
    products = np.correlate(np.concatenate([excerpt, np.zeros(lags[-1])]), excerpt)
    return float((products[lags] / (1 - lags / len(excerpt))).max() / (products[0] + 1e-30))


def _rise_over_background_db(
    samples: np.ndarray, background: np.ndarray, n_steps: int
) -> np.ndarray:
    """How far each step's spectrum stands over the room's, averaged over the bands.

    A weak consonant hardly adds to the total level of a noisy room, but shows in its own bands.
    """
    padded = np.pad(samples, _STEP, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 3 * _STEP)[::_STEP][:n_steps]
    window = np.hanning(3 * _STEP).astype(np.float32)
    edges = np.round(np.array(veto.BAND_EDGES_HZ) * 3 * STEP_S).astype(int)
    blocks = np.array_split(frames, 1 + n_steps // 1000)
    spectra = (np.fft.rfft(block * window, norm="ortho") for block in blocks)
    power = np.concatenate([np.add.reduceat(np.abs(each) ** 2, edges, axis=1) for each in spectra])
    power = scipy.ndimage.convolve1d(power, [1, 1, 1], axis=0, mode="nearest")
    room = np.median(power[background], axis=0)
    room = np.maximum(room, room.max() * 1e-4) + 1e-30  # A telephone leaves some bands empty.
    return 10 * np.log10(np.maximum(power / room, 1)).mean(axis=1)


def _webrtc_speech(samples: np.ndarray, speech_db: float) -> np.ndarray:
    """Ask WebRTC's detector about each step, at one level, since it is swayed by gain."""
    import webrtcvad

    levelled = (samples - samples.mean()) * 10 ** ((_WEBRTC_LEVEL_DB - speech_db) / 20)
    steps = levelled[: len(samples) // _STEP * _STEP].reshape(-1, _STEP)
    detector = webrtcvad.Vad(_WEBRTC_MODE)
    pcm = np.round(steps.clip(-1, 1) * 32767).astype(np.int16)
    return _lasting(np.array([detector.is_speech(step.tobytes(), RATE_HZ) for step in pcm]))


def _clac_segments(samples: np.ndarray) -> list[Segment]:
    import auditok

    regions = auditok.split(
        samples.astype(np.float32).tobytes(),
        sampling_rate=RATE_HZ,
        sample_width=4,
        channels=1,
        energy_threshold=65,
        min_dur=0.2,
        max_dur=5,
        max_silence=0.3,
    )
    spans = ((region.start or 0, len(region) / RATE_HZ) for region in regions)
    return [Segment(round(start_s, 3), round(start_s + length_s, 3)) for start_s, length_s in spans]
