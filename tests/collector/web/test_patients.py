"""A patient's page: their links, the recordings uploaded for them, and their withdrawal."""

import io
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
import soundfile
import urllib3

import speechnorms as sn
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.collector.backups import back_up, restore, rotate_secret
from speechnorms.collector.limits import MAX_REQUEST_BYTES, MAX_TAKE_S
from speechnorms.collector.models import Chunk, Take, Visit, now
from speechnorms.collector.rehearsal.client import Client, Refused
from speechnorms.collector.rehearsal.patient import rehearse_patient
from speechnorms.collector.review.decision import decide
from speechnorms.collector.runtime import open_study
from speechnorms.collector.study import load_study
from speechnorms.collector.visiting.invitations import invite
from speechnorms.collector.web import create_app
from tests.collector.helpers import bearer, begin_visit, exported, performance, say, silence
from tests.collector.web.test_dashboard import Researcher


def add_patient(researcher, label="P017"):
    return researcher.post("patients", label=label).location.removeprefix("/dashboard/")


def query_of(researcher, page, device="shared"):
    link = researcher.page(page).select_one(f"#link-{device}")["value"]
    return dict(parse_qsl(urlsplit(link).query))


def as_file(samples, rate_hz=RATE_HZ, kind="WAV"):
    soundfile.write(content := io.BytesIO(), samples, rate_hz, format=kind)
    return io.BytesIO(content.getvalue()), f"Jane Doe.{kind.lower()}"


def upload(researcher, page, study, seed=0, **fields):
    task = study.tasks[0]
    usual = {"task": task.name, "date": "2025-03-01", "sex": "female", "age": "70"}
    usual["recording"] = as_file(performance(task.prompt, seed=seed))
    return researcher.post(page, **usual | fields)


def refusal(url, arrival):
    with pytest.raises(Refused) as refused:
        Client(url).put("visit", {"arrival": arrival})
    return refused.value.code


@pytest.mark.both_modes
def test_only_the_link_for_their_own_device_opens_a_visit_twice(server, study):
    researcher = Researcher(server.app)
    page = add_patient(researcher)
    first, own = (query_of(researcher, page, device) for device in ("shared", "own"))
    client = begin_visit(server.url, study, arrival=first)
    assert client.put("visit", {"arrival": first})["withdrawal_key"] is None
    carry_on = query_of(researcher, page, "shared-again")
    for arrival in (first, first | {"own": "é"}, first | {"carry_on": own["own"]}):
        assert refusal(server.url, arrival) == "used"

    second = Client(server.url)
    assert not second.put("visit", {"arrival": carry_on})["needs_answers"]
    assert refusal(server.url, carry_on) == "used"
    unused = query_of(researcher, page, "shared-again")
    for task in study.tasks:
        say(second, task)
    second.put("visit/completion")
    assert refusal(server.url, unused) == "used"
    assert say(client, study.tasks[0])["verdict"]["accepted"]  # This take was still waiting.
    assert Client(server.url).put("visit", {"arrival": own})["withdrawal_key"]

    researcher.post(f"{page}/link")
    assert query_of(researcher, page)["invite"] != first["invite"]
    [link] = invite(study.folder, server.url, ["P017"], patients=True, own_device=True)["link"]
    assert dict(parse_qsl(urlsplit(link).query)) == query_of(researcher, page, "own")


@pytest.mark.both_modes
def test_uploads_take_their_place_by_date_and_are_kept_until_withdrawal(server, study, tmp_path):
    researcher, today = Researcher(server.app), now().date()
    page = add_patient(researcher)
    say(begin_visit(server.url, study, arrival=query_of(researcher, page)), study.tasks[0])
    for seed, days_ago in [(1, 30), (2, 800), (3, 400)]:
        date = str(today - timedelta(days=days_ago))
        fields = {"sex": "", "age": "", "device": "upload from device 1" if seed == 3 else ""}
        assert upload(researcher, page, study, seed, date=date, **fields).status_code == 303
    # Noise alone is what is left of a voice that is wholly lost.
    whisper = np.random.default_rng(0).normal(0, 0.02, 3 * 44_100)
    linked, task = researcher.stored(Visit, recruiter="link"), study.tasks[1].name
    fields = {"visit": linked.id, "task": task, "recording": as_file(whisper, 44_100, "OGG")}
    assert upload(researcher, page, study, age="", **fields).status_code == 303
    assert "although the check found" in researcher.get(page).text

    rows = sorted(exported(study), key=lambda row: (row["visit_number"], row["task"]))
    assert [(row["visit_number"], row["day"], row["age"]) for row in rows] == [
        *[("1", "0", "42"), ("2", "400", "43"), ("3", "770", "44")],
        *[("4", "800", "44")] * 2,
    ]
    assert {(row["group"], row["gender"], row["accepted"]) for row in rows} == {
        ("patient", "female", "true")
    }
    assert [row["browser"][-8:] for row in rows[:3]] == ["device 2", "device 1", "device 1"]
    sent, _ = soundfile.read(as_file(performance(study.tasks[0].prompt, seed=2))[0], dtype="int16")
    assert np.array_equal(rows[0]["samples"], sent)
    assert (len(rows[-1]["samples"]), rows[-1]["rate_hz"]) == (len(whisper), 44_100)

    assert researcher.post(f"{page}/withdrawal").status_code == 409
    researcher.post(f"{page}/withdrawal", confirmed="yes")
    assert (researcher.stored(Take), researcher.stored(Chunk), exported(study)) == (None, None, [])
    assert "has withdrawn" in upload(researcher, page, study).text
    assert researcher.stored(Take) is None


def test_an_upload_is_in_a_backup_and_the_slip_outlasts_the_secret(study, tmp_path):
    researcher = Researcher(create_app(study.folder))
    page = add_patient(researcher)
    key = researcher.page(f"{page}/withdrawal").select_one(".address").text.split("#")[1]
    upload(researcher, page, study)
    back_up(study.folder, tmp_path / "backup")
    restore(tmp_path / "backup", folder := tmp_path / "other" / "restored")
    assert len(exported(load_study(folder))) == 1
    rotate_secret(folder)
    assert create_app(folder).test_client().put("/api/withdrawal", headers=bearer(key)).json
    assert exported(load_study(folder)) == []


def test_a_bad_upload_says_why_and_stores_nothing(study):
    researcher = Researcher(create_app(study.folder))
    page, tone = add_patient(researcher), np.sin(np.arange(8000 * (MAX_TAKE_S + 1)) / 5) / 2
    two_voices = np.stack([performance(study.tasks[0].prompt, seed=s)[:40_000] for s in (0, 1)], 1)
    for expected, fields in {
        "Choose a file": {"recording": ""},
        "The file cannot be used": {"recording": (io.BytesIO(b"Dear colleague"), "letter.wav")},
        "wholly silent": {"recording": as_file(silence())},
        "lasts 301.0 s": {"recording": as_file(tone, 8000)},
        "sample rate is 4,000": {"recording": as_file(tone[:8000], 4000)},
        "the channel": {"recording": as_file(two_voices)},
        "the start is 60": {"start": "60"},
        "must be in seconds": {"end": "nan"},
        "from that device": {"device": "upload from device 1"},
        "no task": {"task": "singing"},
        "no such visit": {"visit": "v0"},
        "needs the date": {"date": ""},
        "The date is 2999": {"date": "2999-01-01"},
        "sex is not known yet": {"sex": ""},
        "whole years": {"age": "old"},
    }.items():
        response = upload(researcher, page, study, **fields)
        assert (response.status_code, expected in response.text) == (422, True), expected
    assert researcher.stored(Visit) is None

    assert upload(researcher, page, study, recording=as_file(tone, 8000), end="5").location
    assert researcher.stored(Take).n_samples == 40_000
    upload(researcher, page, study)
    assert "stored already" in upload(researcher, page, study, date="2025-06-01").text


def test_an_upload_s_age_must_fit_the_other_visits_unless_they_are_rejected(study):
    researcher = Researcher(create_app(study.folder))
    page = add_patient(researcher)
    upload(researcher, page, study, age="7")
    assert "about 8 on that day" in upload(researcher, page, study, 1, date="2026-03-01").text
    with open_study(study.folder) as (session, _):
        decide(session, session.get_one(Visit, researcher.stored(Visit).id), "rejected")
    assert "age is not known yet" in upload(researcher, page, study, 1, age="").text


def test_a_mistaken_label_or_upload_does_not_split_or_mix_histories(study):
    researcher = Researcher(create_app(study.folder))
    page, other = add_patient(researcher), add_patient(researcher, "P018")
    assert add_patient(researcher, "p017") == page
    upload(researcher, page, study)
    assert "stored already, for P017" in upload(researcher, other, study).text
    assert upload(researcher, page, study, 1, task=study.tasks[1].name).status_code == 303
    assert len(researcher.page(page).select("#visit option")) == 2  # One is for a new visit.
    with open_study(study.folder) as (session, _):
        decide(session, visit := session.get_one(Visit, researcher.stored(Visit).id), "held")
        visit_id = visit.id
    assert "That visit is held" in upload(researcher, page, study, 2, visit=visit_id).text


def test_only_a_researcher_may_send_a_large_body(server, study):
    researcher = Researcher(server.app)
    page, name = add_patient(researcher), server.app.config["SESSION_COOKIE_NAME"]
    fields = {"csrf_token": researcher.page(page).select_one("[name=csrf_token]")["value"]}
    fields |= {"task": study.tasks[0].name, "date": "2025-03-01", "sex": "male", "age": "9"}
    sound = as_file(performance(study.tasks[0].prompt, 96_000), 96_000)[0].getvalue()
    assert len(sound) > MAX_REQUEST_BYTES
    cookie = researcher.client.get_cookie(name, path="/dashboard").value
    url, headers = f"{server.url}/dashboard/{page}", {"Cookie": f"{name}={cookie}"}
    sent = {"fields": fields | {"recording": ("a.wav", sound)}, "redirect": False}
    assert urllib3.request("POST", url, headers=headers, **sent).status == 303
    headers = {"Cookie": f"{name}={cookie[::-1]}", "Content-Length": str(len(sound))}
    assert urllib3.request("POST", url, headers=headers).status == 413


def test_a_simulated_patient_comes_twice_and_is_left_out_of_a_plain_export(server, study):
    patient = rehearse_patient(study.folder, server.url, day=30)
    rows = exported(study, include_rehearsal=True)
    found = {(row["speaker"], row["group"], row["visit_number"], row["day"]) for row in rows}
    assert found == {(patient, "patient", "1", "0"), (patient, "patient", "2", "30")}
    assert exported(study) == []


def test_a_study_that_asks_neither_sex_nor_age_still_takes_them_with_an_upload(study, whisper):
    path = study.folder / "study.toml"
    head, vowel = path.read_text("utf-8").split("[[tasks]]")[:2]
    path.write_text(f"{head.split('[[questions]]')[0]}[[tasks]]{vowel}", "utf-8")
    study = load_study(study.folder)
    with sn.Server(study.folder, port=0, recogniser=whisper) as server:
        for seed in (1, 2):
            sound = performance(study.tasks[0].prompt, seed=seed)
            say(begin_visit(server.url, study), study.tasks[0], sound)
        researcher = Researcher(server.app)
        upload(researcher, add_patient(researcher), study)
    corpus = sn.export_corpus(study.folder, study.folder.parent / "corpus")
    features = sn.measure_corpus(corpus, groups=["voice"], jobs=1)
    assert features.set_index("group").loc["patient", ["sex", "age"]].tolist() == ["female", 70]
    assert sn.build_norms(features).n_speakers == 2
