"""The dashboard's corpus download and norms report."""

import io
import os
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from sqlalchemy import select

from speechnorms.collector.cli import main
from speechnorms.collector.models import Speaker
from speechnorms.collector.runtime import open_study
from speechnorms.collector.web import create_app
from speechnorms.collector.web.dashboard import results, sign_in_path
from tests.collector.helpers import begin_visit, say

N_SPEAKERS = 40


def signed_in(app):
    client = app.test_client()
    client.get(sign_in_path(app))
    return client


def download(client):
    page = BeautifulSoup(client.get("/dashboard/corpus").text, "html.parser")
    token = page.select_one("[name=csrf_token]")["value"]
    return client.post("/dashboard/corpus", data={"csrf_token": token})


def unzipped(response):
    (corpus,) = zipfile.Path(io.BytesIO(response.data)).iterdir()
    return corpus


@pytest.mark.both_modes
def test_downloads_that_overlap_are_each_whole_and_leave_no_copy(
    server, study, tmp_path, monkeypatch
):
    monkeypatch.setattr(results, "MOST_DOWNLOADS", 2)
    say(begin_visit(server.url, study), study.tasks[0])
    client = signed_in(server.app)
    with download(client) as first, download(client) as second:
        create_app(study.folder)  # Another command starts, and clears only what a crash left.
        with download(client) as third:
            assert third.status_code == 409
        second.close()
        with download(client) as fourth:
            for response in (first, fourth):
                assert len((unzipped(response) / "manifest.csv").read_text().splitlines()) == 2
    assert not list(tmp_path.rglob("manifest.csv"))


@pytest.fixture
def ours(study):
    with open_study(study.folder) as (session, _):
        session.add_all(Speaker(simulated=False) for _ in range(N_SPEAKERS))
        session.commit()
        return list(session.scalars(select(Speaker.pseudonym)))


def make_norms(speakers, table, folder, *, made_at_s):
    """Make norms, and return their report."""
    f0_hz = np.linspace(150, 200, len(speakers))
    pd.DataFrame({"speaker": speakers, "f0_mean_hz": f0_hz}).to_csv(table, index=False)
    assert not CliRunner().invoke(main, ["norms", str(table), "-o", str(folder)]).exit_code
    os.utime(folder / "report.html", (made_at_s, made_at_s))
    return (folder / "report.html").read_bytes()


def test_only_a_report_on_this_studys_speakers_is_shown(study, ours, tmp_path):
    client = signed_in(create_app(study.folder))

    def shown():
        report = client.get("/dashboard/norms/report.html")
        return report.data if report.status_code == 200 else None

    def said():
        return client.get("/dashboard/norms").text

    assert "There is no report yet" in said()
    theirs = [f"s{number:012x}" for number in range(N_SPEAKERS)]
    make_norms(theirs, tmp_path / "features.csv", tmp_path / "norms", made_at_s=3e8)
    assert shown() is None
    assert "none of this study’s speakers" in said()

    older = make_norms(ours, tmp_path / "ours.csv", study.folder / "norms", made_at_s=2e8)
    assert shown() == older
    newer = make_norms(ours[1:], tmp_path / "features.csv", tmp_path / "norms", made_at_s=3e8)
    assert shown() == newer != older
    policy = client.get("/dashboard/norms/report.html").headers["Content-Security-Policy"]
    assert policy.endswith("sandbox allow-scripts")

    # A table of the same name is no evidence, and neither is a damaged record.
    make_norms(theirs, tmp_path / "features.csv", tmp_path / "norms", made_at_s=3e8)
    shutil.copy(tmp_path / "ours.csv", tmp_path / "features.csv")
    (study.folder / "norms" / "norms.provenance.json").write_text("[")
    assert shown() is None
    assert said().count("was moved or changed") == 2
