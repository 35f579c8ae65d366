"""The time from a study's last visit to its norms, when the server has measured the others.

    python -m tests.benchmarks.idle DATA_FOLDER [--speakers 400] [--model NAME] [--no-release]

A real server measures four visits of the clac battery, in held-out real voices as 48 kHz FLAC. A
fifth visit then ends, and `export`, `measure` and `norms` are timed, beside the release's `measure`
and `norms` of the same five. The study is then filled up to `--speakers` with measured copies of
the four, and another last visit ends. Each copy has its own files, checksums and slightly moved
values, and takes 7 MB of disk twice. Linux only.
"""

import argparse
import hashlib
import io
import json
import resource
import shutil
import subprocess
import tempfile
import time
import uuid
import zlib
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import soundfile
from sqlalchemy import func, select

from speechnorms.analysis.audio import RATE_HZ, resample
from speechnorms.collector.models import (
    OWN_NORMS,
    Fingerprint,
    Measurement,
    Result,
    Speaker,
    Take,
    Visit,
    now,
)
from speechnorms.collector.results import make_norms, wait_for_results
from speechnorms.collector.results.runner import VISITS_PER_WORKER
from speechnorms.collector.runtime import open_study
from speechnorms.collector.study import create_study
from tests.benchmarks.release import sides
from tests.benchmarks.takes import Material, good_take
from tests.benchmarks.waiting import SPEECH_S
from tests.collector.helpers import running

FILE_HZ = 48_000
_MAIN = "from speechnorms.collector.cli import main; main()"
_MD5 = slice(26, 42)  # A FLAC file's own checksum is here, and no decoder needs it.


def spoken_visit(study, material, rng):
    """Give a FLAC file for each task."""
    files = []
    for task in study.tasks:
        samples = good_take(task.prompt.kind, material, rng, SPEECH_S.get(task.name)).samples
        loud = resample(samples, RATE_HZ, FILE_HZ)
        hissing = (loud + 1e-4 * rng.standard_normal(len(loud))).clip(-1, 1)
        soundfile.write(file := io.BytesIO(), hissing, FILE_HZ, "PCM_16", format="FLAC")
        files.append(file.getvalue())
    return files


def add_visit(session, study, files, sex, age):
    """Store a finished visit as a server leaves it, and return its takes' IDs."""
    session.add(speaker := Speaker(simulated=False))
    visit = Visit(
        speaker=speaker, browser="Chrome on Linux", recruiter="link", completed_at=now(),
        consent_digest=study.consent_digest,
        answers={"gender": sex, "age": str(age), "dialect": "american", "symptoms": "no"},
    )  # fmt: skip
    session.add(visit)
    session.flush()
    (folder := study.data_folder / "audio" / visit.id).mkdir(parents=True)
    ids = [str(uuid.uuid4()) for _ in files]
    for number, (task, flac, take_id) in enumerate(zip(study.tasks, files, ids, strict=True)):
        (folder / f"{take_id}.flac").write_bytes(flac)
        take = Take(
            id=take_id, visit=visit, stimulus_digest=task.stimulus, rate_hz=FILE_HZ, capture={},
            finished_at=now(), position=visit.position * len(files) + number,
            n_samples=soundfile.info(io.BytesIO(flac)).frames, pcm_sha256="0" * 64,
            file_sha256=hashlib.sha256(flac).hexdigest(), accepted=True, accepted_live=True,
            reason="ok",
        )  # fmt: skip
        session.add(take)
    session.flush()
    session.add_all(Fingerprint(take_id=take_id, compared=True) for take_id in ids)
    return ids


def add_copies(session, study, originals, n_copies, rng):
    for number in range(n_copies):
        files, sex, ids = originals[number % len(originals)]
        distinct = [flac[: _MD5.start] + rng.bytes(16) + flac[_MD5.stop :] for flac in files]
        copies = add_visit(session, study, distinct, sex, rng.integers(18, 80))
        for original, copy in zip(ids, copies, strict=True):
            measured = session.get_one(Measurement, original)
            packed = moved(measured.packed, rng)
            session.add(Measurement(take_id=copy, method=measured.method, packed=packed))
    session.commit()


def moved(packed, rng):
    """Scatter a take's values, since norms of a few distinct ones would be too quick to make."""
    entries = {key: json.loads(text) for key, text in json.loads(zlib.decompress(packed)).items()}
    for values in (each["values"] for each in entries.values() if "values" in each):
        values |= {name: float(f"{v * rng.normal(1, 0.1):.8g}") for name, v in values.items()}
    return zlib.compress(json.dumps({key: json.dumps(e) for key, e in entries.items()}).encode())


def measure_when_idle(study, n_takes):
    """Serve until all is measured. Return the workers' CPU seconds, and their peak memory in MB."""
    cpu_s, peak_mb = {}, 0
    with running("serve", study.folder, "--port", 0) as (process, _, _):
        server = psutil.Process(process.pid)
        with open_study(study.folder) as (session, _):
            while session.scalar(select(func.count(Measurement.take_id))) < n_takes:
                session.rollback()
                used = 0
                for child in server.children(recursive=True):
                    try:
                        cpu_s[child.pid] = sum(child.cpu_times()[:2])
                        used += child.memory_info().rss
                    except psutil.NoSuchProcess:
                        continue
                peak_mb = max(peak_mb, used / 1e6)
                time.sleep(0.1)
            assert not session.scalar(select(func.count()).where(Measurement.method == ""))
    return sum(cpu_s.values()), peak_mb


@contextmanager
def timed(name, times):
    start = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    yield
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start[1]
    times[name] = time.perf_counter() - start[0], cpu_s


def by_commands(side, folder, model, title, *, study=None):
    """Time the commands from the `study`, or else from the corpus in `folder`, to the norms."""
    corpus, out, times = folder / "corpus", folder / "out", {}
    steps = [("export", study, "-o", corpus)] if study else []
    steps += [
        ("measure", corpus, "-o", out / "features.csv", *(["--model", model] if model else [])),
        ("norms", out / "features.csv", "-o", out / "norms"),
    ]
    for step in steps:
        with timed(step[0], times):
            side.run("-c", _MAIN, *step, cwd=folder, stdout=subprocess.DEVNULL)
    each = ", ".join(f"{name} {s:.1f} s (CPU {cpu_s:.1f})" for name, (s, cpu_s) in times.items())
    print(f"{title}: {sum(s for s, _ in times.values()):.1f} s. {each}", flush=True)
    shutil.rmtree(out)


def by_dashboard(study, model, title):
    times = {}
    with timed("all", times), running("serve", study.folder, "--port", 0, "--no-measure"):
        start = time.perf_counter()
        make_norms(study.folder, model=model)
        wait_for_results(study.folder)
        taken_s = time.perf_counter() - start
    with open_study(study.folder) as (session, _):
        summary = session.get_one(Result, OWN_NORMS).summary
    counts = f"{summary['n_measured']} of {summary['n_takes']:,} takes were left to measure"
    print(f"{title}: {taken_s:.1f} s (CPU with the server's {times['all'][1]:.1f}). {counts}")


def main(options, folder, release, current):
    study, model = create_study(folder / "study"), options.model
    material, rng = Material(options.data, "held-out"), np.random.default_rng(0)
    *first, fifth, last = (spoken_visit(study, material, rng) for _ in range(VISITS_PER_WORKER + 2))
    with open_study(study.folder) as (session, _):
        # The server measures with the model that the norms last had.
        session.add(Result(name=OWN_NORMS, wanted="", error="", options={"model": model}))
        originals = [
            (files, sex, add_visit(session, study, files, sex, 40))
            for files, sex in zip(first, ["female", "male"] * len(first), strict=False)
        ]
        session.commit()
    cpu_s, peak_mb = measure_when_idle(study, len(first) * len(study.tasks))
    audio_s = sum(soundfile.info(io.BytesIO(flac)).duration for files in first for flac in files)
    print(
        f"Idle work for a visit of {audio_s / len(first):.0f} s: {cpu_s / len(first):.1f} s of "
        f"CPU, start-up included, in {peak_mb:.0f} MB",
        flush=True,
    )

    with open_study(study.folder) as (session, _):
        add_visit(session, study, fifth, "female", 40)
        session.commit()
    by_commands(current, folder, model, "now, 5 speakers", study=study.folder)
    if options.release:
        (folder / "corpus" / "manifest.saved.sqlite").unlink()
        by_commands(release, folder, model, f"{release.name}, 5 speakers")
    shutil.rmtree(folder / "corpus")

    with open_study(study.folder) as (session, _):
        add_copies(session, study, originals, options.speakers - len(first) - 2, rng)
        add_visit(session, study, last, "male", 40)
        session.commit()
    title = f"now, {options.speakers:,} speakers, of whom two are not measured"
    by_commands(current, folder, model, title, study=study.folder)
    shutil.rmtree(folder / "corpus")
    by_dashboard(study, model, f"{title}, on the dashboard")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--speakers", type=int, default=400)
    parser.add_argument("--model", help="in place of each side's default")
    parser.add_argument("--no-release", dest="release", action="store_false")
    with tempfile.TemporaryDirectory() as scratch, sides() as both:
        main(parser.parse_args(), Path(scratch), *both)
