"""A researcher corrects the words of a scored take, and its scores and the report follow."""

import io
import threading
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import pandas as pd
import pytest

from speechnorms.analysis import progress
from speechnorms.analysis.jobs import executor
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.transcribe import batch
from speechnorms.collector.models import ResultFile, Take, Visit
from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.results import norms, runner, worker
from speechnorms.collector.store.database import db
from speechnorms.collector.study import load_study
from speechnorms.collector.web import create_app
from tests.collector.helpers import RATE_HZ, edit, exported, performance
from tests.collector.web.test_dashboard import Researcher
from tests.collector.web.test_patients import add_patient, as_file

LIMITS = b"task,feature,lower,upper\nnaming,naming_accuracy_pct,80,100\n"
TASKS = """
[[tasks]]
name = "naming"
kind = "naming"
title = "Name the picture"
instructions = "Say what it is."
picture = "pictures/campsite.svg"
forms = [
  { name = "a", items = [{ name = "m", text = "market" }, { name = "s", text = "street/road" }] },
  { name = "b", items = [{ name = "m", text = "market" }] },
]

[[tasks]]
name = "vowel"
kind = "vowel"
title = "Hold aah"
instructions = "Say aah."
trials = 2
"""


@pytest.fixture
def researcher(study):
    path = study.folder / "study.toml"
    path.write_text(path.read_text("utf-8").split("[[tasks]]")[0] + TASKS, "utf-8")
    return Researcher(create_app(study.folder))


@pytest.fixture
def work(researcher, monkeypatch):
    """Do the server's background work, but in this process and with the smallest recogniser."""

    @contextmanager
    def in_this_process(job):
        with mock.patch.object(progress, "listener"):  # The job sets its own.
            worker.run(job)
        yield SimpleNamespace(poll=lambda: 0, returncode=0)

    monkeypatch.setattr(runner, "running_worker", in_this_process)
    monkeypatch.setattr(batch, "DEFAULT_MODEL", "openai/whisper-tiny")
    monkeypatch.setattr(executor, "in_workers", lambda do, jobs, _: ((k, do(j)) for k, j in jobs))

    def work():
        with researcher.app.app_context():
            jobs = runner.Runner(researcher.app.extensions["speechnorms"], threading.Event())
            jobs.make_reports(db.session())
            jobs.make_words(db.session())

    return work


def upload(researcher, page, step, samples, **fields):
    fields |= {"date": "2025-03-01", "sex": "female", "age": "70"}
    return researcher.post(page, task=step, recording=as_file(samples), **fields)


def said(word):
    return Voice.random(0).perform(Prompt(kind="reading", text=word), RATE_HZ)


def test_correcting_a_name_changes_its_score_the_report_and_the_export(researcher, study, work):
    page = add_patient(researcher)
    upload(researcher, page, "naming/m a", said("Good morning."))
    upload(researcher, page, "naming/s a", said("Thank you very much."))
    visit = f"visits/{researcher.stored(Visit).id}"
    first, second = (researcher.stored(Take, item=item).id for item in "ms")
    with researcher.app.app_context():
        norms.import_norms(db.session(), load_study(study.folder), "limits.csv", io.BytesIO(LIMITS))

    def reported():
        table = researcher.get(f"{page}/report/scores.csv")
        return (
            pd.read_csv(io.BytesIO(table.data))["value"].item()
            if table.status_code == 200
            else None
        )

    def shown(take):
        card = researcher.page(visit).select_one(f"#take-{take}")
        return card.textarea.text, [cell.text for cell in card.select(".scores dd")[:1]]

    assert "Show the words" in researcher.page(visit).text
    work()
    heard, scores = shown(first)
    assert "morning" in heard.lower()
    assert (scores, reported()) == (["0 %"], 0)
    researcher.post(f"takes/{first}/transcript", transcript=heard)
    assert reported() == 0  # The recogniser's own words are no correction.

    researcher.post(f"takes/{first}/transcript", transcript="a market")
    assert (shown(first), shown(second)[1], reported()) == (("a market", []), ["0 %"], None)
    researcher.post(f"takes/{second}/transcript", transcript="road", silent="yes")
    work()
    assert (shown(first)[1], shown(second)[1], reported()) == (["100 %"], ["0 %"], 50)
    assert [row["transcript"] for row in exported(study)] == ["a market", "[nothing said]"]

    edit(study.folder / "study.toml", '"market" }, ', '"bazaar" }, ')
    researcher = Researcher(create_app(study.folder))
    assert (shown(first)[1], reported()) == ([], None)  # They rest on the former answer key.

    def holders():
        files = (path for path in study.data_folder.rglob("*") if path.is_file())
        return [path for path in files if b"morning" in path.read_bytes().lower()]

    assert researcher.stored(ResultFile, name="words.json")
    assert holders()
    researcher.post(f"{page}/withdrawal", confirmed="yes")
    assert not researcher.stored(ResultFile, name="words.json")
    assert not holders()


def test_uploads_of_one_day_share_a_visit_and_a_form(researcher, study):
    page = add_patient(researcher)
    offered = [option["value"] for option in researcher.page(page).select("#task [value]")]
    assert offered == ["naming/m a", "naming/s a", "naming/m b", "vowel", "vowel//2"]
    vowel = Prompt(kind="vowel")
    upload(researcher, page, "vowel//2", performance(vowel))
    upload(researcher, page, "naming/s a", said("street"))
    assert "has form a of naming" in upload(researcher, page, "naming/m b", said("market")).text
    again = upload(researcher, page, "naming/s a", said("road"), visit=researcher.stored(Visit).id)
    assert "the first answer counts" in again.text
    rows = pd.DataFrame(exported(study)).set_index("task")
    assert rows["visit"].nunique() == 1
    assert rows.loc["vowel", "trial"] == "2"
    assert list(rows.loc["naming", ["task_item", "task_form"]]) == ["s", "a"]
    assert "cue_s" not in rows
    headings = researcher.page(f"visits/{rows['visit'].iloc[0]}").select(".take h2")
    assert [each.text for each in headings] == ["vowel, trial 2", "naming: s"]
    overview = researcher.page("study")
    assert "2 trials." in overview.text
    picture = overview.select_one(".picture")["src"]
    assert researcher.client.get(picture).mimetype == "image/svg+xml"
    assert researcher.app.test_client().get(picture).status_code == 302
