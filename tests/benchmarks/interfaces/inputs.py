"""What the commands are timed on: a study, a feature table and recordings, at a given size."""

import hashlib
import io
from itertools import compress, cycle, islice

import numpy as np
import pandas as pd
import soundfile
from sqlalchemy import insert, select, update

from speechnorms.analysis.features.catalogue import CATALOGUE, GROUPS
from speechnorms.collector.models import Fingerprint, Take
from speechnorms.collector.runtime import open_study
from speechnorms.collector.study import create_study
from tests.collector.filled_study import QUOTAS, fill


def write_inputs(folder, data, n_speakers, n_takes):
    study = filled_study(folder / "study", n_speakers)
    write_tables(folder, study, n_speakers)
    write_recordings(folder, data, n_takes)


def filled_study(folder, n_speakers, settings=""):
    """Every take's audio is a tenth of a second, so this times the bookkeeping and not the disk."""
    create_study(folder)
    with (folder / "study.toml").open("a", encoding="utf-8") as file:
        file.write(QUOTAS + settings)
    flac = io.BytesIO()
    soundfile.write(flac, np.random.default_rng(0).normal(0, 0.05, 4800), 48_000, format="FLAC")
    with open_study(folder) as (session, runtime):
        fill(session, runtime.study, n_speakers)
        session.execute(
            update(Take).values(file_sha256=hashlib.sha256(flac.getvalue()).hexdigest())
        )
        takes = session.scalars(select(Take)).all()
        session.execute(insert(Fingerprint), [{"take_id": t.id, "compared": True} for t in takes])
        for take in takes:
            path = folder / "data/audio" / take.storage_key
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(flac.getvalue())
        session.commit()
        return runtime.study


def fill_double(double, n_speakers):
    """Prolific's side of that study."""
    double.studies["study"] = {
        "id": "study", "status": "ACTIVE", "total_available_places": n_speakers, "reward": 200
    }  # fmt: skip
    for n in range(n_speakers):
        double.submissions[f"{n:024}"] = {
            "id": f"{n:024}",
            "study_id": "study",
            "parent_study_id": None,
            "participant": f"p{n:023}",
            "status": "AWAITING REVIEW" if n % 20 else "RETURNED",
            "started_at": "2026-01-01T00:00:00+00:00",
            "completed_at": "2026-01-01T00:10:00+00:00",
            "entered_code": "x",
            "return_requested": None,
            "bonus_payments": [],
        }


def write_tables(folder, study, n_speakers):
    """Log-normal values of every feature that each task's kind has. A third differ by sex."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "speaker": [f"s{n}" for n in range(n_speakers)],
            "sex": rng.choice(["female", "male"], n_speakers),
            "age": rng.integers(18, 90, n_speakers),
            "site": rng.choice(["north", "south"], n_speakers),
            "group": "control",
        }
    )
    tasks = []
    for task in study.tasks:
        kind = task.prompt.kind
        names = [name for name, feature in CATALOGUE.items() if kind in feature.kinds]
        groups = [GROUPS[CATALOGUE[name].group] for name in names]
        is_plain = [not (group.is_vector or group.variable_columns) for group in groups]
        names = list(compress(names, is_plain))
        shift = np.outer(people["sex"] == "male", np.arange(len(names)) % 3 == 0)
        values = pd.DataFrame(rng.lognormal(2 + 0.3 * shift, 0.2), columns=names)
        values[values.filter(like="_count").columns] //= 1
        tasks.append(people.assign(task=task.name, kind=kind).join(values))
    table = pd.concat(tasks)
    table.to_csv(folder / "features.csv", index=False, float_format="%.6g")
    people[["speaker"]].set_axis(["label"], axis=1).to_csv(folder / "people.csv", index=False)
    for name, n_kept in (("patient", 1), ("controls", 20)):
        kept = table[table["speaker"].isin(people["speaker"][:n_kept])]
        kept.assign(speaker="new-" + kept["speaker"]).to_csv(folder / f"{name}.csv", index=False)


def write_recordings(folder, data, n_takes):
    """Real vowels and sentences by turns, each at a gain of its own so that none is reused."""
    sets = [pd.read_csv(data / name / "manifest.csv") for name in ("voiced", "speechocean762")]
    rows = []
    for task, name, manifest in zip(
        ("ah", "read"), ("voiced", "speechocean762"), sets, strict=True
    ):
        (folder / "recordings" / task).mkdir(parents=True)
        for n, take in enumerate(islice(cycle(manifest.itertuples()), n_takes // 2)):
            samples, rate_hz = soundfile.read(data / name / take.path)
            path = f"recordings/{task}/s{n}.flac"
            soundfile.write(folder / path, samples * (1 - n / n_takes), rate_hz)
            site = ("north", "south")[n % 2]
            rows.append((path, f"s{n}", task, take.kind, take.text, take.text, site))
    columns = ["path", "speaker", "task", "kind", "text", "transcript", "site"]
    corpus = pd.DataFrame(rows, columns=columns)
    corpus.to_csv(folder / "corpus.csv", index=False)
    corpus[["speaker", "site"]].drop_duplicates().to_csv(folder / "speakers.csv", index=False)
    sentences = corpus.query("task == 'read'")[: n_takes // 10]
    sentences.drop(columns="transcript").to_csv(folder / "untranscribed.csv", index=False)
