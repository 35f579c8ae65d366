"""Shared by the collector's tests."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path

import numpy as np
import parselmouth
import soundfile
from scipy import stats
from sqlalchemy import select

from speechnorms.analysis.audio import RATE_HZ, resample
from speechnorms.analysis.tables import read_table
from speechnorms.collector.export import export_corpus
from speechnorms.collector.models import Visit
from speechnorms.collector.recruiters.link import rehearsal_query
from speechnorms.collector.rehearsal.client import Client
from speechnorms.collector.rehearsal.speaker import record
from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.runtime import open_study
from speechnorms.collector.store.archive import chunked

COMMAND = Path(sys.executable).with_name("speechnorms")
ANSWERS = {"gender": "female", "age": "44", "symptoms": "no"}


@cache
def performance(prompt, rate_hz=RATE_HZ, seed=0):
    return Voice.random(seed).perform(prompt, rate_hz)


def silence(seconds=2):
    return np.zeros(seconds * RATE_HZ, np.float32)


def bearer(token="t" * 32):
    return {"Authorization": f"Bearer {token}"}


def begin_visit(url, study, *, simulated=False, answers=ANSWERS, arrival=None):
    client = Client(url)
    arrival = rehearsal_query(study) if simulated else arrival or {}
    client.put("visit", {"consent": study.consent_digest, "arrival": arrival})
    client.put("visit/answers", {"answers": answers})
    return client


def say(client, task, samples=None):
    """Send one take, by default a good one, and give the server's reply."""
    samples = performance(task.prompt) if samples is None else samples
    return record(client, task, chunked(samples, RATE_HZ), RATE_HZ, fast=True)[0]


def exported(study, **options):
    """The manifest's rows, each with its `samples` as stored and its `rate_hz`."""
    manifest = export_corpus(study.folder, study.folder.parent / "corpus", **options).manifest
    if len(manifest.read_text(encoding="utf-8").splitlines()) == 1:
        return []
    rows = read_table(manifest).to_dict("records")
    for row in rows:
        row["samples"], row["rate_hz"] = soundfile.read(
            manifest.parent / row["path"], dtype="int16"
        )
    return rows


def pitch_and_length(samples, rate_hz):
    """The typical F0 in Hz, and the seconds from the first loud sample to the last."""
    sound = parselmouth.Sound(resample(samples.astype(float), rate_hz), RATE_HZ)
    f0_hz = sound.to_pitch().selected_array["frequency"]
    loud = np.flatnonzero(np.abs(samples) > 0.1 * np.abs(samples).max())
    return stats.trim_mean(f0_hz[f0_hz > 0], 0.25), (loud[-1] - loud[0]) / rate_hz


def let_days_pass(folder, days):
    """Move every visit so far into the past."""
    with open_study(folder) as (session, _):
        for visit in session.scalars(select(Visit)).all():
            visit.consented_at -= timedelta(days=days)
            visit.completed_at = visit.completed_at and visit.completed_at - timedelta(days=days)
        session.commit()


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


@contextmanager
def running(*arguments, command=COMMAND, cwd=None):
    """Run `serve` or `demo` as a user does. Yields the process, the link and the output."""
    with subprocess.Popen(
        [command, *map(str, arguments)], stdout=subprocess.PIPE, text=True, cwd=cwd
    ) as process:
        try:
            output = ""
            while "Ctrl-C" not in output:
                line = process.stdout.readline()
                assert line, f"the command ended early:\n{output}"
                output += line
            yield process, re.search(r"link: (\S+)", output)[1], output
        finally:
            process.terminate()
