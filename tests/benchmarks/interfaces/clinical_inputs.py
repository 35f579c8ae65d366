"""Inputs for the clinical steps: people who come back, patients, scored tasks and two groups."""

from itertools import cycle, islice

import numpy as np
import pandas as pd
from sqlalchemy import insert, select, update

from speechnorms.analysis.features.catalogue import CATALOGUE
from speechnorms.collector.models import Invitation, Speaker, Submission, Take, Visit, VoicePair
from speechnorms.collector.runtime import open_study
from tests.benchmarks.interfaces.inputs import filled_study, write_recordings

FOLLOW_UP = "\n[[follow_ups]]\nday = 7\nlast_day = 3650\nreward = 0.50\nminutes = 2\n"
TASKS = {"ah": "vowel", "pataka": "ddk", "rainbow": "reading"}
N_FEATURES = 10  # of each task
STORY = "Anna lost her grey kitten near the old mill, and a farmer brought it back the next day."
SCORED = {
    "fluency": ("animals", "Dog, cat, um, polar bear, horse, cow, dogs, a table, zebra and lion."),
    "naming": ("sofa/couch", "Um, a chair. No, it's a couch."),
    "sentence_repetition": ("She has got two grey cats.", "She's got 2 gray hats."),
    "recall": (STORY, "She lost a gray cat by the mill, and then a farmer gave it back to her."),
    "glide": ("", ""),
    "fricative": ("s", ""),
}


def write_inputs(folder, data, n_speakers, n_takes):
    returning_study(folder / "returning", n_speakers)
    write_visits(folder, n_speakers)
    write_recordings(folder, data, n_takes)
    write_corpora(folder, data)


def returning_study(folder, n_speakers):
    """Everyone is due for a follow-up. Half came by personal link, and a fifth of all are patients.

    One speaker in fifty sounds like the one before, and half of those doubts are answered.
    """
    filled_study(folder, n_speakers, settings=FOLLOW_UP)
    with open_study(folder) as (session, _):
        visits = session.scalars(select(Visit).order_by(Visit.position)).all()
        for n, visit in enumerate(visits[n_speakers // 2 :]):
            session.delete(session.get(Submission, visit.submission_id))
            visit.recruiter, visit.remote_study_id = "link", None
            visit.participant_id, visit.submission_id = f"s{n}", f"i{n:024}"
            code, pseudonym = visit.submission_id, visit.speaker_pseudonym
            session.add(Invitation(code=code, label=f"s{n}", speaker_pseudonym=pseudonym))
        patients = [visit.speaker_pseudonym for visit in visits[-n_speakers // 5 :]]
        session.execute(
            update(Speaker).where(Speaker.pseudonym.in_(patients)).values(is_patient=True)
        )
        takes = dict(session.execute(select(Take.visit_id, Take.id)).all())
        pairs = [
            {"take_id": takes[visits[n].id], "earlier_take_id": takes[visits[n - 1].id]}
            | {"doubt": "other_account", "similarity": 0.9, "is_one_person": n % 100 < 50 or None}
            for n in range(10, n_speakers, 50)
        ]
        session.execute(insert(VoicePair), pairs)
        session.commit()


def write_visits(folder, n_speakers):
    """Two visits each, with three trials of the vowel. Values follow sex, age and schooling."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "speaker": [f"s{n}" for n in range(n_speakers)],
            "sex": rng.choice(["female", "male"], n_speakers),
            "age": rng.integers(18, 90, n_speakers),
            "education_years": rng.integers(8, 21, n_speakers),
            "group": "control",
        }
    )
    shift = 0.3 * (people["sex"] == "male") + people["age"] / 200 + people["education_years"] / 50
    takes, limits = [], []
    for task, kind in TASKS.items():
        names = [name for name, each in CATALOGUE.items() if kind in each.kinds][:N_FEATURES]
        own = rng.normal(np.outer(shift, np.arange(N_FEATURES) % 2), 0.2)
        for visit, day in enumerate((0, 7), 1):
            for trial in range(1, 4 if kind == "vowel" else 2):
                values = pd.DataFrame(rng.lognormal(2 + own, 0.1), columns=names)
                facts = {"task": task, "kind": kind, "visit_number": visit, "day": day}
                takes.append(people.assign(**facts, trial=trial).join(values))
        bands = [(sex, age) for sex in ("female", "male") for age in ("18-49", "50+")]
        limits += [(task, name, *band, 5, 20) for name in names for band in bands]
    table = pd.concat(takes).sort_index(kind="stable")
    groups = np.array(["control", "mild", "severe"])[table.index % 3]
    tables = {
        "visits": table,
        "returned": table[table["speaker"] == "s0"],
        "groups": table.assign(group=groups)[table["visit_number"] == 1],
        "limits": pd.DataFrame(limits, columns=["task", "feature", "sex", "age", "lower", "upper"]),
        "people": pd.DataFrame({"label": people["speaker"][: n_speakers // 4]}),
        "patients": pd.DataFrame({"label": "new-" + people["speaker"]}),
    }
    for name, rows in tables.items():
        rows.to_csv(folder / f"{name}.csv", index=False, float_format="%.6g")


def write_corpora(folder, data):
    """Use the sentences' audio for the scored tasks and the networks, and add typed stories."""
    corpus = pd.read_csv(folder / "corpus.csv")
    sentences = corpus.query("task == 'read'").reset_index(drop=True)
    kinds = list(islice(cycle(SCORED), len(sentences)))
    texts, transcripts = zip(*map(SCORED.get, kinds), strict=True)
    scored = sentences.assign(task=kinds, kind=kinds, text=texts, transcript=transcripts)
    scored[: max(len(SCORED), 3 * len(corpus) // 100)].to_csv(folder / "scored.csv", index=False)
    sentences[: len(corpus) // 5].to_csv(folder / "sentences.csv", index=False)
    clips = sentences.assign(start_s=0.5, end_s=2.5)
    clips[: len(corpus) // 10].to_csv(folder / "few.csv", index=False)
    clips[-3 * len(corpus) // 50 :].to_csv(folder / "unlabelled.csv", index=False)
    said = pd.read_csv(data / "speechocean762/manifest.csv")["text"].str.capitalize() + "."
    stories = sentences[["speaker", "site"]].assign(task="story", kind="spontaneous")
    stories["transcript"] = [" ".join(said.sample(8, random_state=n)) for n in stories.index]
    stories[: len(corpus) // 5].to_csv(folder / "stories.csv", index=False)
