"""With no server running, so that each test decides when a take is filed."""

import hashlib
import json
import re
import secrets
import uuid
from contextlib import contextmanager

import pandas as pd
import pytest
from click.testing import CliRunner
from sqlalchemy import select, update

from speechnorms.analysis.corpus import read_corpus
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.atomic import sha256_of
from speechnorms.analysis.tables import read_table
from speechnorms.collector.cli import main
from speechnorms.collector.export import export_corpus
from speechnorms.collector.models import Duplicate, Take, Visit, Withdrawal, now
from speechnorms.collector.review.shared_audio import twins_of
from speechnorms.collector.review.summary import summary_of
from speechnorms.collector.runtime import open_study
from speechnorms.collector.store import archive, parallel
from speechnorms.collector.store.s3 import S3Storage
from speechnorms.collector.store.storage import DiskStorage
from speechnorms.collector.study import load_study
from speechnorms.collector.verdicts.backlog import file_takes
from speechnorms.collector.visiting import answers, chunks, takes
from speechnorms.collector.visiting.invitations import invite
from speechnorms.collector.web import create_app
from speechnorms.collector.withdrawal import withdraw
from tests.collector.helpers import ANSWERS, edit, exported, performance
from tests.collector.stored import all_stored, everything, meanwhile, stored_files

pytestmark = pytest.mark.both_modes

FIREFOX = "Mozilla/5.0 (Windows NT 10.0; rv:130.0) Gecko/20100101 Firefox/130.0"


class Caller:
    def __init__(self, study, label, *, again=False, symptoms="no", agent="curl"):
        self.study, self.token = load_study(study.folder), secrets.token_hex(24)
        self.http, self.agent = create_app(study.folder).test_client(), agent
        [(_, self.speaker, link)] = invite(study.folder, "http://x", [label], again=again).values
        self.invitation = link.partition("=")[2]
        start = {"consent": study.consent_digest, "arrival": {"invite": self.invitation}}
        self.key = self.put("visit", json=start).json["withdrawal_key"]
        self.visit = self.key.partition(".")[0]
        self.put("visit/answers", json={"answers": ANSWERS | {"symptoms": symptoms}})

    def put(self, path, token=None, method="PUT", **body):
        headers = {"Authorization": f"Bearer {token or self.token}", "User-Agent": self.agent}
        return self.http.open(f"/api/{path}", method=method, headers=headers, **body)

    def open(self):
        self.take = str(uuid.uuid4())
        settings = {"stimulus": self.study.tasks[0].stimulus, "rate_hz": 16000, "capture": {}}
        return self.put(f"takes/{self.take}", json=settings)

    def say(self, seed=0):
        samples = performance(self.study.tasks[0].prompt, seed=seed)
        self.pcm = (samples * 32767).astype("<i2").tobytes()
        self.open()
        starts = range(0, len(self.pcm), 8000)
        for number, start in enumerate(starts):
            self.put(f"takes/{self.take}/chunks/{number}", data=self.pcm[start : start + 8000])
        sha256 = hashlib.sha256(self.pcm).hexdigest()
        end = {"n_chunks": len(starts), "sha256": sha256, "clock_s": len(samples) / 16000}
        assert self.put(f"takes/{self.take}/end", json=end).json["verdict"]["accepted"]
        return self


@pytest.fixture
def study(study):
    edit(study.folder / "study.toml", 'choices = { no = "No", yes = "Yes" }', "")
    return load_study(study.folder)


def change(study, statement):
    with open_study(study.folder) as (session, _):
        session.execute(statement)
        session.commit()


def file_all(study):
    with open_study(study.folder) as (session, runtime):
        file_takes(session, runtime.storage)


def run(study, *arguments):
    return CliRunner().invoke(main, ["withdraw", str(study.folder), *arguments]).output


@pytest.mark.parametrize("by_link", [False, True])
def test_every_byte_of_every_visit_goes_and_nobody_else_s(study, by_link):
    first = Caller(study, "ann", symptoms="a rare quinsy", agent=FIREFOX).say(1)
    file_all(study)
    [flac] = stored_files(study).values()
    other = Caller(study, "bob").say(2)
    second = Caller(study, "ann", again=True).say(3)  # still in chunks
    change(study, update(Take).filter_by(id=first.take).values(transcript="my street is Elm"))
    middle = len(second.pcm) // 2
    traces = [b"rare quinsy", b"street is Elm", b"Firefox", first.take.encode(), flac[5000:5064]]
    traces.append(second.pcm[middle : middle + 16])
    assert "Takes: 2" in run(study, "ANN")
    assert first.put("withdrawal", first.key, "GET").json == {"withdrawn": False}
    assert all(trace in all_stored(study) for trace in traces)

    if by_link:
        assert first.put("withdrawal", first.key).json == {"withdrawn": True}
    else:
        assert "Erased" in run(study, "ann", "--yes")
    left = all_stored(study)
    assert [trace for trace in traces if trace in left] == []
    [row] = exported(study)
    assert row["samples"].astype("<i2").tobytes() == other.pcm
    assert ("by their link" in run(study, "--list")) == by_link
    assert second.open().json["code"] == "withdrawn"
    with open_study(study.folder) as (session, _):
        assert session.get_one(Visit, first.visit).participant_id == "ann"


def test_only_the_link_s_own_key_erases(study):
    ann, bob = Caller(study, "ann"), Caller(study, "bob")
    mixed = f"{bob.visit}.{ann.key.partition('.')[2]}"
    for key in (mixed, ann.token, ann.visit, ann.key[:-1], "é"):
        assert ann.put("withdrawal", key).status_code == 403
    assert ann.put("visit", ann.key, "GET").status_code == 401
    assert "Nobody has withdrawn" in run(study, "--list")


def test_a_name_must_fit_one_person(study):
    ann, bob = Caller(study, "ann"), Caller(study, "bob")
    change(study, update(Visit).filter_by(id=ann.visit).values(completion_code="ACDE3467"))
    for name in (ann.speaker, ann.invitation, " acde3467 "):
        assert f"Would erase {ann.speaker}" in run(study, name)
    assert "Nobody in this study" in run(study, "cy", "--yes")
    change(study, update(Visit).values(recruiter="mturk", submission_id="A1"))
    assert "several speakers" in run(study, "A1", "--yes")
    assert "Nobody has withdrawn" in run(study, "--list")
    change(study, update(Visit).values(participant_id="W1", submission_id=Visit.id))
    assert run(study, "W1", "--yes").count("Erased") == 2
    assert bob.open().json["code"] == "withdrawn"


def test_an_erasure_cut_short_is_finished_when_the_study_is_next_opened(study, monkeypatch):
    Caller(study, "ann", symptoms="a rare quinsy").say()
    file_all(study)

    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, open_study(study.folder) as (session, runtime):
        patch.setattr(type(runtime.storage), "erase", die)
        with pytest.raises(KeyboardInterrupt):
            withdraw(study.folder, "ann", yes=True)
        assert stored_files(study)
        assert session.scalars(select(Withdrawal.erased_at)).all() == [None]
    assert "Erased." in run(study, "--list")
    assert not stored_files(study)
    assert b"quinsy" not in all_stored(study)


@contextmanager
def withdraw_before(study, owner, name):
    """Ann withdraws, from another connection, just as `owner.name` is about to run."""
    original, started = getattr(owner, name), []

    def late(*arguments, **options):
        patch.undo()
        started.append(meanwhile(lambda: withdraw(study.folder, "ann", yes=True)))
        return original(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, late)
        yield
    started[0].result()


@pytest.mark.parametrize("step", ["read_flac", "put", "get"])
def test_a_take_being_filed_leaves_no_file(study, mode, step):
    Caller(study, "ann").say()
    storage = DiskStorage if mode == "local" else S3Storage
    with withdraw_before(study, archive if step == "read_flac" else storage, step):
        file_all(study)
    assert not stored_files(study)


@pytest.mark.parametrize("step", ["open", "chunk", "answers"])
def test_a_call_under_way_is_refused_and_leaves_nothing(study, step):
    ann = Caller(study, "ann")
    ann.open()
    steps = {
        "open": (takes, "_insert"),
        "chunk": (chunks, "add_chunk"),
        "answers": (answers, "answer"),
    }
    call = {
        "open": ann.open,
        "chunk": lambda: ann.put(f"takes/{ann.take}/chunks/0", data=b"quinsy"),
        "answers": lambda: ann.put(
            "visit/answers", json={"answers": ANSWERS | {"symptoms": "quinsy"}}
        ),
    }[step]
    with withdraw_before(study, *steps[step]):
        reply = call()
    assert reply.json["code"] == "withdrawn"
    assert b"quinsy" not in all_stored(study)
    with open_study(study.folder) as (session, _):
        assert session.scalars(select(Take)).all() == []


@pytest.mark.parametrize("layout", ["tasks", "bids"])
@pytest.mark.only_mode("local")
def test_exports_are_named_and_a_new_one_drops_the_speaker(study, tmp_path, layout):
    bob = Caller(study, "bob").say()
    export_corpus(study.folder, tmp_path / "before")
    ann = Caller(study, "ann").say(1)
    export_corpus(study.folder, tmp_path / "held", layout=layout)
    export_corpus(study.folder, tmp_path / "scratch", recorded_as="a download")
    output = run(study, "ann", "--yes")
    places = re.findall(r"UTC: (.*)", output)
    assert places == [str((tmp_path / "held").resolve()), "a download"]
    export_corpus(study.folder, tmp_path / "held", layout=layout)
    assert ann.speaker.encode() not in everything(tmp_path / "held")
    assert bob.speaker.encode() in everything(tmp_path / "held")
    assert run(study, "--list").count("replaced") == 1


@pytest.mark.parametrize("step", [(parallel, "read_flac"), (archive, "_encode")])
def test_an_export_under_way_leaves_the_speaker_out(study, tmp_path, step):
    ann = Caller(study, "ann").say()
    with withdraw_before(study, *step):
        done = export_corpus(study.folder, tmp_path / "corpus")
    assert (done.n_takes, done.problems) == (0, ())
    assert ann.speaker.encode() not in everything(tmp_path / "corpus")


@pytest.mark.only_mode("local")
def test_a_version_keeps_its_name_when_the_first_one_s_speakers_withdraw(study):
    Caller(study, "ann").say()
    edit(study.folder / "study.toml", "comfortable pitch", "high pitch")
    Caller(study, "bob").say(1)
    assert [row["task"] for row in exported(study)] == ["max_phonation", "max_phonation-v2"]
    run(study, "ann", "--yes")
    assert [row["task"] for row in exported(study)] == ["max_phonation-v2"]


@pytest.mark.parametrize("layout", ["tasks", "bids"])
def test_a_corpus_is_documented_and_holds_pseudonyms_only(study, tmp_path, layout):
    ann = Caller(study, "Ann Quill", symptoms="none, my ID is 5F3C9A1B2D4E").say()
    Caller(study, "Bob Quill").say(1)
    ids = {
        "participant_id": "5f3c9a1b2d4e",
        "submission_id": "sub9876543",
        "completion_code": "ACDE3467",
        "remote_study_id": "study424242",
    }
    change(study, update(Visit).filter_by(id=ann.visit).values(recruiter="prolific", **ids))
    corpus = export_corpus(study.folder, tmp_path / "corpus", layout=layout).manifest.parent
    held = everything(corpus).lower()
    hidden = [*ids.values(), " Quill", ann.invitation, ann.token, ann.key, f"{now():%Y-%m-%d}"]
    assert [each for each in hidden if each.lower().encode() in held] == []

    sums = dict(line.split("  ")[::-1] for line in (corpus / "SHA256SUMS").read_text().splitlines())
    files = {
        p.relative_to(corpus).as_posix(): sha256_of(p) for p in corpus.rglob("*") if p.is_file()
    }
    assert files.items() >= sums.items()
    assert files.keys() - sums.keys() == {"SHA256SUMS", "manifest.provenance.json"}
    dictionary = pd.read_csv(corpus / "dictionary.csv").set_index("column")["description"]
    assert list(dictionary.index) == list(read_table(corpus / "manifest.csv"))
    assert "How old are you" in dictionary["age"]
    assert not dictionary.str.contains("no longer").any()
    sheet = (corpus / "DATASHEET.md").read_text(encoding="utf-8")
    for fact in ("| Speakers | 2 |", "link (1), prolific (1)", "female (2)", "> You must be 18"):
        assert fact in sheet


@pytest.mark.only_mode("local")
def test_the_bids_layout_has_a_session_for_each_visit(study, tmp_path):
    sub = f"sub-{Caller(study, 'ann').say().speaker}"
    second = Caller(study, "ann", again=True).say(1)
    corpus = export_corpus(study.folder, tmp_path / "corpus", layout="bids").manifest.parent
    paths = [entry.path for entry in read_corpus(corpus).entries]
    assert [path.relative_to(corpus.resolve()).as_posix() for path in paths] == [
        f"{sub}/ses-{n}/beh/{sub}_ses-{n}_task-maxphonation_run-1_audio.flac" for n in (1, 2)
    ]
    sidecar = json.loads(paths[1].with_suffix(".json").read_text(encoding="utf-8"))
    assert sidecar["RecordingDuration"] == len(second.pcm) / 2 / 16000
    assert (corpus / "participants.tsv").read_text().splitlines() == [
        "participant_id\tgender\tage\tsymptoms\tsimulated",
        f"{sub}\tfemale\t44\tno\tfalse",
    ]
    export_corpus(study.folder, corpus)
    assert not list(corpus.glob("sub-*"))
    (corpus / "README").write_text("Mine")
    with pytest.raises(SpeechnormsError, match="README"):
        export_corpus(study.folder, corpus, layout="bids")


@pytest.mark.only_mode("local")
def test_a_copied_recording_is_left_out_though_no_server_has_found_it(study):
    for name, seed in {"ann": 0, "bob": 0, "cat": 1}.items():
        last = Caller(study, name).say(seed)
    assert [row["speaker"] for row in exported(study)] == [last.speaker]


def test_the_researcher_s_review_shows_in_the_manifest(study):
    ann, bob = Caller(study, "ann").say(), Caller(study, "bob").say(1)
    change(study, update(Take).values(heard="a guess"))
    change(study, update(Take).filter_by(id=ann.take).values(transcript="ah", overruled_at=now()))
    assert [(r["transcript"], r["reason"]) for r in exported(study)] == [
        ("ah", "overruled"),
        ("", "ok"),
    ]
    change(
        study,
        Duplicate.__table__.insert().values(take_id=bob.take, earlier_take_id=ann.take, likeness=1),
    )
    assert exported(study) == []
    assert [row["flags"] for row in exported(study, all_takes=True)] == ["duplicate"] * 2
    change(study, update(Visit).filter_by(id=ann.visit).values(decision="approved"))
    assert [(r["speaker"], r["flags"]) for r in exported(study)] == [(ann.speaker, "duplicate")]


@pytest.mark.both_modes
@pytest.mark.parametrize("leaving", [0, 1])
def test_a_copy_of_a_withdrawn_voice_stays_flagged(study, leaving):
    people = [Caller(study, name).say() for name in ("ann", "bob")]  # the same sound
    assert exported(study) == []
    withdraw(study.folder, people.pop(leaving).speaker, yes=True)
    assert exported(study) == []
    assert exported(study, all_takes=True) == []
    with open_study(study.folder) as (session, _):
        assert summary_of(session, people[0].visit).repeats_audio
        assert twins_of(session, people[0].visit) == {people[0].take: []}
    change(study, update(Visit).values(decision="approved"))
    # Only the take that came first can be its speaker's own.
    assert [row["speaker"] for row in exported(study)] == [people[0].speaker] * leaving
