"""Speak the `text` of every task, form and item that has an `audio` file, with a Piper voice.

    pip install piper-tts
    python -m speechnorms.hit_templates.make_sounds my-study/study.toml

Only missing files are made, so delete a sound to make it anew. Piper varies from run to run, and
a new sound is a new stimulus: listen to each one, and finish them before the study starts.
"""

import argparse
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
UNHURRIED = SynthesisConfig(length_scale=1.25, noise_scale=0.5, noise_w_scale=0.4)
LEVEL_DBFS = -24  # This is the RMS level of each sentence.
SILENCE_DB = -35  # Sound this far below a sentence's loudest 10 ms is trimmed from its ends.
LEAD_IN_S = 0.3  # Wireless headphones can swallow the start of a sound.
PAUSE_S = 0.6


def spoken_parts(section: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "audio" in section:
        yield section
    for key in ("tasks", "forms", "items"):
        for part in section.get(key, []):
            yield from spoken_parts(part)


def speak(voice: PiperVoice, text: str) -> np.ndarray:
    """The sound ends with the last word, because the answer's latency counts from there."""
    pieces: list[np.ndarray] = []
    for sentence in voice.synthesize(text, UNHURRIED):
        samples = sentence.audio_float_array
        power = np.convolve(samples**2, np.ones(sentence.sample_rate // 100), "same")
        audible = np.flatnonzero(power > power.max() * 10 ** (SILENCE_DB / 10))
        samples = samples[audible[0] : audible[-1] + 1]
        pieces.append(np.zeros(round((PAUSE_S if pieces else LEAD_IN_S) * sentence.sample_rate)))
        pieces.append(samples * 10 ** (LEVEL_DBFS / 20) / np.sqrt(np.mean(samples**2)))
    return np.concatenate(pieces)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study_toml", type=Path)
    parser.add_argument("--voice", default=VOICE, help="a model's path in rhasspy/piper-voices")
    options = parser.parse_args()
    files = [hf_hub_download("rhasspy/piper-voices", options.voice + end) for end in ("", ".json")]
    voice = PiperVoice.load(files[0], config_path=files[1])
    for part in spoken_parts(tomllib.loads(options.study_toml.read_text(encoding="utf-8"))):
        path = options.study_toml.parent / part["audio"]
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, speak(voice, part["text"]), voice.config.sample_rate)
            print(path)


if __name__ == "__main__":
    main()
