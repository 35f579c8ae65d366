"""A patient is declared in the corpus, and stays out of the norms whatever else the study asks."""

import pandas as pd
import pytest

import speechnorms as sn
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.review.overview import overview
from speechnorms.collector.runtime import open_study
from speechnorms.collector.study import create_study, load_study
from speechnorms.collector.visiting.invitations import invite
from tests.collector.helpers import begin_visit, performance, say

STUDY = """title = "A study"
[[quotas]]
speakers = 10
[[questions]]
name = "{name}"
label = "Which are you?"
choices = {{ {well} = "Well", ill = "Ill" }}
{excludes}
[[tasks]]
name = "ah"
kind = "vowel"
title = "Ah"
instructions = "Hold the vowel."
"""
EXCLUDES = 'exclude_from_norms = ["ill"]'


@pytest.fixture
def folder(tmp_path):
    return create_study(tmp_path / "study", template="quick").folder


@pytest.mark.parametrize(
    ("name", "well", "excludes", "column"),
    [
        ("health", "well", EXCLUDES, "group"),
        ("diagnosis", "no", EXCLUDES, "group"),
        ("diagnosis", "healthy", "", "group"),
        ("group", "control", "", "patient-group"),
    ],
)
def test_a_patient_who_answers_as_the_healthy_do_stays_out(folder, name, well, excludes, column):
    (folder / "study.toml").write_text(STUDY.format(name=name, well=well, excludes=excludes))
    study, corpus = load_study(folder), folder.parent / "corpus"
    [task] = study.tasks
    with sn.Server(folder, port=0) as server:

        def visit(seed, answer, **arrival):
            client = begin_visit(server.url, study, answers={name: answer}, arrival=arrival)
            say(client, task, performance(task.prompt, seed=seed))
            client.put("visit/completion", {})

        for seed, answer in enumerate([well, well, "ill"]):
            visit(seed, answer)
        [(_, patient, link)] = invite(folder, server.url, ["P1"], patients=True).to_numpy()
        assert column not in pd.read_csv(sn.export_corpus(folder, corpus))
        visit(3, well, invite=link.split("=")[1])

    features = sn.measure_corpus(sn.export_corpus(folder, corpus), groups=["voice"], jobs=1)
    assert features.loc[features[column] == "patient", "speaker"].tolist() == [patient]
    assert sn.build_norms(features).n_speakers == 2
    assert sn.build_norms(features, controls="all").n_speakers == (2 if excludes else 3)
    assert "declared patients: 1" in (corpus / "DATASHEET.md").read_text()
    with open_study(folder) as (session, _):
        progress = overview(session, study)
    assert (progress.n_started, progress.n_patients) == (3, 1)
    assert progress.quotas[0][1] == (2 if excludes else 3)


def test_nobody_changes_between_patient_and_reference_speaker(folder):
    url = "https://speech.example.org"
    [reference] = invite(folder, url, ["R1"])["speaker"]
    invite(folder, url, ["P1"], patients=True)
    for label in ("R1", reference):
        with pytest.raises(SpeechnormsError, match="is a reference speaker"):
            invite(folder, url, ["new", label], patients=True)
    with pytest.raises(SpeechnormsError, match="P1 is a patient"):
        invite(folder, url, ["P1"], again=True)
    invite(folder, url, ["new"])  # The refused lists declared nobody.
