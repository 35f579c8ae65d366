"""A person at a browser that has no file microphone: a private PulseAudio server supplies one."""

import os
import subprocess
import tempfile
from contextlib import contextmanager

import soundfile
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.collector.browser.person import HELLO, MICROPHONE_HZ
from tests.collector.helpers import eventually, performance


@contextmanager
def pulseaudio():
    """Yield the environment in which a program finds the server, and has a home of its own."""
    with tempfile.TemporaryDirectory() as folder:  # pytest's folders are too long for a socket
        socket = f"{folder}/socket"
        environment = os.environ | {"HOME": folder, "XDG_RUNTIME_DIR": folder}
        modules = [
            f"module-native-protocol-unix socket={socket} auth-anonymous=1",
            "module-null-sink sink_name=speakers rate=44100",
            f"module-null-sink sink_name=mouth rate={MICROPHONE_HZ} channels=1 norewinds=1",
            "module-remap-source master=mouth.monitor source_name=microphone",
        ]
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", *(f"--load={m}" for m in modules)]
        with subprocess.Popen(command, env=environment) as daemon:
            environment |= {"PULSE_SERVER": f"unix:{socket}"}
            choose = ["pactl", "set-default-source", "microphone"]
            try:
                eventually(lambda: subprocess.run(choose, env=environment).returncode == 0)
                subprocess.run(
                    ["pactl", "set-default-sink", "speakers"], env=environment, check=True
                )
                yield environment
            finally:
                daemon.terminate()


class SeleniumPerson:
    def __init__(self, driver, environment):
        self.driver, self.environment = driver, environment

    def find(self, tag, *texts):
        """Wait for an element that shows any of these texts, and can be pressed."""
        has_text = " or ".join(f'normalize-space() = "{text}"' for text in texts)

        def ready(driver):
            # In this order, as a button is guarded against double presses only once it shows.
            for each in driver.find_elements(By.XPATH, f"//{tag}[{has_text}]"):
                if each.is_displayed() and not each.get_dom_attribute("aria-disabled"):
                    driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", each)
                    return each
            return None

        return WebDriverWait(self.driver, 30, 0.1).until(ready, f"none of {texts}")

    def press(self, name):
        self.find("button", name).click()

    def speak(self, prompt):
        path = f"{self.environment['HOME']}/said.wav"
        soundfile.write(path, performance(prompt, MICROPHONE_HZ), MICROPHONE_HZ)
        subprocess.run(["paplay", "--device=mouth", path], env=self.environment, check=True)

    def reach_first_task(self, url):
        self.driver.get(url)
        self.press("I agree, let’s start")
        self.find("label", "Female").click()
        self.driver.find_element(By.NAME, "age").send_keys("80")
        self.find("label", "No").click()
        self.press("Continue")
        self.press("Test my microphone")
        self.find("p", "Listening. Please speak now.")
        self.speak(HELLO)
        self.press("Continue")

    def record(self, task, button="Start recording"):
        self.press(button)
        stop = self.find("button", "Stop")
        self.speak(task.prompt)
        if not task.settings.seconds:
            stop.click()
