"""Word errors and wall time of `measure`, beside the release and faster-whisper's defaults.

Run as `python -m tests.benchmarks.transcription DATA_FOLDER`, on an idle machine. Both versions run
the whole command with its defaults. faster-whisper only transcribes, with the same converted model,
and is told the language. Running speech is each speaker's recordings joined into takes of up to
about a minute. The sounds without speech go through this checkout alone, and are not timed.

Before words are compared, both texts lose their case, punctuation, apostrophes, bracketed notes
and the fillers "uh" and "um"; hyphens part words; whole numbers and "Mr" are spelt out.
"""

import argparse
import re
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from faster_whisper import WhisperModel
from rapidfuzz.distance import Levenshtein
from unicode_rbnf import RbnfEngine

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.transcribe.models import model_folder
from speechnorms.analysis.transcribe.transcript import DEFAULT_MODEL
from tests.benchmarks.measures import load
from tests.benchmarks.release import sides
from tests.collector.helpers import COMMAND

SPEECH = ("librivox", "vctk_rainbow", "mfa_spontaneous", "speechocean762", "voiceome")
NOISES = ("room_tone", "esc10")
VOWELS = ("voiced", "parkinson_ah")
PARTS = ("running", "sentences", "noises")
MIN_JOINED_S = 45
_NUMBERS = RbnfEngine.for_language("en")


def words(text):
    text = re.sub(r"\[.*?\]|<.*?>|['\u2019]", "", text.lower())
    text = re.sub(r"\d+", lambda number: f" {_NUMBERS.format_number(int(number[0])).text} ", text)
    found = re.findall(r"[^\W_]+", text)
    return ["mister" if word == "mr" else word for word in found if word not in ("uh", "um")]


def takes(data, names, step):
    """Every `step`th take of each set, with what was said in it."""
    sets = []
    for name in names:
        rows = pd.read_csv(data / name / "manifest.csv", dtype=str).fillna("")
        rows["said"] = rows.get("transcript", rows.get("text", ""))
        if name in SPEECH:
            rows = rows.query("said != '' and kind != 'ddk'")
        rows = rows[::step]
        paths = [str((data / name / path).resolve()) for path in rows.path]
        sets.append(pd.DataFrame({"set": name, "path": paths, "said": rows.said}))
        sets[-1]["speaker"] = rows.get("speaker")
    return pd.concat(sets, ignore_index=True)


def running_speech(sentences, folder):
    """Join each speaker's takes, and start a new take once one is MIN_JOINED_S long."""
    rows = []
    for (name, _), own in sentences.groupby(["set", "speaker"]):
        sound, said = np.zeros(0), []
        for n, take in enumerate(own.itertuples(), 1):
            sound, said = np.r_[sound, load(Path(take.path))], [*said, take.said]
            if len(sound) >= MIN_JOINED_S * RATE_HZ or n == len(own):
                soundfile.write(path := folder / f"{len(rows)}.flac", sound, RATE_HZ)
                rows.append({"set": name, "path": str(path), "said": " ".join(said)})
                sound, said = np.zeros(0), []
    return pd.DataFrame(rows)


def measured(side, paths, options=()):
    # The command runs in an empty folder, where no earlier run's transcripts are found.
    with tempfile.TemporaryDirectory() as folder:
        rows = pd.DataFrame({"path": paths, "speaker": range(len(paths))})
        rows = rows.assign(task="talk", kind="spontaneous", language="en")
        rows.to_csv(Path(folder, "manifest.csv"), index=False)
        arguments = ["measure", "manifest.csv", "-o", "features.csv", *options]
        side.run(COMMAND, *arguments, cwd=folder, capture_output=True)
        table = pd.read_csv(Path(folder, "features.csv"), dtype=str).fillna("")
    failed = table.transcript_source == ""
    if failed.any():  # A failure must not pass for silence.
        raise SystemExit(f"Not transcribed: {list(table.path[failed])}")
    return list(table.transcript)


def faster_whisper(paths):
    whisper = WhisperModel(str(model_folder(DEFAULT_MODEL)))
    return ["".join(s.text for s in whisper.transcribe(path, language="en")[0]) for path in paths]


def compare(title, speech, ways):
    audio_s = sum(soundfile.info(path).duration for path in speech.path)
    print(f"\n{title}: {len(speech)} takes, {audio_s:.0f} s", flush=True)
    said = speech.said.map(words)
    counts = pd.DataFrame({"set": speech.set, "words": said.map(len)})
    for name, way in ways.items():
        start_s = time.perf_counter()
        heard = way(list(speech.path))
        wall_s, n_ends = time.perf_counter() - start_s, len(re.findall(r"[.?!]+", " ".join(heard)))
        print(f"{name}: {wall_s:.1f} s, {n_ends} sentence ends", flush=True)
        counts[name] = list(map(Levenshtein.distance, said, map(words, heard)))
    table = counts.groupby("set").sum()
    table.loc["all"] = table.sum()
    for name in ways:
        table[f"{name} %"] = (100 * table[name] / table.words).round(1)
    print(table.to_string(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--models", nargs="+", default=[], help="others to try in this checkout")
    options = parser.parse_args()
    for model in (DEFAULT_MODEL, *options.models):
        model_folder(model)  # It is downloaded off the clock.
    with sides() as both, tempfile.TemporaryDirectory() as folder:
        ways = {side.name: partial(measured, side) for side in both}
        for model in options.models:
            ways[model] = partial(measured, both[1], options=["--model", model])
        if "running" in options.parts:
            speech = running_speech(takes(options.data, SPEECH, 1), Path(folder))
            is_learner = speech.set == "speechocean762"
            compare("Native speech", speech[~is_learner], ways | {"faster-whisper": faster_whisper})
            compare("Learners' speech", speech[is_learner], ways)
        if "sentences" in options.parts:
            compare("Takes as they are", takes(options.data, SPEECH, 1), ways)
        if "noises" in options.parts:
            sounds = pd.concat([takes(options.data, NOISES, 1), takes(options.data, VOWELS, 2)])
            sounds["heard"] = measured(both[1], list(sounds.path), ["--groups", "lexical"])
            for name, rows in sounds.groupby("set"):
                heard = [text for text in rows.heard if text]
                print(f"{name}: words in {len(heard)} of {len(rows)} sounds", *heard)


if __name__ == "__main__":
    main()
