"""A visit in WebKitGTK, which shares Safari's layout, JavaScript, Web Audio and storage.

The browser, the page, the server and the sound's way through `getUserMedia` are real. PulseAudio
plays a synthetic voice in place of a microphone, Xvfb is the screen, a mouse stands in for a
finger, and the driver grants the microphone without asking. The sound comes through GStreamer, so
nothing here tests Apple's audio system, its voice processing or an iPhone's interruptions.
"""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from selenium import webdriver

from speechnorms.collector.study import load_study
from tests.collector.browser.person import MICROPHONE_HZ, PHONE
from tests.collector.browser.selenium_person import SeleniumPerson, pulseaudio
from tests.collector.helpers import exported, performance, pitch_and_length

AGAIN = "Record again"
NEEDED = ("WebKitWebDriver", "Xvfb", "pulseaudio", "paplay")
MISSING = [name for name in NEEDED if not shutil.which(name)]
pytestmark = pytest.mark.skipif(bool(MISSING), reason=f"needs {', '.join(MISSING)} on PATH")


@contextmanager
def xvfb():
    """Yield the name of a display, which Xvfb prints once it is ready."""
    with subprocess.Popen(["Xvfb", "-displayfd", "1"], stdout=subprocess.PIPE, text=True) as screen:
        try:
            yield f":{int(screen.stdout.readline())}"
        finally:
            screen.terminate()


@pytest.fixture
def person():
    with pulseaudio() as environment, xvfb() as display:
        # With its usual padding, the toolbar keeps the window wider than a phone.
        theme = Path(environment["HOME"], "gtk-3.0/gtk.css")
        theme.parent.mkdir()
        theme.write_text("* { min-width: 0; padding: 0; margin: 0 }")
        environment |= {
            "DISPLAY": display,
            "GDK_BACKEND": "x11",
            "XDG_CONFIG_HOME": environment["HOME"],
            "WEBKIT_DISABLE_DMABUF_RENDERER": "1",  # Xvfb has no GPU.
        }
        service = webdriver.WebKitGTKService(shutil.which("WebKitWebDriver"), env=environment)
        with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as driver:
            driver.set_window_size(**PHONE)
            yield SeleniumPerson(driver, environment)


@pytest.fixture
def study(study):
    """The quick study with its vowel alone."""
    path = study.folder / "study.toml"
    parts = path.read_text(encoding="utf-8").split("[[tasks]]")
    path.write_text("[[tasks]]".join(parts[:2]), encoding="utf-8")
    return load_study(study.folder)


def test_a_visit_in_webkit_stores_what_was_said(person, server, study):
    [task] = study.tasks
    person.reach_first_task(server.url)
    person.record(task)
    # A busy computer can stall the sound, and the speaker is then asked for another take.
    while (finish := person.find("button[@id='primary']", "Finish", AGAIN)).text == AGAIN:
        person.record(task, AGAIN)
    widths = "return [innerWidth, document.documentElement.scrollWidth]"
    window_px, page_px = person.driver.execute_script(widths)
    assert page_px <= window_px == PHONE["width"]
    finish.click()
    person.find("h1", "Thank you, you have finished")

    *stalled, row = exported(study, all_takes=True)
    assert {each["reason"] for each in stalled} <= {"clock"}
    assert (row["reason"], row["browser"].split()[0]) == ("ok", "Safari")
    assert row["processing"] == "unknown"
    sent_hz, sent_s = pitch_and_length(performance(task.prompt, MICROPHONE_HZ), MICROPHONE_HZ)
    f0_hz, length_s = pitch_and_length(row["samples"], row["rate_hz"])
    assert f0_hz == pytest.approx(sent_hz, rel=0.02)
    # When GStreamer is late, WebKitGTK fills in with silence, which lengthens the vowel.
    assert length_s == pytest.approx(sent_s, rel=0.15)
