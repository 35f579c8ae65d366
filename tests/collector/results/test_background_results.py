"""Norms and patients' reports that a server makes, and how a withdrawal reaches them."""

import io
import zipfile

import pandas as pd
import psutil
import pytest
from bs4 import BeautifulSoup
from sqlalchemy import select, update

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.norms import build_norms, write_norms
from speechnorms.collector.models import OWN_NORMS, Result, ResultFile, Speaker, Take, Visit
from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.results import (
    make_norms,
    norms,
    norms_files,
    report_files,
    report_status,
    retry_report,
    wait_for_results,
)
from speechnorms.collector.results.inputs import speakers_inputs
from speechnorms.collector.results.reports import report_request
from speechnorms.collector.results.runner import MAX_ATTEMPTS, WAITING
from speechnorms.collector.retraction import WorkFolder
from speechnorms.collector.runtime import open_study
from speechnorms.collector.serving.server import Server
from speechnorms.collector.study import load_study
from speechnorms.collector.verdicts.live import LiveChecks
from speechnorms.collector.visiting.invitations import invite
from speechnorms.collector.web import create_app
from speechnorms.collector.withdrawal import withdraw
from tests.collector.helpers import begin_visit, eventually, performance, say, silence
from tests.collector.web.test_dashboard import Researcher
from tests.collector.web.test_patients import add_patient, upload
from tests.collector.web.test_results import signed_in

LIMITS = b"feature,lower,upper\nf0_mean_hz,60,90\n"


@pytest.fixture
def study(study):
    return only_vowel(study)


def only_vowel(study):
    """Leave the quick study its vowel alone, which needs no transcription."""
    path = study.folder / "study.toml"
    path.write_text("[[tasks]]".join(path.read_text("utf-8").split("[[tasks]]")[:2]), "utf-8")
    return load_study(study.folder)


def vowel(study, seed):
    return performance(study.tasks[0].prompt, seed=seed)


def visit(server, study, samples, *, patient=None, simulated=False, finish=True):
    """Make a visit, in which silence is refused until the speaker may go on. Return its speaker."""
    arrival = None
    if patient:
        link = invite(study.folder, server.url, [patient], again=True, patients=True)["link"][0]
        arrival = {"invite": link.partition("=")[2]}
    client = begin_visit(server.url, study, arrival=arrival, simulated=simulated)
    for _ in range(1 if samples.any() else 4):
        say(client, study.tasks[0], samples)
    if finish:
        client.put("visit/completion")
    with open_study(study.folder) as (session, _):
        return session.scalar(select(Visit.speaker_pseudonym).order_by(Visit.position.desc()))


def post(client, path, **data):
    token = BeautifulSoup(client.get("/dashboard/norms").text, "html.parser")
    data["csrf_token"] = token.select_one("[name=csrf_token]")["value"]
    return client.post(f"/dashboard/norms{path}", data=data, follow_redirects=True)


def holders(folder, pseudonym):
    """The files that name a speaker, except the database, which keeps every pseudonym."""
    paths = [p for p in folder.rglob("*") if not p.name.startswith("study.db")]
    return [
        path
        for path in paths
        if pseudonym in path.name or (path.is_file() and pseudonym.encode() in path.read_bytes())
    ]


def own_norms(session):
    session.rollback()
    return session.get(Result, OWN_NORMS, populate_existing=True)


def workers():
    children = psutil.Process().children()
    alive = (each for each in children if each.status() != psutil.STATUS_ZOMBIE)
    return [each for each in alive if "speechnorms.collector.results.worker" in each.cmdline()]


def test_norms_and_a_report_are_made_and_a_withdrawal_takes_them_back(study, whisper, tmp_path):
    with Server(study.folder, port=0, recogniser=whisper) as server:
        first, second = (visit(server, study, vowel(study, seed)) for seed in (0, 2))
        visit(server, study, vowel(study, 4), simulated=True)
        patient = visit(server, study, vowel(study, 6), patient="P1")
        visit(server, study, silence(), patient="P1")
        client = signed_in(server.app)
        with open_study(study.folder) as (session, _):
            assert report_status(session, patient).state == "waiting_for_norms"
            assert "Under way" in post(client, "").text
            wait_for_results(study.folder, timeout_s=300)
            assert "max_phonation in visit 2" in report_status(session, patient).message
            files = report_files(session, patient)
        assert study.settings.title in files["report.html"].decode()
        pitch = pd.read_csv(io.BytesIO(files["scores.csv"])).query("feature == 'f0_mean_hz'")
        assert list(pitch["value"]) == [pytest.approx(Voice.random(6).f0_hz, rel=0.05)]
        table = pd.read_csv(io.BytesIO(client.get("/dashboard/norms/files/norms.csv").data))
        assert table["n_speakers"].max() == 2  # The patient and the simulated speaker stay out.
        page = BeautifulSoup(client.get("/dashboard/norms").text, "html.parser")
        everyone = page.select_one("tbody tr").select(".number")
        assert [int(cell.text) for cell in everyone] == [2, 39 - 2, 120 - 2]
        policy = client.get("/dashboard/norms/report.html").headers["Content-Security-Policy"]
        assert policy.endswith("sandbox allow-scripts")
        assert server.app.test_client().get("/dashboard/norms/norms.zip").status_code == 302
        visit(server, study, vowel(study, 8))
        assert "come since: 1." in client.get("/dashboard/norms").text

    takes = list((study.data_folder / "work" / OWN_NORMS).rglob("*.flac"))
    assert [path.stat().st_nlink for path in takes] == [2, 2]  # They take up no room.
    assert holders(tmp_path, patient)
    assert holders(tmp_path, first)
    [held] = withdraw(study.folder, patient, yes=True)
    assert not held.exports
    assert not holders(tmp_path, patient)
    with open_study(study.folder) as (session, _):
        assert set(session.scalars(select(ResultFile.result_name))) == {OWN_NORMS}
        another = Result(name="another patient", wanted="", summary={"norms": OWN_NORMS})
        session.add(another)
        norms.store_files(session, another, files)
        session.commit()
        withdraw(study.folder, first, yes=True)
        assert not holders(tmp_path, first)
        assert holders(tmp_path, second)
        assert not session.scalars(select(ResultFile.name)).all()
        assert own_norms(session).is_owed


@pytest.mark.both_modes
def test_the_work_yields_to_speakers_and_ends_at_a_withdrawal_or_a_stop(
    study, whisper, tmp_path, monkeypatch
):
    with (
        open_study(study.folder) as (session, _),
        Server(study.folder, port=0, recogniser=whisper) as server,
    ):
        first = visit(server, study, vowel(study, 0))
        visit(server, study, vowel(study, 2))
        make_norms(study.folder)
        [worker] = eventually(workers)
        monkeypatch.setattr(LiveChecks, "busy", True)
        work = WorkFolder.of(OWN_NORMS).path
        eventually(lambda: own_norms(session).progress == WAITING)
        eventually((work / "corpus" / "manifest.csv").exists)
        assert worker.nice() < 19
        visit(server, study, vowel(study, 4), finish=False)
        eventually(lambda: worker.nice() == 19)
        assert holders(work, first)
        withdraw(study.folder, first, yes=True)
        assert not worker.is_running()
        assert not holders(tmp_path, first)

        monkeypatch.setattr(LiveChecks, "busy", False)
        eventually(workers)  # Somebody is still recording.
    assert not workers()
    with open_study(study.folder) as (session, _):
        assert own_norms(session).is_owed
        assert own_norms(session).n_attempts == 0


@pytest.mark.only_mode("shared")
def test_a_rejected_visit_has_the_norms_made_again_from_what_was_measured(server, study, tmp_path):
    first, second = (visit(server, study, vowel(study, seed), simulated=True) for seed in (0, 2))
    with pytest.raises(SpeechnormsError, match="no take to make norms from"):
        make_norms(study.folder)
    make_norms(study.folder, include_rehearsal=True)
    wait_for_results(study.folder, timeout_s=300)
    assert "Simulated data" in signed_in(server.app).get("/dashboard/norms").text
    with open_study(study.folder) as (session, _):
        session.execute(
            update(Visit).filter_by(speaker_pseudonym=first).values(decision="rejected")
        )
        session.commit()
        assert not norms_files(session)
        wait_for_results(study.folder, timeout_s=300)
        summary = own_norms(session).summary
    assert (summary["n_speakers"], summary["n_measured"]) == (1, 0)
    assert not holders(tmp_path, first)
    assert holders(tmp_path, second)


def test_a_withdrawal_erases_an_error_that_quotes_an_answer(study, whisper):
    with Server(study.folder, port=0, recogniser=whisper) as server:
        speaker = visit(server, study, vowel(study, 0))
    make_norms(study.folder)
    with open_study(study.folder) as (session, _):
        own_norms(session).error = "diagnosis: laryngeal cancer (1)"
        session.commit()
    withdraw(study.folder, speaker, yes=True)
    assert b"laryngeal" not in b"".join(p.read_bytes() for p in study.data_folder.glob("study.db*"))


def test_work_that_keeps_dying_fails_with_a_message(server, study):
    visit(server, study, vowel(study, 0))
    make_norms(study.folder)
    for _ in range(MAX_ATTEMPTS):
        [worker] = eventually(workers)
        worker.kill()
        eventually(lambda worker=worker: not worker.is_running())
    with pytest.raises(SpeechnormsError, match="broke off 3 times"):
        wait_for_results(study.folder, timeout_s=300)
    assert "broke off 3 times" in signed_in(server.app).get("/dashboard/norms").text


def test_a_patient_with_only_refused_takes_has_no_report_until_one_is_accepted(server, study):
    patient = visit(server, study, vowel(study, 0), patient="P1")
    with open_study(study.folder) as (session, _):
        session.execute(update(Take).values(accepted=False))
        session.execute(update(Speaker).values(simulated=True))
        norms.import_norms(session, study, "paper.csv", io.BytesIO(LIMITS))
        with pytest.raises(SpeechnormsError, match="no sign of health"):
            wait_for_results(study.folder, timeout_s=300)
        assert not report_files(session, patient)
        retry_report(session, patient)
        assert report_status(session, patient).state == "under_way"

        session.execute(update(Take).values(accepted=True))
        session.commit()
        wait_for_results(study.folder, timeout_s=300)
        scores = pd.read_csv(io.BytesIO(report_files(session, patient)["scores.csv"]))
        assert list(scores["position"]) == ["above"]  # She is a woman, and the limit is 90 Hz.
        norms.choose_norms(session, imported=False)
        assert report_status(session, patient).state == "waiting_for_norms"
        assert not report_files(session, patient)


def test_a_take_with_another_s_sound_stops_the_report_until_its_visit_is_approved(server, study):
    visit(server, study, vowel(study, 0))
    visit(server, study, vowel(study, 2), patient="P1")
    patient = visit(server, study, vowel(study, 0), patient="P1")
    with open_study(study.folder) as (session, _):
        norms.import_norms(session, study, "paper.csv", io.BytesIO(LIMITS))
        with pytest.raises(SpeechnormsError, match="have the same sound: 1"):
            wait_for_results(study.folder, timeout_s=300)
        assert not report_files(session, patient)
        session.execute(update(Visit).values(decision="approved"))
        session.commit()
        assert report_status(session, patient).state == "under_way"


def test_an_open_page_learns_of_a_report_that_replaced_its_own(study):
    researcher = Researcher(create_app(study.folder))
    page = add_patient(researcher)
    patient = page.split("/")[1]
    with open_study(study.folder) as (session, _):
        norms.import_norms(session, study, "paper.csv", io.BytesIO(LIMITS))
    shown = []
    for seed in (0, 2):
        upload(researcher, page, study, seed)
        with open_study(study.folder) as (session, _):
            inputs = speakers_inputs(session, Speaker.is_patient.is_(True))[patient]
            wanted = report_request(norms.chosen_norms(session), inputs)
            report = session.merge(Result(name=patient, wanted=wanted, summary={"warnings": []}))
            norms.store_files(session, report, {"report.html": b""})
            session.commit()
        assert researcher.page(page).select_one("#report")
        shown.append(researcher.page(page).select_one("[data-watch]")["data-state"])
    assert shown[0] != shown[1] == researcher.get(f"{page}/state").text


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, each in files.items():
            archive.writestr(name, each)
    return content.getvalue()


def test_a_zipped_folder_is_imported_and_bad_files_leave_it_in_place(study, tmp_path, monkeypatch):
    table = pd.DataFrame({"speaker": range(40), "f0_mean_hz": range(150, 190)})
    write_norms(build_norms(table, population="Volunteers"), tmp_path / "norms")
    files = {f"norms/{path.name}": path.read_bytes() for path in (tmp_path / "norms").iterdir()}
    client = signed_in(create_app(study.folder))

    def send(name, content):
        return post(client, "/import", norms=(io.BytesIO(content), name))

    assert "Volunteers" in send("reference.json", files["norms/reference.json"]).text
    assert "Open their report" in send("ours.zip", zipped(files)).text
    monkeypatch.setattr(norms, "MAX_NORMS_BYTES", 10**6)
    for name, content, message in [
        ("a.zip", zipped(files)[:-30], "a.zip is damaged"),
        ("a.zip", zipped({"a/reference.json": "", "b/reference.json": ""}), "holds 2 files"),
        ("a.zip", zipped({"reference.json": bytes(10**6 + 1)}), "is over 1 MB"),
        ("a.json", b"\xff[", "a.json is damaged"),
        ("a.csv", b"speaker,age\n1,2\n", "a.csv"),
        ("a.csv", LIMITS.replace(b"f0_mean_hz", b"speaker_embedding_002"), "a voiceprint"),
        ("a.csv", b"task,feature,lower,upper\nhum,f0_mean_hz,60,90\n", "a.csv is for hum, but"),
        ("a.xlsx", b"none", "a.xlsx"),
        ("a.wav", b"", "a.wav cannot be imported"),
    ]:
        reply = send(name, content)
        assert reply.status_code == 409
        assert message in reply.text
    assert client.get("/dashboard/norms/imported.html").data == files["norms/report.html"]
    assert "unless you import others" in post(client, "/choice", remove="").text
    assert client.get("/dashboard/norms/imported.html").status_code == 404
