"""What people type is never run, by a browser or a spreadsheet, from the dashboard to a score."""

import csv
import io
import re

import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from speechnorms.analysis.tables import read_table, write_table
from speechnorms.collector.cli import main
from speechnorms.collector.models import Take
from speechnorms.collector.serving.server import Server
from speechnorms.collector.store.database import db
from speechnorms.collector.study import create_study, load_study
from speechnorms.collector.web import create_app
from tests.collector.filled_study import fill
from tests.collector.helpers import RATE_HZ, begin_visit, performance, say
from tests.collector.web.test_dashboard import Researcher, calls

STUDY = """
title = "Text"
questions = [{ name = "job", label = "Your job?" }]
tasks = [{ name = "aah", kind = "vowel", title = "Aah", instructions = "Say aah." }]
"""
# Markup that got through shows as an element or attribute named `typed`.
TRICKS = [
    "=1+1",
    "@SUM(1)",
    "\t=2+2",
    "+A1",
    "-1+1",
    "{=1+1}",
    "'=3+3",
    'a",=1+1,"\r\n=1+1',
    "</textarea></script></title></svg><typed><script typed>1</script>",
    "\" typed=\"1' typed='1",
    "&lt;{{ 7*7 }} $x_$ %s {0} \\",
]
texts = st.lists(st.sampled_from(TRICKS) | st.text("=+-@'\"<>&,;|\t\n a1é", min_size=1), min_size=1)
crowds = st.lists(
    texts.map(lambda pieces: "".join(pieces[:3]) + "!"), min_size=4, max_size=8, unique=True
)


def tidy(text):
    return " ".join(text.split())


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def page_text(html):
    page = BeautifulSoup(html, "html.parser")
    assert not page.select("typed, [typed]")
    return tidy(page.get_text(" "))


def cells_of(path):
    """The cells of a table or workbook, none of which a spreadsheet would run."""
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
        assert not [cell.value for cell in cells if cell.data_type == "f"], path
        return [str(cell.value) for cell in cells]
    text = io.StringIO(path.read_bytes().decode(), newline="")
    rows = list(csv.reader(text, delimiter="\t" if path.suffix == ".tsv" else ","))
    assert len({len(row) for row in rows}) == 1, path
    cells = [cell for row in rows for cell in row]
    for cell in cells:
        if cell.lstrip().startswith(tuple("=+-@")):
            assert re.fullmatch(r"-[\d.]+(e[+-]\d+)?", cell), path
    return cells


def collect(folder, typed):
    """One speaker for each text, who gives it as label or panel ID, answer and transcript."""
    home = folder.parent
    (folder / "study.toml").write_text(STUDY, encoding="utf-8")
    study = load_study(folder)
    [task] = study.tasks
    # With a mark, since an export removes a speaker's own ID from their answers.
    names = [f"{text} id" for text in typed]
    run("invite", folder, "--url", "https://example.org", "-o", home / "links.csv", "--", *names)
    links = read_table(home / "links.csv")
    assert list(map(tidy, links["label"])) == list(map(tidy, names))
    with Server(folder, port=0) as server:
        researcher = Researcher(server.app)
        for seed, (text, name, link) in enumerate(zip(typed, names, links["link"], strict=True)):
            name = tidy(name)
            arrival = {"id": name} if seed % 2 else {"invite": link.partition("=")[2]}
            client = begin_visit(server.url, study, answers={"job": text}, arrival=arrival)
            say(client, task, performance(task.prompt, seed=seed)[: 4 * RATE_HZ])
            client.put("visit/completion")
            with server.app.app_context():
                take = db.session.scalar(select(Take).order_by(Take.finished_at.desc()))
            researcher.post(f"takes/{take.id}/transcript", transcript=text)
            shown = page_text(researcher.get(f"visits/{take.visit_id}").text)
            assert name in shown
            assert shown.count(tidy(text)) >= 3
            found = researcher.get("review", query_string={"search": text}).text
            page_text(found)
            assert BeautifulSoup(found, "html.parser").select_one("#search")["value"] == text
            page_text(researcher.client.get("/", query_string=arrival).text)
        for path in ("", "review", "refusals", "submissions", "study", "corpus"):
            page_text(str(researcher.page(path)))


def follow(study, typed):
    """From the speakers to their scores, with every file beside the study's folder."""
    collect(study, typed)
    home, wanted = study.parent, sorted(map(tidy, typed))
    features = home / "features.csv"
    run("export", study, "-o", home / "corpus", "--all-takes")
    run("export", study, "-o", home / "bids", "--all-takes", "--layout", "bids")
    run("measure", home / "corpus", "-o", features, "--groups", "timing", "--jobs", 1)
    crowd = pd.concat([read_table(features)] * 45, ignore_index=True)  # enough for limits by job
    crowd["speaker"], crowd["height_cm"] = crowd.index, 150 + crowd.index % 47
    # A partition's cell begins with its column, but a task's or feature's with the text itself.
    crowd["{=1+1}"] = crowd["height_cm"] % 13
    write_table(pd.concat([crowd, crowd.assign(task=crowd["job"])]), home / "crowd.csv")
    write_table(crowd[: len(typed)], few := home / "few.csv")
    options = ["--by", "job", "--features", "height_cm,{=1+1}"]
    run("norms", home / "crowd.csv", "-o", home / "norms", *options)
    run("score", few, "--norms", home / "norms", "-o", home / "scores.csv", "--by", "job")

    for path in (home / "corpus/manifest.csv", home / "bids/manifest.csv", features):
        table = read_table(path)
        assert sorted(table["job"]) == sorted(table["transcript"]) == wanted
    read = {path: page_text(path.read_text(encoding="utf-8")) for path in home.rglob("*.html")}
    for pattern in ("*.csv", "*.tsv", "*.xlsx"):
        read |= {path: "\n".join(cells_of(path)) for path in home.rglob(pattern)}
    holders = ["bids/participants.tsv", "norms/norms.csv", "norms/norms.xlsx", "norms/report.html"]
    for name in [*holders, "scores.csv"]:
        assert not [text for text in wanted if text not in read[home / name]], name
    # This page shows a partition's semicolons as commas.
    assert not [
        text for text in wanted if ";" not in text and text not in read[home / "scores.html"]
    ]


@pytest.mark.both_modes
def test_known_tricks_stay_text_in_every_page_table_and_workbook(study):
    follow(study.folder, TRICKS)


@settings(max_examples=3, phases=[Phase.generate])  # shrinking would take minutes
@given(typed=crowds)
def test_any_mix_of_them_stays_text(tmp_path_factory, typed):
    folder = tmp_path_factory.mktemp("text") / "study"
    follow(create_study(folder, template="quick").folder, typed)


@pytest.fixture
def researcher(study):
    app = create_app(study.folder)
    with app.app_context():
        fill(db.session(), study, 20)
    return Researcher(app)


def dashboard_calls(researcher):
    routes = calls(researcher.app, researcher.stored(Take))
    return [(method, path) for method, path in routes if path.startswith("/dashboard")]


def test_no_dashboard_call_changes_a_row_without_the_csrf_token(researcher):
    def every_row():
        with researcher.app.app_context():
            tables = db.metadata.sorted_tables
            return [sorted(map(str, db.session.execute(select(table)))) for table in tables]

    before, fields = every_row(), {"accepted": "no", "approved": "yes", "transcript": "words"}
    routes = [
        (method, path) for method, path in dashboard_calls(researcher) if "sign-in" not in path
    ]
    for method, path in routes:
        sent = {"data": fields, "query_string": fields}
        status = researcher.client.open(path, method=method, **sent).status_code
        assert method in ("GET", "HEAD") or status == 400, path
    assert every_row() == before
    researcher.post(f"takes/{researcher.stored(Take).id}/transcript", **fields)
    assert every_row() != before


def test_every_dashboard_page_forbids_inline_and_foreign_code_and_needs_none(researcher):
    paths = [path for method, path in dashboard_calls(researcher) if method == "GET"]
    assert len(paths) > 10
    for path in [*paths, "/dashboard/nowhere"]:
        response = researcher.client.get(path)
        rules = map(str.split, response.headers["Content-Security-Policy"].split(";"))
        policy = {name: sources for name, *sources in rules}
        assert policy["default-src"] == ["'self'"], path
        assert policy["frame-ancestors"] == policy["base-uri"] == ["'none'"], path
        assert set().union(*policy.values()) <= {"'self'", "'none'", "blob:"}, path
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        page = BeautifulSoup(response.text, "html.parser")
        assert not page.select("script:not([src]), style, [style]"), path
        assert not [name for tag in page.select("*") for name in tag.attrs if name[:2] == "on"]
