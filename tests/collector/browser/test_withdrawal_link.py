from axe_playwright_python.sync_playwright import Axe

from tests.collector.browser.person import MICROPHONE_HZ
from tests.collector.helpers import eventually, performance

HELD = "import('/static/outbox.js').then((box) => box.leftovers()).then((takes) => takes.length)"


def passes_axe(person):
    results = Axe().run(person.page)
    assert not results.violations_count, results.generate_report()


def test_a_speaker_withdraws_elsewhere_while_their_browser_holds_a_take(new_person, server, study):
    person = new_person()
    person.skip_to_first_task(server.url)
    person.page.reload()
    person.sees("Keep this link")
    passes_axe(person)
    link = person.page.get_by_label("Your withdrawal link").input_value()
    person.press("Carry on")
    person.page.route("**/api/takes/*/end*", lambda route: route.abort())
    person.say(performance(study.tasks[0].prompt, MICROPHONE_HZ)[:MICROPHONE_HZ])
    person.sees("The connection is lost")
    assert person.page.evaluate(HELD) == 1

    elsewhere = new_person()
    elsewhere.page.goto(link[:-1])
    elsewhere.sees("This link is not complete")
    elsewhere.page.goto(link)
    elsewhere.sees("Nothing has been erased")
    passes_axe(elsewhere)
    elsewhere.press("Erase my recordings and answers")
    elsewhere.sees(study.wording["page"]["answer_needed"])  # and not the browser's own words
    elsewhere.page.get_by_label("I understand").check()
    elsewhere.press("Erase my recordings and answers")
    elsewhere.sees("You have withdrawn")
    passes_axe(elsewhere)

    person.page.unroute("**/api/takes/*/end*")
    person.sees("You have withdrawn from this study")
    eventually(lambda: person.page.evaluate(HELD) == 0, 5)
    person.page.reload()
    person.sees("Before you start")  # the device is free for someone else
