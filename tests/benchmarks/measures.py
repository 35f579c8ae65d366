"""The voice group against Praat, and pauses against TextGrids, on real recordings.

Run as `python -m tests.benchmarks.measures DATA_FOLDER`.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
from parselmouth.praat import call

from speechnorms.analysis.audio import RATE_HZ, read_audio, resample
from speechnorms.analysis.features.timing import timing_features
from speechnorms.analysis.features.voice import voice_features
from speechnorms.analysis.segments import MIN_PAUSE_S
from tests.praat import praat_voice


def load(path):
    recording = read_audio(path)
    return resample(recording.samples, recording.rate_hz)


def voice(data):
    for name in ("voiced", "parkinson_ah", "voiceome"):
        rows = pd.read_csv(data / name / "manifest.csv").query("kind == 'vowel'")
        errors, audio_s, cpu_s = [], 0, 0
        for path in rows["path"]:
            samples = load(data / name / path)
            began = time.process_time()
            measured = voice_features(samples, kind="vowel")
            cpu_s += time.process_time() - began
            audio_s += len(samples) / RATE_HZ
            if measured.stretch:
                oracle = praat_voice(samples, *measured.stretch)
                errors.append(max(abs(measured.values[k] / v - 1) for k, v in oracle.items()))
        print(
            f"{name}: stable stretch in {len(errors)} of {len(rows)} vowels; "
            f"{sum(e < 0.001 for e in errors)} within 0.1% of Praat on every measure, "
            f"worst {max(errors):.2%}; {audio_s / cpu_s:.0f} times real time"
        )


def aligned_pause_proportion(textgrid):
    grid = parselmouth.read(str(textgrid))
    words = np.array(
        [
            [call(grid, f"Get {edge} time of interval", 1, i) for edge in ("start", "end")]
            for i in range(1, call(grid, "Get number of intervals", 1) + 1)
            if call(grid, "Get label of interval", 1, i).strip()
        ]
    )
    gaps_s = (words[1:, 0] - words[:-1, 1]).round(3)
    return gaps_s[gaps_s >= MIN_PAUSE_S].sum() / (words[-1, 1] - words[0, 0])


def pause_proportion(samples, segmenter="adaptive"):
    stored = np.round(samples * 32768) / 32768
    return timing_features(stored, segmenter=segmenter).values.get("pause_proportion", np.nan)


def pauses(data):
    takes = [
        (load(path), aligned_pause_proportion(path.with_suffix(".TextGrid")))
        for path in sorted((data / "mfa_spontaneous").glob("*.flac"))
    ]
    for samples, aligned in takes:
        for segmenter in ("adaptive", "clac"):
            found = [pause_proportion(samples * 10 ** (db / 20), segmenter) for db in (0, -10, -20)]
            print(f"TextGrid {aligned:.3f}; {segmenter} at 0, -10, -20 dB: {np.round(found, 3)}")
    for name in ("room_tone", "esc10"):
        noises = [load(data / name / p) for p in pd.read_csv(data / name / "manifest.csv")["path"]]
        for snr_db in (20, 10):
            errors = []
            for samples, aligned in takes:
                for noise in noises:
                    gain = samples.std() / noise.std() * 10 ** (-snr_db / 20)
                    noisy = samples + gain * np.resize(noise, len(samples))
                    errors.append(abs(pause_proportion(noisy) - aligned))
            print(
                f"{name} at {snr_db} dB: error median {np.nanmedian(errors):.3f}, worst "
                f"{np.nanmax(errors):.3f}; missing in {np.isnan(errors).sum()} of {len(errors)}"
            )


if __name__ == "__main__":
    pauses(Path(sys.argv[1]))
    voice(Path(sys.argv[1]))
