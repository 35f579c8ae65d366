import pytest

from speechnorms.analysis.prompts import Prompt
from speechnorms.collector.study import load_study
from speechnorms.collector.visiting.invitations import invite
from tests.collector.browser.person import HELLO, MICROPHONE_HZ
from tests.collector.browser.test_dashboard import passes_axe
from tests.collector.helpers import begin_visit, exported, let_days_pass, performance, say


@pytest.fixture
def study(study):
    """The quick study's vowel and a second one, which alone is in the follow-up."""
    path = study.folder / "study.toml"
    head, vowel, *_ = path.read_text(encoding="utf-8").split("[[tasks]]")
    second = vowel.replace("max_phonation", "second").replace("Hold “aah”", "Once more")
    plan = '[[follow_ups]]\nday = 7\ntasks = ["second"]\n'
    path.write_text("[[tasks]]".join([head, vowel, second]) + plan, "utf-8")
    return load_study(path.parent)


def test_the_dashboards_link_opens_a_shorter_visit_on_a_phone(new_person, server, study):
    code = invite(study.folder, server.url, "P017")["link"][0].rpartition("=")[2]
    client = begin_visit(server.url, study, arrival={"invite": code})
    for task in study.tasks:
        say(client, task)
    client.put("visit/completion")
    let_days_pass(study.folder, 9)

    researcher, person = new_person(), new_person()
    researcher.page.goto(server.dashboard_url)
    researcher.page.get_by_role("link", name="Follow-ups").click()
    researcher.sees("Now on day 9")
    passes_axe(researcher.page)
    assert researcher.page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    person.page.goto(researcher.page.get_by_text("?invite=").inner_text())
    person.press("I agree, let’s start")
    person.sees("affecting your voice today")
    assert person.page.locator(".question:visible").count() == 1
    person.page.get_by_label("Yes", exact=True).check()
    person.press("Continue")
    person.sees("Test your microphone")
    person.will_say(performance(HELLO, MICROPHONE_HZ))
    person.press("Test my microphone")
    person.sees("We can hear you.")
    person.press("Continue")
    person.sees("Task 1 of 1")
    person.sees("Once more")
    person.say(performance(Prompt(kind="vowel"), MICROPHONE_HZ, seed=7)[: 4 * MICROPHONE_HZ])
    person.press("Finish")
    person.sees("you have finished")

    *_, row = rows = exported(study)
    assert len({each["speaker"] for each in rows}) == 1
    wanted = {"task": "second", "day": "9", "gender": "female", "age": "44", "symptoms": "yes"}
    assert {name: row[name] for name in wanted} == wanted
