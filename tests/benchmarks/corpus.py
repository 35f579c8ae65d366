"""Time and memory of `measure` with every group, on an hour of real voices.

    python -m tests.benchmarks.corpus DATA_FOLDER

The hour has the kinds and lengths of the clac battery, as 48 kHz WAV. Linux and macOS only.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from speechnorms.analysis.audio import RATE_HZ, resample
from speechnorms.analysis.features.catalogue import ACOUSTIC_GROUPS, GROUPS
from speechnorms.collector.study import create_study
from tests.benchmarks.takes import Material, good_take
from tests.benchmarks.waiting import SPEECH_S
from tests.collector.helpers import COMMAND

FILE_HZ = 48_000
CLAC_HOURS = 100
# Run from a small process, since a child's peak memory starts from its parent's.
PEAK_OF_COMMAND = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def write_take(path, samples, rng):
    loud = resample(samples, RATE_HZ, FILE_HZ)
    hiss = 1e-4 * rng.standard_normal(len(loud), dtype=np.float32)  # also makes each file distinct
    soundfile.write(path, (loud + hiss).clip(-1, 1), FILE_HZ, subtype="PCM_16")


def write_manifest(path, rows):
    path.write_text("path,speaker,task,kind\n" + "".join(f"{','.join(row)}\n" for row in rows))
    return path


def measure(manifest, out, jobs):
    """The seconds taken, and the largest process's peak memory in MB."""
    start = time.perf_counter()
    command = [COMMAND, "measure", manifest, "-o", manifest.with_name(out), "--jobs", str(jobs)]
    command += ["--groups", ",".join(n for n in ACOUSTIC_GROUPS if not GROUPS[n].is_vector)]
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK_OF_COMMAND, *command]))
    return time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def write_corpora(data, folder):
    material, rng = Material(data, "held-out"), np.random.default_rng(0)
    tasks = create_study(folder / "study").tasks
    rows, total_s = [], 0
    while total_s < 3600:
        speaker = f"s{len(rows)}"
        for task in tasks:
            samples = good_take(task.prompt.kind, material, rng, SPEECH_S.get(task.name)).samples
            rows.append((f"{len(rows)}.wav", speaker, task.name, task.prompt.kind))
            write_take(folder / rows[-1][0], samples, rng)
            total_s += len(samples) / RATE_HZ
    write_manifest(folder / "all.csv", rows)
    write_manifest(folder / "tenth.csv", rows[: len(rows) // 10])
    for minutes in (2, 20):
        talk = np.resize(good_take("reading", material, rng, 40).samples, minutes * 60 * RATE_HZ)
        write_take(folder / f"long{minutes}.wav", talk, rng)
        write_manifest(folder / f"long{minutes}.csv", [(f"long{minutes}.wav", "s", "t", "reading")])


def main(data, folder):
    write_corpora(data, folder)
    total_s = sum(soundfile.info(path).duration for path in folder.glob("[0-9]*.wav"))
    one_s, _ = measure(folder / "all.csv", "one.csv", 1)
    two_s, memory_mb = measure(folder / "all.csv", "two.csv", 2)
    again_s, _ = measure(folder / "all.csv", "two.csv", 2)
    print(f"{total_s / 60:.0f} min of audio: one job {one_s:.1f} s, two jobs {two_s:.1f} s")
    print(f"Two jobs give {one_s / two_s:.2f} times one. Run again: {again_s:.1f} s")
    print(f"{CLAC_HOURS} hours on two jobs: {two_s * CLAC_HOURS * 60 / total_s:.0f} min")
    _, tenth_mb = measure(folder / "tenth.csv", "part.csv", 2)
    print(f"Peak memory: {tenth_mb:.0f} MB for a tenth of the corpus, {memory_mb:.0f} MB for all")
    for minutes in (2, 20):
        taken_s, memory_mb = measure(folder / f"long{minutes}.csv", f"out{minutes}.csv", 1)
        print(f"One take of {minutes} min: {taken_s:.1f} s, {memory_mb:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
