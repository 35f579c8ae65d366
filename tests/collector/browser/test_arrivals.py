from urllib.parse import urlencode

from playwright.sync_api import expect

from speechnorms.collector.paying import launch
from speechnorms.collector.serving.server import Server
from tests.collector.helpers import begin_visit, edit, say
from tests.collector.prolific_double import prolific  # noqa: F401


def test_a_prolific_participant_rejoins_their_visit_and_is_sent_back(
    person,
    server,
    study,
    prolific,  # noqa: F811
):
    [study_id] = launch(study.folder, "prolific", places=2, url=server.url, yes=True).published
    first, second = prolific.arrive(study_id), prolific.arrive(study_id)
    person.consent_and_answer(f"{server.url}/?{urlencode(first)}")
    client = begin_visit(server.url, study, arrival=first)  # the same person, on another device
    client.put("visit/microphone")
    for task in study.tasks:
        say(client, task)
    person.page.reload()
    person.sees("you have finished")
    expect(person.button("Start anew for someone else")).to_be_hidden()
    expect(person.page.get_by_text("You can close this page. Open")).to_be_hidden()
    person.page.route("https://app.prolific.com/**", lambda route: route.fulfill(body="Thanks"))
    person.press("Submit, and go back to the study’s website")
    code = prolific.studies[study_id]["completion_codes"][0]["code"]
    expect(person.page).to_have_url(f"https://app.prolific.com/submissions/complete?cc={code}")

    person.page.goto(f"{server.url}/?{urlencode(second)}")  # someone else, in this browser
    person.sees("Before you start")


def test_a_full_study_and_a_broken_link_say_so(person, study, whisper):
    edit(study.folder / "study.toml", "[paid]", "[link]\nplaces = 0\n\n[paid]")
    with Server(study.folder, port=0, recogniser=whisper) as server:
        person.page.goto(server.url)
        person.press("I agree, let’s start")
        person.sees("has all the speakers it needs")
        person.page.goto(f"{server.url}/?PROLIFIC_PID=" + "{{%PROLIFIC_PID%}}")
        person.sees("This link is not complete")


def test_a_newcomer_sees_their_place_in_line_and_then_starts(person, study, whisper, monkeypatch):
    monkeypatch.setenv("SPEECHNORMS_MAX_SPEAKERS", "1")
    with Server(study.folder, port=0, recogniser=whisper) as server:
        first = begin_visit(server.url, study)
        person.page.goto(server.url)
        person.press("I agree, let’s start")
        person.sees("You are number 1 in line.")
        person.page.reload()
        person.press("I agree, let’s start")
        person.sees("You are number 1 in line.")  # and not behind themselves
        for task in study.tasks:
            say(first, task)
        first.put("visit/completion")
        person.sees("How old are you")
