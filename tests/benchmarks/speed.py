"""CPU time of voice, formants and rhythm against the usual Parselmouth recipe and openSMILE.

Run as `python -m tests.benchmarks.speed DATA_FOLDER`, on Linux, with the `benchmarks` extra.
Each is a whole command on the same 16 kHz WAV files, start-up and worker processes included.
"""

import contextlib
import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from speechnorms.analysis.audio import RATE_HZ
from tests.benchmarks.measures import load

_PR_SET_CHILD_SUBREAPER = 36


def vowels(data):
    """Every second one, since the recipe alone needs two minutes for all."""
    for name in ("voiced", "parkinson_ah", "voiceome"):
        rows = pd.read_csv(data / name / "manifest.csv").query("kind == 'vowel'")[::2]
        for row in rows.itertuples():
            yield load(data / name / row.path), row.sex


def speech(data, total_s=300):
    """Takes of 20 to 45 s: monologues, and each reader's sentences joined."""
    for name in ("mfa_spontaneous", "librivox", "vctk_rainbow", "speechocean762"):
        for _, rows in pd.read_csv(data / name / "manifest.csv").groupby("speaker"):
            take = np.empty(0, np.float32)
            for path in rows["path"]:
                take = np.r_[take, load(data / name / path)][: 45 * RATE_HZ]
                if len(take) >= 20 * RATE_HZ:
                    yield take, rows["sex"].iloc[0]
                    if (total_s := total_s - len(take) / RATE_HZ) <= 0:
                        return
                    take = take[:0]


def write_corpus(folder, takes, kind):
    rows = []
    for index, (samples, sex) in enumerate(takes):
        soundfile.write(folder / f"{index}.wav", samples.clip(-1, 1), RATE_HZ, "PCM_16")
        row = {"path": f"{index}.wav", "speaker": index, "task": kind, "kind": kind, "sex": sex}
        rows.append(row | {"duration_s": len(samples) / RATE_HZ})
    manifest = pd.DataFrame(rows)
    manifest.to_csv(folder / "manifest.csv", index=False)
    return manifest


def cpu_s(*command):
    before = os.times()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()  # for the processes that the command left behind
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def compare(title, takes, kind):
    # A new folder each time, because `measure` reuses what it saved beside an earlier output.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        manifest = write_corpus(folder, takes, kind)
        rival = (sys.executable, "-m", "tests.benchmarks.rivals")
        ours = (Path(sys.executable).with_name("speechnorms"), "measure", folder, "--jobs", "1")
        commands = {
            "speechnorms": (*ours, "--groups", "voice,formants,rhythm", "-o"),
            "Parselmouth recipe": (*rival, "parselmouth", folder),
            "openSMILE eGeMAPS": (*rival, "opensmile", folder),
        }
        audio_s, spent_s = manifest["duration_s"].sum(), {}
        print(f"{title}: {len(manifest)} takes, {audio_s:.0f} s")
        for tool, command in commands.items():
            out = folder / f"{tool}.csv"
            spent_s[tool] = cpu_s(*command, out)
            n_rows = pd.read_csv(out).filter(regex="(?i)^f0").notna().any(axis=1).sum()
            print(
                f"  {tool}: {spent_s[tool]:.2f} s of CPU, {audio_s / spent_s[tool]:.0f} times real "
                f"time, {spent_s[tool] / spent_s['speechnorms']:.1f} times ours; {n_rows} with F0"
            )


if __name__ == "__main__":
    # Orphans become our children, so that their time is counted too.
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("Cannot count the time of worker processes here.")
    compare("Vowels", vowels(Path(sys.argv[1])), "vowel")
    compare("Connected speech", speech(Path(sys.argv[1])), "spontaneous")
