"""The researcher's pages, followed against a real server and the platforms' stand-ins."""

import re
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from speechnorms.analysis.tables import read_table
from speechnorms.collector.serving.server import Server
from speechnorms.collector.study import create_study, load_study
from speechnorms.collector.withdrawal import withdrawals
from tests.collector.helpers import ANSWERS, begin_visit, let_days_pass, say
from tests.collector.prolific_double import prolific  # noqa: F401
from tests.collector.recruiters.fake_mturk import serving
from tests.docs.pages import PAGES, examples

HERE = (
    "collecting",
    "backups",
    "paying",
    "mturk",
    "prolific",
    "privacy",
    "architecture",
    "follow-ups",
    "patients",
)
NEED_ROOT = ("deploying", "several-machines")  # tests/deploy/ runs their Caddyfiles and gunicorn
OTHER_PAGES = ("README.md", *(f"docs/{name}.md" for name in (*HERE, *NEED_ROOT)))
STUDY = Path("my-study")


def keep_the_vowel():
    """So that a visit is quick, and no large model is downloaded."""
    head, *tasks = (STUDY / "study.toml").read_text("utf-8").split("[[tasks]]")
    [vowel] = (task for task in tasks if 'kind = "vowel"' in task)
    (STUDY / "study.toml").write_text(f"{head}[[tasks]]{vowel}", "utf-8")


def take_part(url, arrival=None):
    study = load_study(STUDY)
    known = ANSWERS | {"dialect": "american"}
    answers = {
        each.name: known[each.name] for each in study.settings.questions if not each.optional
    }
    client = begin_visit(url, study, answers=answers, arrival=arrival)
    assert say(client, study.tasks[0])
    client.put("visit/completion")


@pytest.fixture
def serve(reader, whisper):
    """Makes `my-study`, and gives what serves it."""
    create_study(STUDY, template="quick")
    keep_the_vowel()

    def serve():
        reader.url = reader.enter_context(Server(STUDY, port=0, recogniser=whisper)).url

    return serve


def use_paid_table_of(page):
    [table] = examples(page, "toml")
    text = (STUDY / "study.toml").read_text("utf-8")
    (STUDY / "study.toml").write_text(re.sub(r"(?s)\[paid\].*?\n\n", table, text, count=1), "utf-8")


def test_the_readme(reader, whisper):
    reader.after = {
        "init": keep_the_vowel,
        "serve": lambda: take_part(reader.url),
        "export": lambda: shutil.copytree("corpus", "patients"),
    }
    reader.follow("README.md")
    assert "f0_mean_hz" in set(read_table("scores/scores.csv")["feature"])


def test_running_a_study(reader, whisper):
    reader.follow("docs/collecting.md")
    for corpus in ("corpus", "pilot-corpus"):
        assert len(read_table(f"{corpus}/manifest.csv")) == 2 * 4  # speakers and tasks


def test_backups(reader, serve):
    serve()
    take_part(reader.url)
    reader.follow("docs/backups.md")
    reader.type("speechnorms export new-study -o corpus")
    assert len(read_table("corpus/manifest.csv")) == 1


def test_paying_with_prolifics_filters(reader, serve, prolific):  # noqa: F811
    use_paid_table_of("docs/prolific.md")
    serve()
    reader.follow("docs/paying.md")
    [published] = prolific.studies.values()
    assert (published["status"], published["total_available_places"]) == ("ACTIVE", 240)
    assert "approval_rate" in {each["filter_id"] for each in published["filters"]}
    assert list(read_table("links.csv")["label"]) == ["P017", "P018"]


def test_follow_ups(reader, serve, prolific):  # noqa: F811
    with (STUDY / "study.toml").open("a", encoding="utf-8") as file:
        file.writelines(examples("docs/follow-ups.md", "toml"))
    serve()
    reader.type(f"speechnorms launch my-study --on prolific --places 1 --url {reader.url} --yes")
    arrival = prolific.arrive(*prolific.studies)
    take_part(reader.url, arrival)
    let_days_pass(STUDY, 7)
    reader.follow("docs/follow-ups.md")
    assert prolific.allowlist(list(prolific.studies)[-1]) == [arrival["PROLIFIC_PID"]]
    assert list(read_table("due.csv")["state"]) == ["due"]


def test_mturk(reader, serve, monkeypatch):
    use_paid_table_of("docs/mturk.md")
    fake = reader.enter_context(serving(monkeypatch))
    serve()
    reader.follow("docs/mturk.md")
    assert not fake.hits


def test_patients(reader, serve):
    serve()
    reader.follow("docs/patients.md")
    reader.type("speechnorms export my-study -o corpus --include-rehearsal")
    assert list(read_table("corpus/manifest.csv")["group"]) == ["patient"] * 2


def test_withdrawing(reader, serve):
    serve()
    link = reader.type("speechnorms invite my-study P017 --url https://speech.example.org").split()
    take_part(reader.url, dict(parse_qsl(urlsplit(link[-1]).query)))
    reader.follow("docs/privacy.md")
    assert [each.speaker for each in withdrawals(STUDY)] == [link[1]]


@pytest.mark.parametrize("page", ["docs/study.md", "docs/measures/lexical.md"])
def test_a_task_that_is_shown_loads(page, reader):
    before = create_study(STUDY, template="quick").tasks
    with (STUDY / "study.toml").open("a", encoding="utf-8") as file:
        file.writelines(examples(page, "toml"))
    assert load_study(STUDY).tasks[-1].settings != before[-1].settings


def test_no_other_page_shows_settings():
    shown = {
        Path(page).stem
        for page in PAGES
        for code in examples(page, "toml")
        if not code.startswith("[project")  # That is part of a pyproject.toml.
    }
    assert shown == {
        "study",
        "tasks",
        "lexical",
        "prolific",
        "mturk",
        "follow-ups",
        "questionnaires",
        "run-a-study",
    }
