"""What a release stored opens whole today. `make.py` says how each archive was built."""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from speechnorms.analysis.detection import predict
from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.norms import build_norms, score, write_norms
from speechnorms.collector.backups import back_up, restore, verify
from speechnorms.collector.export import export_corpus
from speechnorms.collector.paying import pay, review
from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.visiting.invitations import invite
from speechnorms.collector.web import create_app
from speechnorms.collector.withdrawal import withdrawals
from tests.collector.helpers import bearer
from tests.collector.prolific_double import prolific  # noqa: F401
from tests.released.make import FEATURES

N_TAKES = 8  # Seven speakers are left, and one of them needed a retake.


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def released(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def people(released, prolific):  # noqa: F811
    """Puts Prolific back as the release left it, and gives what each person holds."""
    outside = json.loads((released / "outside.json").read_text())
    prolific.studies, prolific.submissions = outside["studies"], outside["submissions"]
    return outside["people"]


@pytest.fixture(params=["study", "backup"])
def study(request, released):
    if request.param == "study":
        return released / "study"
    assert not restore(released / "backup", released / "restored").faults
    return released / "restored"


def submission_of(person):
    return person["arrival"].get("SESSION_ID")


def test_every_take_is_whole(study, released):
    for folder in (study, released / "backup"):
        found = verify(folder)
        assert (found.n_takes, found.faults, found.strays) == (N_TAKES, {}, [])


def test_the_old_backup_is_brought_up_to_date(released):
    done = back_up(released / "study", released / "backup")
    assert (done.n_takes, done.n_files_copied) == (N_TAKES, 0)


def test_speakers_get_back_in_and_their_links_work(study, people):
    browser = create_app(study).test_client()
    state = browser.get("/api/visit", headers=bearer(people["approved"]["token"])).json
    assert state["completion_code"]
    assert state["withdrawal_key"] == people["approved"]["key"]
    [link] = invite(study, "https://speech.example.org", "P02")["link"]
    assert link.endswith(people["not_yet_come"]["arrival"]["invite"])
    assert len(withdrawals(study)) == 1
    for name, method, withdrawn in [("withdrawn", "GET", True), ("invited", "PUT", True)]:
        reply = browser.open("/api/withdrawal", method=method, headers=bearer(people[name]["key"]))
        assert reply.json == {"withdrawn": withdrawn}
    assert verify(study).n_takes == N_TAKES - 1


def test_the_ledger_pays_nobody_again(study, people):
    for options, n_paid in [({}, 2), ({"bonus_cents": 50}, 1)]:
        done = pay(study, **options)
        assert (done.due, done.n_paid_before) == ([], n_paid)
    assert [each.id for each in review(study).approved] == [submission_of(people["waiting"])]


def test_each_visit_gets_the_decision_that_was_meant(study, people):
    names = {submission_of(person): name for name, person in people.items()}
    assert {names[case.submission.id]: case.visit.decision for case in review(study).cases} == {
        "approved": "approved",
        "asked_to_return": "asked_to_return",
        "returned": "returned",
        "timed_out": "undecided",
        "waiting": "undecided",
        "withdrawn": "held",  # The release did not note whether its takes were usable.
        "copier": "undecided",
    }


@pytest.mark.parametrize(("is_down", "n_takes"), [(False, 4), (True, 3)])
def test_the_old_corpus_is_brought_up_to_date(study, released, people, prolific, is_down, n_takes):  # noqa: F811
    """Two of its six speakers returned the study or were asked to. Only Prolific can tell the one
    who returned it from a third, who timed out."""
    prolific.down = is_down
    before = pd.read_csv(released / "corpus" / "manifest.csv")
    after = pd.read_csv(export_corpus(study, released / "corpus").manifest)
    same = ["path", "speaker", "task", "age", "take", "browser", "sha256"]
    assert len(after.merge(before, on=same)) == len(after) == n_takes
    assert len(list(released.glob("corpus/audio/*/*"))) == n_takes
    # All takes add one that was refused, and that of the speaker who was asked to return.
    assert export_corpus(study, released / "all", all_takes=True).n_takes == n_takes + 2


def test_the_corpus_is_measured(released):
    features = measure_corpus(released / "corpus", released / "new.csv")
    built_hz = [Voice.random(seed).f0_hz for seed in (1, 2, 3, 4, 5, 7)]
    assert features["f0_mean_hz"].tolist() == pytest.approx(built_hz, rel=0.02)


def test_the_features_give_the_same_norms(released):
    limits = ["feature", "partition", "n_speakers", "lower", "upper"]
    made = build_norms(released / "features.csv", features=FEATURES).to_frame()[limits]
    stored = pd.read_csv(released / "norms" / "norms.csv")[limits]
    pd.testing.assert_frame_equal(made, stored, check_dtype=False)


def test_making_the_norms_again_removes_the_list_of_outliers(released, tmp_path):
    folder = shutil.copytree(released / "norms", tmp_path / "again")
    assert (folder / "outliers.csv").exists()
    write_norms(build_norms(released / "features.csv", features=FEATURES), folder)
    assert not (folder / "outliers.csv").exists()


def test_the_norms_give_the_same_scores(released):
    columns = ["speaker", "feature", "value", "lower", "upper", "percentile"]
    stored = pd.read_csv(released / "scores.csv")[columns]
    scored = score(released / "features.csv", released / "norms").features[columns]
    pd.testing.assert_frame_equal(scored.reset_index(drop=True), stored, check_dtype=False)
    patient = score(released / "s80.flac", released / "norms", sex="female").features
    assert patient["value"].tolist() == pytest.approx(
        stored.query("speaker == 's80'")["value"].tolist(), rel=1e-3
    )


def test_the_model_gives_the_same_predictions(released):
    columns = ["speaker", "predicted", "score"]
    predicted = predict(released / "features.csv", released / "model").predictions[columns]
    stored = pd.read_csv(released / "predictions.csv")[columns]
    pd.testing.assert_frame_equal(predicted.reset_index(drop=True), stored, check_dtype=False)
