"""Real voices put through other rooms, noises, microphones, codecs and overloaded inputs.

Speakers, rooms, noises and microphones are each split in two, as in `takes`.
"""

import csv
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal

from speechnorms.analysis.audio import RATE_HZ, read_audio, resample
from tests.benchmarks.takes import HALVES, Material, _generator, _grouped, _loud, _with_noise
from tests.signals import write_audio

CLEAN = "as recorded"
_ROOMS = {"tuning": ("booth", "office"), "held-out": ("kitchen", "lecture")}
# Each simulated room has a reverberation time in seconds, and a direct-to-reverberant ratio in dB.
_SIMULATED = {"tuning": ((0.25, 0), (1.0, 5)), "held-out": ((0.3, -2), (1.3, 2))}


def voices(folder, half):
    """Give the kind, speaker, sex and samples of each reading and each healthy vowel."""
    material, sexes = Material(folder, half), {}
    for name in ("speechocean762/manifest", "speechocean_voices/manifest", "healthy_vowels"):
        with (Path(folder) / f"{name}.csv").open(encoding="utf-8") as file:
            sexes |= {row["speaker"]: row["sex"] for row in csv.DictReader(file)}
    sentences = [*material.sentences, *material.more_sentences]
    for speaker, clips in _grouped(sentences, lambda clip: clip.speaker).items():
        if speaker in sexes:
            yield "reading", speaker, sexes[speaker], np.concatenate([c.samples for c in clips[:3]])
    for clip in material.vowels:
        if clip.speaker in sexes:  # These are trimmed, so they get a quiet start and end.
            samples = np.pad(clip.samples[: 4 * RATE_HZ], RATE_HZ // 2)
            hiss = _generator(clip.speaker).standard_normal(len(samples))
            yield "vowel", clip.speaker, sexes[clip.speaker], _with_noise(samples, hiss, 60)


def conditions(folder, half):
    """Name each condition by its family and its case. It is a function of samples and an `rng`."""
    material, found = Material(folder, half), {(CLEAN, ""): lambda samples, rng: samples}
    for path in sorted(Path(folder, "air_rooms").glob("*.flac")):
        if path.stem.split("_")[1] in _ROOMS[half]:
            found["room", path.stem] = _through([read_audio(path).samples])
    for time_s, direct_db in _SIMULATED[half]:
        rooms = [simulated_room(time_s, direct_db, np.random.default_rng(n)) for n in range(8)]
        found["room", f"simulated, {time_s} s"] = _through(rooms)
    tones = [clip.samples for clip in material.rooms]
    hisses = [np.random.default_rng(0).standard_normal(20 * RATE_HZ)]
    hisses.append(signal.lfilter([1], [1, -0.9], hisses[0]))
    for snr_db in (30, 15):
        found["noise", f"room tone, {snr_db} dB"] = _among(tones, snr_db)
        found["noise", f"hiss, {snr_db} dB"] = _among(hisses, snr_db)
    found["noise", "hiss, 22 dB"] = _among(hisses, 22)
    found["noise", "esc10, 15 dB"] = _among([clip.samples for clip in material.noises], 15)
    if half == "held-out":
        found |= _never_tuned_to(material)
    microphones = sorted(Path(folder, "micirp").glob("*.flac"))[HALVES.index(half) :: 2]
    found["microphone", "micirp"] = _through([read_audio(path).samples for path in microphones])
    found["codec", "Opus"], found["codec", "MP3"] = _coded(".ogg"), _coded(".mp3")
    found["bandwidth", "8 kHz"] = lambda samples, rng: _at_8_khz(samples)
    line = signal.butter(4, [300, 3400], "bandpass", fs=RATE_HZ, output="sos")
    found["bandwidth", "telephone"] = lambda samples, rng: _at_8_khz(signal.sosfilt(line, samples))
    for pct in (1, 5):
        found["clipping", f"{pct}%"] = _clipping(pct / 100)
    return found


def _never_tuned_to(material):
    """Give rooms and noises that were first tried when all limits were already fixed."""

    def any_room(samples, rng):
        room = simulated_room(rng.uniform(0.2, 1.2), rng.uniform(-5, 15), rng)
        return _through([room])(samples, rng)

    talkers = [clip.samples / clip.samples.std() for clip in material.counts]
    babble = sum(np.resize(each[RATE_HZ:], 20 * RATE_HZ) for each in talkers)
    phases = 2 * np.pi * np.arange(20 * RATE_HZ) / RATE_HZ
    hums = [sum(np.sin(n * hz * phases + n**2) / n for n in range(1, 12)) for hz in (50, 60)]
    return {
        ("new", "any room"): any_room,
        ("new", "babble, 15 dB"): _among([babble], 15),
        ("new", "mains hum, 15 dB"): _among(hums, 15),
    }


def simulated_room(time_s, direct_db, rng):
    """An impulse, and noise that falls by 60 dB in `time_s`."""
    times_s = np.arange(round(time_s * RATE_HZ)) / RATE_HZ
    tail = rng.standard_normal(len(times_s)) * 10 ** (-3 * times_s / time_s) * (times_s > 0.003)
    return np.r_[10 ** (direct_db / 20), tail / np.linalg.norm(tail)]


def _through(responses):
    def convolved(samples, rng):
        response = responses[rng.integers(len(responses))]
        delay = max(0, int(np.abs(response).argmax()) - 32)
        heard = signal.fftconvolve(samples, response)[delay : delay + len(samples)]
        return 0.7 * heard / np.abs(heard).max()

    return convolved


def _among(noises, snr_db):
    return lambda samples, rng: _with_noise(samples, noises[rng.integers(len(noises))], snr_db)


def _coded(suffix):
    def coded(samples, rng):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"take{suffix}")
            write_audio(path, resample(samples, RATE_HZ, 48_000), 48_000)
            audio = read_audio(path)
            return resample(audio.samples, audio.rate_hz)

    return coded


def _at_8_khz(samples):
    return resample(resample(samples.astype(np.float32), RATE_HZ, 8000), 8000)


def _clipping(share):
    def clipped(samples, rng):
        limit = np.quantile(np.abs(samples[_loud(samples)]), 1 - share)
        return np.clip(samples / limit, -1, 1)

    return clipped
