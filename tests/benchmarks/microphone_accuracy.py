"""How often the microphone test misses a speaker, takes a room for one, or gives wrong advice.

    python -m tests.benchmarks.microphone_accuracy DATA_FOLDER [--half tuning]    # needs Node

Node runs the page's own detector on 8 s of 16-bit sound at 48 kHz. A speaker starts after 0.2 to
1.5 s of room, and is cut off after 2.5 s, which is the first half of the test phrase. The
baseline asks only for 0.3 s of sound above the quietest moments.

The server's advice is asked for 4 s of each speaker in each condition.
"""

import argparse
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from speechnorms.analysis.audio import RATE_HZ, resample
from speechnorms.analysis.prompts import Prompt
from speechnorms.collector.verdicts.microphone_test import fault_of
from tests.analysis.checks.spoken import whispered
from tests.benchmarks import degraded
from tests.benchmarks.takes import (
    HALVES,
    Material,
    Take,
    _grouped,
    _loud,
    _paced,
    _rms,
    _with_noise,
    trimmed,
    under,
)

DEVICE_HZ = 48_000
LISTENING_S = 8
PHRASE_S = 2.5
WHOLE_PHRASE_S = 4
DETECTOR = Path(__file__).parents[2] / "collector/web/static/voice-detector.js"
# The detector is imported by its text, as Node would not take a bare .js file for a module.
_DRIVER = """
import { readFileSync } from "node:fs";
const [path, rate, seconds] = process.argv.slice(1);
const source = readFileSync(path, "base64");
const { VoiceDetector } = await import(`data:text/javascript;base64,${source}`);
const all = new Int16Array(new Uint8Array(readFileSync(0)).buffer);
for (let start = 0; start < all.length; start += rate * seconds) {
  const detector = new VoiceDetector(Number(rate));
  for (let at = start; at < start + rate * seconds && !detector.heard; at += 512) {
    detector.add(all.subarray(at, at + 512));
  }
  console.log(Number(detector.heard));
}
"""
_CONDITIONS = {
    "quiet": "quiet, -55 to -40 dBFS",
    "telephone": "telephone band",
    "slow": "slow",
    "fast": "fast",
}
_CRIES = ("baby_cry", "dog_bark", "person_sneeze", "rooster")


def _in_a_room(samples, rng):
    speech = trimmed(samples)[: int(PHRASE_S * RATE_HZ)]
    sound = 1e-4 * rng.standard_normal(LISTENING_S * RATE_HZ)
    start = int(rng.uniform(0.2, 1.5) * RATE_HZ)
    sound[start : start + len(speech)] += speech
    return sound


def voices(material, rng):
    for clip in material.vowels:
        yield "held vowels, most of them disordered", _in_a_room(clip.samples, rng)
    for clip in material.crowd:
        yield "counting, on people's own devices", _in_a_room(clip.samples, rng)
    for clip in [*material.sentences, *material.more_sentences]:
        yield "sentences, most of them accented", _in_a_room(clip.samples, rng)
    steady = [*material.rooms, *(clip for clip in material.noises if clip.group == "rain")]
    for clip in material.sentences:
        take = Take(Prompt(kind="reading"), clip.samples, "")
        for condition, name in _CONDITIONS.items():
            yield name, _in_a_room(under(condition, take, material, rng).samples, rng)
        for name, factor in (("played 30% lower", 0.7), ("played 50% higher", 1.5)):
            shifted = resample(clip.samples, round(factor * RATE_HZ))
            yield name, _in_a_room(shifted, rng)
        sound = _in_a_room(clip.samples, rng)
        yield "through a noise gate", np.where(_is_loud(sound), sound, 0)
        for snr_db in (10, 5):
            noise = steady[rng.integers(len(steady))].samples
            name = f"{snr_db} dB above room tone or rain"
            yield name, _with_noise(sound, noise, snr_db)
        whisper = 0.2 * whispered(clip.samples)
        yield "whispered (simulated), 14 dB down", _in_a_room(whisper, rng)


def _is_loud(sound):
    levels = sound.reshape(-1, RATE_HZ // 50).std(axis=1)
    return np.repeat(levels > levels.max() / 30, RATE_HZ // 50)


def noises(material):
    """Each 8 s of each recording, as it is and 20 dB louder or softer. Short ones are looped."""
    size = LISTENING_S * RATE_HZ
    for clip in [*material.rooms, *material.noises]:
        name = "cries, barks and sneezes" if clip.group in _CRIES else clip.group.replace("_", " ")
        for start in range(0, max(1, len(clip.samples) - size // 2), size):
            sound = np.resize(clip.samples[start : start + size], size)
            for gain in (1, 10 if clip.group == "room_tone" else 0.1):
                yield name, gain * sound


def _phrase(samples, rng, duration_s=WHOLE_PHRASE_S):
    """The start of a recording at -26 dBFS, with the silence that the page records around it."""
    speech = trimmed(samples)[: int(duration_s * RATE_HZ)]
    # The cut is faded slowly, or it would be the sharp stop that shows a room to be dry.
    speech = speech * np.minimum(1, np.arange(len(speech))[::-1] / (0.3 * RATE_HZ))
    speech *= 0.05 / _rms(speech[_loud(speech)])
    return np.pad(speech, (int(rng.uniform(0.2, 1.5) * RATE_HZ), int(0.8 * RATE_HZ)))


def _hoarse(speech):
    breath = np.resize(whispered(speech), len(speech))
    return speech + breath * _rms(speech) / _rms(breath)


def phrases(material, conditions, rng):
    """Unusual voices in a quiet room, and then ordinary ones in each of the `conditions`."""

    def quiet(samples):
        return samples + 3e-4 * rng.standard_normal(len(samples))  # This is -70 dBFS.

    for clip in material.vowels:
        yield "held vowels, most of them disordered", quiet(_phrase(clip.samples, rng))
    for clip in material.crowd:
        yield "counting, on people's own devices", clip.samples[: 4 * RATE_HZ]
    sentences = [*material.sentences, *material.more_sentences]
    for clips in _grouped(sentences, lambda clip: clip.speaker).values():
        speech = np.concatenate([trimmed(clip.samples) for clip in clips[:2]])
        phrase, stretch = _phrase(speech, rng), rng.uniform(1.5, 2)
        slow = _phrase(_paced(speech, stretch), rng, 6)
        whisper = _phrase(whispered(speech), rng)
        yield "hoarse: as much whisper as voice", quiet(_phrase(_hoarse(speech), rng))
        yield "1.5 to 2 times slower", quiet(slow)
        yield "whispered, 14 dB down", quiet(0.2 * whisper)
        yield "weak, 15 to 25 dB down", quiet(phrase / 10 ** rng.uniform(0.75, 1.25))
        for (family, case), apply in conditions.items():
            if family in ("clipping", "bandwidth"):  # These act on the background too.
                yield f"{family} {case}", apply(quiet(phrase), rng)
            elif family != "codec":
                yield f"{family} {case}", quiet(apply(phrase, rng))


def report_advice(material, conditions):
    faults = defaultdict(Counter)
    for name, sound in phrases(material, conditions, np.random.default_rng(0)):
        faults[name][fault_of(sound.astype(np.float32))] += 1
    columns = (None, "noise", "echo", "faint", "clipping", "narrow_band")
    print(f"\n| Phrase | n | no advice | {' | '.join(columns[1:])} |\n" + "|---" * 8 + "|")
    for name, counts in faults.items():
        print(f"| {name} | {counts.total()} | {' | '.join(str(counts[key]) for key in columns)} |")


def as_captured(sound):
    samples = resample(sound.astype(np.float32), RATE_HZ, DEVICE_HZ)[: LISTENING_S * DEVICE_HZ]
    return np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2")


def detector_hears(captured):
    command = ["node", "--input-type=module", "-e", _DRIVER, DETECTOR, DEVICE_HZ, LISTENING_S]
    pcm = np.concatenate(captured).tobytes()
    return [line == b"1" for line in subprocess.check_output(map(str, command), input=pcm).split()]


def baseline_hears(pcm):
    levels = pcm.reshape(-1, 512).std(axis=1) / 32768
    for end in range(28, len(levels), 4):
        low, high = np.quantile(levels[:end], [0.05, 0.97])
        threshold = np.clip(max(2.5 * low, high / 20), 0.0007, 0.02)
        if (levels[:end] > threshold).sum() * 512 / DEVICE_HZ > 0.3:
            return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    options = parser.parse_args()
    material = Material(options.data, options.half)
    report_advice(material, degraded.conditions(options.data, options.half))
    for heading, sounds, is_voice in (
        ("Voices | Missed", voices(material, np.random.default_rng(0)), True),
        ("No voice | Taken for one", noises(material), False),
    ):
        groups = defaultdict(list)
        for name, sound in sounds:
            groups[name].append(as_captured(sound))
        print(f"\n| {heading} | Baseline |\n|---|---|---|")
        for name, captured in groups.items():
            ours = sum(heard != is_voice for heard in detector_hears(captured))
            theirs = sum(baseline_hears(pcm) != is_voice for pcm in captured)
            print(f"| {name} | {ours} of {len(captured)} | {theirs} |", flush=True)


if __name__ == "__main__":
    main()
