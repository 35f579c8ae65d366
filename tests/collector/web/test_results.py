"""The dashboard's corpus download."""

import io
import zipfile

import pytest
from bs4 import BeautifulSoup

from speechnorms.collector.web import create_app
from speechnorms.collector.web.dashboard import results, sign_in_path
from tests.collector.helpers import begin_visit, say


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
