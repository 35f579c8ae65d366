"""On a clinic's tablet, nothing leads the next patient to an earlier one's visit."""

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from speechnorms.collector.models import Take, Visit
from speechnorms.collector.store.database import db
from speechnorms.collector.visiting.invitations import invite
from tests.collector.browser.person import MICROPHONE_HZ
from tests.collector.helpers import eventually, performance
from tests.collector.web.test_dashboard import Researcher

CLOSED = "This page is closed"
STORED = "JSON.stringify([{ ...localStorage }, { ...sessionStorage }, history.state, document.URL])"


@pytest.fixture
def links(server, study):
    return invite(study.folder, server.url, ["P1", "P2"], patients=True)


def shows_no_visit(person, text=CLOSED):
    person.sees(text)
    page = person.page
    expect(page.locator(".task, #questions, #done, #listen").filter(visible=True)).to_have_count(0)
    assert not page.locator("a[href*=withdraw]").count()


def test_a_patient_who_leaves_with_a_take_unsent_is_not_seen_and_loses_nothing(
    person, server, study, links
):
    first, second = links["link"]
    page, tokens = person.page, set()
    page.on("request", lambda request: tokens.add(request.headers.get("authorization", "")[7:]))
    page.on("dialog", lambda dialog: dialog.accept())
    person.reach_first_task(first)
    person.sees("Tell the staff")
    assert not page.locator("a[href*=withdraw]").count()
    page.route("**/api/takes/**", lambda route: route.abort())
    person.say(performance(study.tasks[0].prompt, MICROPHONE_HZ)[: 3 * MICROPHONE_HZ])
    person.sees("safe on this device")
    stored = page.evaluate(STORED)
    assert tokens - {""}
    assert not any(token in stored for token in tokens - {""})

    page.goto(second)
    shows_no_visit(person, "Before you start")
    person.press("I agree, let’s start")
    expect(page.get_by_label("How old are you")).to_have_value("")
    expect(page.locator("input:checked")).to_have_count(0)
    page.unroute("**/api/takes/**")

    def speakers_with_takes():
        page.wait_for_timeout(50)
        with server.app.app_context():
            finished = select(Visit.participant_id).join(Take).where(Take.finished_at.is_not(None))
            return db.session.scalars(finished).all()

    assert eventually(speakers_with_takes) == ["P1"]
    for way_back in (page.go_back, page.reload, page.go_forward, lambda: page.goto(first)):
        way_back()
        shows_no_visit(person)
    page.goto(server.url)
    shows_no_visit(person, "each person needs a link of their own")
    page.goto(invite(study.folder, server.url, ["a healthy volunteer"])["link"][0])
    shows_no_visit(person, "Before you start")

    patient = Researcher(server.app).page(f"patients/{links['speaker'][0]}")
    page.goto(server.url + "/?" + patient.select_one("#link-shared-again")["value"].split("?")[1])
    person.sees("Task 2 of")
    page.reload()
    shows_no_visit(person)


def test_an_open_page_closes_when_someone_else_may_be_at_it(person, server, links):
    dashboard = person.page
    dashboard.goto(server.dashboard_url)
    dashboard.goto(f"{server.url}/dashboard/patients/{links['speaker'][0]}")
    assert "P1" not in dashboard.title()
    first, second = links["link"]

    person.new_tab()
    left_open = person.page
    person.consent_and_answer(first)
    expect(dashboard.get_by_label("Paste the secret")).to_be_visible()
    person.new_tab()
    person.page.clock.install()
    person.consent_and_answer(second)
    expect(left_open.get_by_text(CLOSED).filter(visible=True)).to_be_visible()
    expect(left_open.locator("main")).to_be_hidden()

    person.page.clock.fast_forward("09:00")
    person.sees("Test your microphone")
    person.page.clock.fast_forward("01:05")
    shows_no_visit(person)
    dashboard.go_back()
    expect(dashboard.get_by_label("Paste the secret")).to_be_visible()
