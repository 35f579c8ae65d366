from unittest.mock import Mock

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.exc import OperationalError

from speechnorms.collector import recruiters
from speechnorms.collector.serving.server import Server
from speechnorms.collector.store.database import db
from speechnorms.collector.store.schema import HEAD
from speechnorms.collector.web import create_app
from speechnorms.collector.web.browsers import identify
from tests.collector.helpers import begin_visit, edit, say, silence

WEBKIT = "AppleWebKit/605.1.15 (KHTML, like Gecko)"
CHROME = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0"
IPHONE = f"(iPhone; CPU iPhone OS 18_4 like Mac OS X) {WEBKIT}"


@pytest.mark.both_modes
def test_the_migrations_build_the_models_schema(study, mode):
    with create_app(study.folder).app_context(), db.engine.connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, db.metadata) == []
        assert context.get_current_revision() == HEAD, "set HEAD in store/schema.py"
        if mode == "local":
            assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1


def test_the_flask_command_finds_the_migrations_of_a_study_that_needs_none(study, monkeypatch):
    create_app(study.folder)
    monkeypatch.setenv("FLASK_RUN_FROM_CLI", "true")
    assert "migrate" in create_app(study.folder).extensions


@pytest.mark.parametrize(
    ("agent", "keys"),
    [
        (f"(Windows NT 10.0; Win64; x64) {CHROME} Safari/537.36", ("chrome", "windows")),
        (f"(Windows NT 10.0; Win64; x64) {CHROME} Safari/537.36 Edg/140.0", ("edge", "windows")),
        ("(X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0", ("firefox",)),
        (
            f"(Macintosh; Intel Mac OS X 10_15_7) {WEBKIT} Version/18.4 Safari/605",
            ("safari", "mac"),
        ),
        (f"{IPHONE} Version/18.4 Mobile/15E148 Safari/604.1", ("ios",)),
        (f"(Linux; Android 10; K) {CHROME} Mobile Safari/537.36", ("android",)),
        (f"{IPHONE} Mobile/15E148 [FBAN/FBIOS;FBAV/500.0.0]", ("other",)),
    ],
)
def test_each_browser_gets_its_own_instructions(agent, keys):
    assert identify(f"Mozilla/5.0 {agent}").help == keys


def test_a_study_s_text_stays_text(study):
    markup = "</script><b>bold</b>"
    edit(study.folder / "study.toml", "Speech study", markup)
    edit(study.folder / "study.toml", "Take a deep breath", markup)
    edit(study.folder / "wording.toml", "Start recording", markup)
    edit(study.folder / "consent.md", "We are", markup)
    page = create_app(study.folder).test_client().get("/")
    assert "<b>" not in page.text
    assert page.text.count("&lt;b&gt;bold") == 4  # title, header, consent, instructions
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]


def test_examples_answer_range_requests_and_data_is_not_served(study):
    client = create_app(study.folder).test_client()
    example = study.tasks[0].items[0].example
    part = client.get(f"/media/{example.digest}", headers={"Range": "bytes=0-1"})
    assert (part.status_code, part.data) == (206, example.content[:2])
    assert client.get("/media/secret").status_code == 404


def test_advice_comes_in_the_study_s_words(study, whisper):
    (study.folder / "wording.toml").write_text('[advice]\nsilent = "Nichts gehört."', "utf-8")
    with Server(study.folder, port=0, recogniser=whisper) as server:
        reply = say(begin_visit(server.url, study), study.tasks[0], silence())
    assert reply["verdict"]["advice"] == "Nichts gehört."


@pytest.mark.parametrize(
    ("language", "direction"),
    [("ar", "rtl"), ("ckb", "rtl"), ("pa-PK", "rtl"), ("ar-XX-YY", "rtl"), ("ar-Latn", "ltr")],
)
def test_every_page_runs_in_the_direction_of_the_study_s_language(study, language, direction):
    edit(study.folder / "study.toml", 'language = "en"', f'language = "{language}"')
    client = create_app(study.folder).test_client()
    for path in ("/", "/withdraw", "/nothing"):
        assert f'<html lang="{language}" dir="{direction}">' in client.get(path).text
    assert '<html lang="en" dir="ltr">' in client.get("/dashboard/sign-in").text


def test_error_pages_come_in_the_study_s_words(study, monkeypatch):
    wording = '[closed]\nbad_link = "Falscher Link."\n[page]\nfailed = "Unser Fehler."'
    (study.folder / "wording.toml").write_text(wording, encoding="utf-8")
    client = create_app(study.folder).test_client()
    for response, status in [(client.get("/media/gone"), 404), (client.post("/"), 405)]:
        assert (response.status_code, "Falscher Link." in response.text) == (status, True)
    assert "GET" in response.headers["Allow"]
    for error, status in [(OperationalError("", None, OSError()), 503), (KeyError(), 500)]:
        monkeypatch.setattr(recruiters, "early_exits", Mock(side_effect=error))
        response = client.get("/")
        assert (response.status_code, "Unser Fehler." in response.text) == (status, True)
