"""What `speed` compares us with, each as a researcher's own script would do it.

Run as `python -m tests.benchmarks.rivals parselmouth|opensmile FOLDER OUT_CSV`.
"""

import csv
import math
import statistics
import sys
import warnings
from itertools import pairwise
from pathlib import Path


def usual_recipe(paths):
    import parselmouth

    warnings.simplefilter("ignore", parselmouth.PraatWarning)  # that a vowel has no silences
    for path in paths:
        sound = parselmouth.Sound(str(path))
        yield {"path": path.name, **voice(sound), **formants(sound), **rhythm(sound)}


def voice(sound):
    from tests.praat import praat_voice

    return praat_voice(sound.values[0], sound.xmin, sound.xmax)


def formants(sound):
    """F1 to F4 at steps of 2.5 ms, read at each glottal pulse."""
    from parselmouth.praat import call

    pulses = call(sound, "To PointProcess (periodic, cc)", 75, 600)
    tracks = call(sound, "To Formant (burg)", 0.0025, 5, 5500, 0.025, 50)
    found = {number: [] for number in (1, 2, 3, 4)}
    for pulse in range(1, call(pulses, "Get number of points") + 1):
        time_s = call(pulses, "Get time from index", pulse)
        for number, values in found.items():
            value = call(tracks, "Get value at time", number, time_s, "Hertz", "Linear")
            if not math.isnan(value):
                values.append(value)
    return {
        f"f{number}_{summary.__name__}_hz": summary(values or [math.nan])
        for number, values in found.items()
        for summary in (statistics.fmean, statistics.median)
    }


def rhythm(sound):
    """Syllable nuclei after de Jong and Wempe (2009): voiced peaks of intensity before a dip."""
    from parselmouth.praat import call

    intensity = sound.to_intensity(50)
    top_db = call(intensity, "Get maximum", 0, 0, "Parabolic")
    threshold_db = call(intensity, "Get quantile", 0, 0, 0.99) - 25
    grid = call(intensity, "To TextGrid (silences)", threshold_db - top_db, 0.3, 0.1, "", "speech")
    contour = call(call(intensity, "Down to Matrix"), "To Sound (slice)", 1)
    peaks = call(contour, "To PointProcess (extrema)", "Left", "yes", "no", "Sinc70")
    n_peaks = call(peaks, "Get number of points")
    times_s = [call(peaks, "Get time from index", i + 1) for i in range(n_peaks)]
    loud = [t for t in times_s if call(contour, "Get value at time", t, "Cubic") > threshold_db]
    pitch = sound.to_pitch_ac(0.02, 30, 4, False, 0.03, 0.25, 0.01, 0.35, 0.25, 450)
    n_syllables = 0
    for time_s, next_s in pairwise(loud):
        peak_db = call(intensity, "Get value at time", time_s, "Cubic")
        if peak_db - call(intensity, "Get minimum", time_s, next_s, "None") > 2:
            interval = call(grid, "Get interval at time", 1, time_s)
            sounding = call(grid, "Get label of interval", 1, interval) == "speech"
            n_syllables += sounding and not math.isnan(pitch.get_value_at_time(time_s))
    return {"speech_rate_per_s": n_syllables / sound.duration}


def egemaps(paths):
    import opensmile

    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    for path in paths:
        yield {"path": path.name, **smile.process_file(str(path)).iloc[0]}


if __name__ == "__main__":
    name, folder, out = sys.argv[1:]
    rival = {"parselmouth": usual_recipe, "opensmile": egemaps}[name]
    rows = list(rival(sorted(Path(folder).glob("*.wav"))))
    with Path(out).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
