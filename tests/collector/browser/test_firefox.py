"""The visit in Firefox, with PulseAudio as its microphone."""

import shutil

import pytest
from selenium import webdriver

from tests.collector.browser.person import MICROPHONE_HZ
from tests.collector.browser.selenium_person import SeleniumPerson, pulseaudio
from tests.collector.helpers import exported, performance, pitch_and_length

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
MISSING = [name for name in ("geckodriver", "pulseaudio", "paplay") if not shutil.which(name)]
pytestmark = pytest.mark.skipif(
    bool(MISSING or not FIREFOX), reason=f"needs {', '.join(MISSING) or 'Firefox'} on PATH"
)


@pytest.fixture
def person():
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("-headless")
    options.set_preference("media.navigator.permission.disabled", True)
    options.set_preference("layout.frame_rate", 15)  # Drawing the meter is most of Firefox's work.
    with pulseaudio() as environment:
        service = webdriver.FirefoxService(shutil.which("geckodriver"), env=environment)
        with webdriver.Firefox(options, service) as driver:
            yield SeleniumPerson(driver, environment)


def test_a_whole_visit_in_firefox(person, server, study):
    person.reach_first_task(server.url)
    for task in study.tasks:
        person.record(task)
        person.press("Finish" if task is study.tasks[-1] else "Next task")
        if task is study.tasks[0]:
            person.driver.refresh()
            person.press("Carry on")
    person.find("h1", "Thank you, you have finished")

    rows = exported(study, all_takes=True)
    assert [(row["task"], row["reason"]) for row in rows] == [(t.name, "ok") for t in study.tasks]
    assert {(row["browser"].split()[0], row["processing"]) for row in rows} == {("Firefox", "off")}
    sent = pitch_and_length(performance(study.tasks[0].prompt, MICROPHONE_HZ), MICROPHONE_HZ)
    assert pitch_and_length(rows[0]["samples"], rows[0]["rate_hz"]) == pytest.approx(sent, rel=0.02)
