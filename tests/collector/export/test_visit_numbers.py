import pandas as pd
import pytest

from speechnorms.collector.review.decision import record
from speechnorms.collector.runtime import open_study
from speechnorms.collector.serving.server import Server
from speechnorms.collector.study import load_study
from speechnorms.collector.visiting.invitations import invite
from tests.collector.helpers import ANSWERS, begin_visit, edit, exported, performance, say


def invited(server, study, label, answers=ANSWERS):
    [link] = invite(study.folder, server.url, [label], again=True)["link"]
    arrival = {"invite": link.rpartition("=")[2]}
    return begin_visit(server.url, study, answers=answers, arrival=arrival)


def test_visits_are_numbered_as_they_began_and_keep_their_numbers(server, study, tmp_path):
    vowel = study.tasks[0]
    clients = [invited(server, study, label) for label in ("ann", "bob", "ann", "ann")]
    for seed, client in enumerate(reversed(clients)):
        say(client, vowel, performance(vowel.prompt, seed=seed))
    rows = exported(study)
    assert [row["visit_number"] for row in rows] == ["3", "2", "1", "1"]
    assert list(rows[0]).index("visit_number") == list(rows[0]).index("visit") + 1

    with open_study(study.folder) as (session, _):
        record(session, rows[3]["visit"], "held")
        session.commit()
    rows = exported(study, layout="bids")
    assert [row["visit_number"] for row in rows] == ["3", "2", "1"]
    assert [row["path"].split("/")[1] for row in rows] == ["ses-3", "ses-2", "ses-1"]
    assert "visit_number" not in (tmp_path / "corpus/participants.tsv").read_text()


@pytest.mark.parametrize("name", ["visit_number", "day", "trial"])
def test_a_question_named_as_a_newer_column_keeps_its_answers(study, whisper, tmp_path, name):
    edit(study.folder / "study.toml", 'name = "age"', f'name = "{name}"')
    study = load_study(study.folder)
    with Server(study.folder, port=0, recogniser=whisper) as server:
        say(invited(server, study, "ann", ANSWERS | {name: "27"}), study.tasks[0])
    [row] = exported(study, layout="bids")
    assert (row["visit_number"], row["day"], row[f"{name}-answer"]) == ("1", "0", "27")
    assert "trial" not in row
    described = pd.read_csv(tmp_path / "corpus/dictionary.csv", index_col="column")["description"]
    assert described["visit_number"].startswith("The visit's place")
    assert described[f"{name}-answer"].startswith("The speaker's answer")
    participants = pd.read_table(tmp_path / "corpus/participants.tsv", dtype=str)
    assert list(participants[f"{name}-answer"]) == ["27"]
