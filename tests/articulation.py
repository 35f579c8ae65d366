"""Vowels of known formants and syllables at known times, and the rooms and lines they pass."""

import numpy as np
import parselmouth
from scipy import signal

from tests.signals import RATE_HZ

# F1 to F3 are Peterson and Barney's means; F4 and F5 are those of a plain tube.
VOWELS_HZ = {
    "male": {
        "a": (730, 1090, 2440, 3500, 4500),
        "e": (530, 1840, 2480, 3500, 4500),
        "i": (270, 2290, 3010, 3600, 4500),
        "u": (300, 870, 2240, 3500, 4500),
    },
    "female": {
        "a": (850, 1220, 2810, 3900, 4950),
        "e": (610, 2330, 2990, 4000, 4950),
        "i": (310, 2790, 3310, 4100, 4950),
        "u": (370, 950, 2670, 3900, 4950),
    },
}
F0_HZ = {"male": 110, "female": 190}


def _resonated(source, formants_hz):
    for number, centre_hz in enumerate(formants_hz):
        radius = np.exp(-np.pi * (70 + 30 * number) / RATE_HZ)
        poles = [1, -2 * radius * np.cos(2 * np.pi * centre_hz / RATE_HZ), radius**2]
        source = signal.lfilter([sum(poles)], poles, source)
    return source


def tract_vowel(formants_hz, f0_hz, duration_s=2.0):
    """Harmonics that fall by 6 dB an octave, with a slight vibrato, through resonators."""
    times_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    phase = 2 * np.pi * np.cumsum(f0_hz * (1 + 0.02 * np.sin(2 * np.pi * 4 * times_s))) / RATE_HZ
    source = sum(np.sin(n * phase) / n for n in range(1, int(7700 / f0_hz)))
    # A real tract has further resonances, which hold up the top of the spectrum.
    samples = _resonated(source, (*formants_hz, formants_hz[-1] + 1100, formants_hz[-1] + 2200))
    return (0.1 * samples / samples.std()).astype(np.float32)


def low_passed(samples, edge_hz):
    taps = signal.firwin(401, edge_hz, window=("kaiser", 9), fs=RATE_HZ)
    return signal.fftconvolve(samples, taps, "same").astype(np.float32)


def praat_formants(samples, times_s, ceiling_hz):
    """The means and medians of Praat's To Formant (burg), read at these times."""
    sound = parselmouth.Sound(samples.astype(float), RATE_HZ)
    track = sound.to_formant_burg(0.0025, 5, ceiling_hz, 0.025, 50)
    found_hz = [[track.get_value_at_time(n, time_s) for time_s in times_s] for n in (1, 2, 3, 4)]
    return {
        f"f{number}_{name}_hz": statistic(values_hz)
        for number, values_hz in enumerate(found_hz, 1)
        for name, statistic in (("mean", np.nanmean), ("median", np.nanmedian))
    }


def _noise(duration_s, band_hz, rng):
    band = signal.butter(2, band_hz, "bandpass", fs=RATE_HZ, output="sos")
    samples = signal.sosfilt(band, rng.standard_normal(round(duration_s * RATE_HZ)))
    return samples / samples.std()


def stop_syllables(interval_s, rng, *, sex="male", devoiced=False):
    """Pa, ta and ka, each a burst, aspiration and a vowel. `devoiced` whispers the ta."""
    syllables = []
    for place, burst_hz in enumerate(((300, 1500), (3000, 6000), (1500, 2800))):
        voice = tract_vowel(VOWELS_HZ[sex]["a"], F0_HZ[sex], 0.5 * interval_s)
        if devoiced and place == 1:
            voice = 0.025 * _noise(0.35 * interval_s, (600, 3000), rng)
        voice = voice * signal.windows.tukey(len(voice), 0.5) * np.linspace(1, 0.6, len(voice))
        burst = 0.05 * _noise(0.01, burst_hz, rng)
        aspiration = 0.008 * _noise(0.15 * interval_s, (500, 4000), rng)
        syllables.append(np.r_[burst, aspiration, voice])
    return syllables


def syllable_train(syllables, onsets_s, gains_db=0.0):
    """The syllables in turn at these times, in faint hiss that lasts a second longer."""
    samples = 1e-4 * np.random.default_rng(0).standard_normal(round((onsets_s[-1] + 1) * RATE_HZ))
    for index, gain_db in enumerate(np.resize(gains_db, len(onsets_s))):
        syllable = syllables[index % len(syllables)]
        start = round(onsets_s[index] * RATE_HZ)
        samples[start : start + len(syllable)] += syllable * 10 ** (gain_db / 20)
    return samples


DDK_CONDITIONS = (
    "plain",
    "unequal",
    "reduced",
    "devoiced",
    "breath",
    "noise",
    "reverberation",
    "telephone",
)


def ddk_take(syllables, rate_per_s, condition, rng):
    """Eight seconds of slightly uneven syllables: the samples, and the syllables' onsets."""
    count = round(8 * rate_per_s)
    onsets_s = 0.4 + np.cumsum(rng.uniform(0.92, 1.08, count) / rate_per_s)
    gains_db = rng.uniform(-2, 2, count)
    if condition == "unequal":
        gains_db += np.resize([0, -10, -5], count) + np.linspace(0, -6, count)
    if condition == "reduced":
        short = syllables[1][: round(0.7 * len(syllables[1]))]
        syllables = [syllables[0], 0.2 * short * signal.windows.tukey(len(short)), *syllables[2:]]
    if condition == "breath":
        onsets_s[count // 2 :] += 0.8
    samples = syllable_train(syllables, onsets_s, gains_db)
    rms = samples.std()
    if condition == "breath":
        breath = 0.25 * rms * _noise(0.5, (500, 3000), rng) * np.hanning(RATE_HZ // 2)
        start = round((onsets_s[count // 2] - 0.65) * RATE_HZ)
        samples[start : start + len(breath)] += breath
    if condition == "noise":  # 10 dB under the take, and in the vowels' own band
        samples += 0.316 * rms * _noise(len(samples) / RATE_HZ, (100, 3000), rng)
    if condition == "reverberation":  # dies away in 0.5 s, and holds half the direct energy
        tail = rng.standard_normal(RATE_HZ // 2) * np.logspace(0, -3, RATE_HZ // 2)
        samples = signal.fftconvolve(samples, np.r_[1, tail / np.sqrt(2 * np.sum(tail**2))])
    if condition == "telephone":
        band = signal.butter(6, [300, 3400], "bandpass", fs=RATE_HZ, output="sos")
        samples = signal.sosfilt(band, samples)
    return samples.astype(np.float32), onsets_s
