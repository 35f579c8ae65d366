"""A person at Chromium, with a file as their microphone."""

import shutil
from contextlib import contextmanager

import numpy as np
import soundfile
from playwright.sync_api import expect

from speechnorms.analysis.prompts import Prompt
from speechnorms.collector.rehearsal.client import Client
from tests.collector.helpers import ANSWERS, bearer, performance

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
MICROPHONE_HZ = 48_000
PHONE = {"width": 375, "height": 667}
HELLO = Prompt(kind="reading", text="Hello, I am testing my microphone")
# Chromium reads only one --disable-features, so this list replaces Playwright's.
DISABLED_FEATURES = [
    # The address bar's pop-ups cost more to load than the rest of the browser.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup"),
    # These would make calls to the network.
    *("AimEnabled", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying"),
    *("OptimizationHints", "PreconnectToSearch", "HttpsUpgrades"),
    # Playwright needs these off to follow a page.
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "PaintHolding"),
]

expect.set_options(timeout=30_000)


class Chromium:
    """A running browser. Its people share the microphone's file in `folder`, and nothing else."""

    def __init__(
        self, playwright, folder, *, allow=True, has_microphone=True, flags=(), disabled_features=()
    ):
        self.microphone = folder / "microphone.wav"
        device = [
            "--use-fake-device-for-media-stream",
            f"--use-file-for-fake-audio-capture={self.microphone}%noloop",
        ]
        self.browser = playwright.chromium.launch(
            executable_path=CHROMIUM,
            args=[
                *(device if has_microphone else ["--disable-audio-input"]),
                "--use-fake-ui-for-media-stream" + ("" if allow else "=deny"),
                f"--disable-features={','.join([*DISABLED_FEATURES, *disabled_features])}",
                *flags,
            ],
        )

    @contextmanager
    def person(self, **options):
        """Yield a person with a new browser context, to which `options` go."""
        with self.browser.new_context(**{"viewport": PHONE, **options}) as context:
            person = Person(context, self.microphone)
            yield person
            assert not person.page_errors

    def close(self):
        self.browser.close()


class Person:
    def __init__(self, context, microphone):
        self.context = context
        self.microphone = microphone
        self.page_errors = []
        self.new_tab()

    def new_tab(self):
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.page_errors.append(error))

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def load_microphone(self, samples):
        """Chromium plays the file from its start whenever the microphone is opened."""
        ending = np.zeros(MICROPHONE_HZ)  # past the file's end, its last block is repeated
        soundfile.write(
            self.microphone, np.append(samples, ending), MICROPHONE_HZ, subtype="PCM_16"
        )

    def will_say(self, samples):
        self.load_microphone(samples)
        self.page.evaluate("navigator.mediaDevices.dispatchEvent(new Event('devicechange'))")

    def consent_and_answer(self, url):
        self.page.goto(url)
        self.press("I agree, let’s start")
        self.page.get_by_label("Female").check()
        self.page.get_by_label("How old are you").fill("80")
        if self.page.get_by_label("American").count():
            self.page.get_by_label("American").check()
        self.page.get_by_label("No", exact=True).check()
        self.press("Continue")
        self.sees("Test your microphone")

    def client(self, url):
        """Return a client that makes calls as this tab, to get through steps faster than speech."""
        client = Client(url)
        client._headers |= bearer(self.page.evaluate("history.state.token"))
        return client

    def skip_to_first_task(self, url):
        """Consent in the page, and send the answers and the microphone test's result directly."""
        self.page.goto(url)
        self.press("I agree, let’s start")
        self.sees("How old are you")
        client = self.client(url)
        client.put("visit/answers", {"answers": ANSWERS})
        client.put("visit/microphone")
        self.page.reload()
        self.press("Carry on")
        self.sees("Task 1 of")

    def reach_first_task(self, url):
        """Go through every screen, which leaves the microphone open."""
        self.consent_and_answer(url)
        self.pass_microphone_test()

    def pass_microphone_test(self):
        self.will_say(performance(HELLO, MICROPHONE_HZ))
        self.press("Test my microphone")
        self.sees("We can hear you.")
        self.press("Continue")
        self.sees("Task 1 of")

    def start_saying(self, samples, button="Start recording"):
        # The page starts recording a moment after the file starts to play.
        self.will_say(np.concatenate([np.zeros(MICROPHONE_HZ // 4), samples]))
        self.press(button)
        expect(self.button("Stop")).to_be_visible()

    def wait(self, seconds):
        self.page.wait_for_timeout(1000 * seconds)

    def say(self, samples, button="Start recording"):
        self.start_saying(samples, button)
        self.wait(0.25 + len(samples) / MICROPHONE_HZ)
        self.press("Stop")
