"""Praat's own CPPS, with the settings that the docs name."""

import parselmouth
from parselmouth.praat import call


def praat_cpps_db(samples, stretch, top_hz):
    cut = samples[round(stretch.start_s * 16_000) : round(stretch.end_s * 16_000)]
    sound = parselmouth.Sound(cut.astype(float), 16_000)
    cepstrogram = call(sound, "To PowerCepstrogram", 60, 0.002, top_hz, 50)
    settings = ("no", 0.01, 0.001, 60, 330, 0.05, "Parabolic", 0.001, 0.05, "Straight", "Robust")
    return call(cepstrogram, "Get CPPS", *settings)
