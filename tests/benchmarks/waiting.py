"""How long a speaker waits after Stop, in Chromium, beside upload-then-transcribe.

    python -m tests.benchmarks.waiting DATA_FOLDER [--visits N]
    python -m tests.benchmarks.waiting DATA_FOLDER --release --visits 1 --speech-s 6

Each visit has the kinds and order of the clac battery, with held-out real voices as the microphone.
The baseline sends each whole take as WAV after Stop, over the same link, and transcribes it with
the same model at faster-whisper's defaults. A visit takes about four minutes, as it runs in real
time. With `--release`, the other side is the released server and page, on the slow link only.
"""

import argparse
import io
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import tomllib
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
import waitress
from faster_whisper import WhisperModel
from flask import Flask, request
from playwright.sync_api import sync_playwright

from speechnorms.analysis.audio import RATE_HZ, resample
from speechnorms.analysis.transcribe.models import model_folder
from speechnorms.collector.study import create_study
from tests.benchmarks.release import sides
from tests.benchmarks.takes import Material, good_take, trimmed
from tests.collector.browser.person import MICROPHONE_HZ, Chromium
from tests.collector.helpers import COMMAND, running

SLOW_LINK = "2 Mbit/s, 40 ms"
LINKS = {
    "loopback": {"latency": 0, "uploadThroughput": -1},
    SLOW_LINK: {"latency": 40, "uploadThroughput": 2e6 / 8},
}
SPEECH_S = {"street_market": 25, "campsite": 25, "grandfather": 40, "rainbow": 10}
ACCEPTED = re.compile("Thank you, that recording is (fine|saved)")
REACTION_S = (0.2, 0.8)  # from the last sound to Stop

# From the moment that the Stop button changes until a verdict is on the screen.
TIME_WAITS = """() => {
  window.waits = [];
  let recording = false, stoppedAt = null;
  new MutationObserver(() => {
    if (primary.classList.contains("stop")) recording = true;
    else if (recording) [recording, stoppedAt] = [false, performance.now()];
    if (stoppedAt && ["good", "advice"].includes(message.className)) {
      waits.push({ ms: performance.now() - stoppedAt, text: message.textContent });
      stoppedAt = null;
    }
  }).observe(dock, { subtree: true, attributeFilter: ["class"] });
}"""
TIME_UPLOAD = """async (index) => {
  const body = await (await fetch(`/take/${index}`)).arrayBuffer();
  const start = performance.now();
  await (await fetch("/transcribe", { method: "POST", body })).text();
  return performance.now() - start;
}"""


def battery(folder, material, rng, speech_s):
    """Make a new clac study ask for the texts that the real voices say, and give their takes."""
    settings = tomllib.loads((folder / "study.toml").read_text("utf-8"))
    takes = []
    for task in settings["tasks"]:
        seconds = SPEECH_S.get(task["name"])
        take = good_take(task["kind"], material, rng, seconds and (speech_s or seconds))
        task["text"] = take.prompt.text
        sound = np.concatenate([np.zeros(RATE_HZ // 2, np.float32), trimmed(take.samples)])
        sound = np.pad(sound, (0, int(rng.uniform(*REACTION_S) * RATE_HZ)))
        sound = resample(sound + 2e-4 * rng.standard_normal(len(sound)), RATE_HZ, MICROPHONE_HZ)
        takes.append(sound)
        task.pop("seconds", None)  # the real pataka takes have their own length
    head = (folder / "study.toml").read_text("utf-8").split("[[tasks]]")[0]
    tasks = [
        "[[tasks]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in task.items())
        for task in settings["tasks"]
    ]
    (folder / "study.toml").write_text(head.replace("retakes = 3", "retakes = 0") + "".join(tasks))
    return takes


@contextmanager
def person_on(link, playwright, folder):
    with closing(Chromium(playwright, folder)) as chromium, chromium.person() as person:
        session = person.context.new_cdp_session(person.page)
        session.send("Network.enable")
        conditions = {"offline": False, "downloadThroughput": -1, **LINKS[link]}
        session.send("Network.emulateNetworkConditions", conditions)
        yield person


def our_waits(person, folder, takes):
    with running("serve", folder, "--port", 0) as (_, url, _):
        person.reach_first_task(url)
        person.page.evaluate(TIME_WAITS)
        for number, samples in enumerate(takes, 1):
            person.start_saying(samples)
            person.wait(0.25 + len(samples) / MICROPHONE_HZ - 0.05)
            person.page.evaluate("primary.click()")
            person.press("Finish" if number == len(takes) else "Next task")
        return person.page.evaluate("waits")


def baseline_server(model, takes):
    app = Flask("baseline", instance_path=tempfile.gettempdir())

    @app.get("/take/<int:index>")
    def take(index):
        wav = io.BytesIO()
        soundfile.write(wav, takes[index], MICROPHONE_HZ, format="WAV", subtype="PCM_16")
        return wav.getvalue()

    @app.post("/transcribe")
    def transcribe():
        segments, _ = model.transcribe(io.BytesIO(request.get_data()))
        return " ".join(segment.text for segment in segments)

    app.add_url_rule("/", "page", lambda: "<p>Baseline</p>")
    server = waitress.create_server(app, host="127.0.0.1", port=0)
    threading.Thread(target=server.run, daemon=True).start()
    return f"http://127.0.0.1:{server.effective_port}/"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--visits", type=int, default=2, help="on each link")
    parser.add_argument("--release", action="store_true", help="compare with the released code")
    parser.add_argument("--speech-s", type=float, help="the length of readings and descriptions")
    arguments = parser.parse_args()
    material, rng = Material(arguments.data, "held-out"), np.random.default_rng(0)
    (beside_release if arguments.release else beside_baseline)(arguments, material, rng)


def beside_release(arguments, material, rng):
    with sides() as both, sync_playwright() as playwright:
        waits = {side.name: [] for side in both}
        for _ in range(arguments.visits):
            with tempfile.TemporaryDirectory() as folder:
                study = Path(folder, "study")
                with mock.patch.dict(os.environ, both[0].environment):  # Both can open this one.
                    subprocess.run([COMMAND, "init", study], check=True, capture_output=True)
                takes = battery(study, material, rng, arguments.speech_s)
                for side in both:
                    own = shutil.copytree(study, Path(folder, side.name))
                    with (
                        mock.patch.dict(os.environ, side.environment),
                        person_on(SLOW_LINK, playwright, Path(folder)) as person,
                    ):
                        new = our_waits(person, own, takes)
                    print(f"  {side.name:8}", *(f"{wait['ms']:5.0f}" for wait in new), flush=True)
                    waits[side.name] += new
    for name, own in waits.items():
        print(f"{name}, {SLOW_LINK}: {summary(own)}")


def beside_baseline(arguments, material, rng):
    model = WhisperModel(str(model_folder("openai/whisper-tiny")))
    list(model.transcribe(np.zeros(RATE_HZ, np.float32))[0])  # warm, as our server is
    with sync_playwright() as playwright:
        for link in LINKS:
            ours, theirs, wordy = [], [], []
            for _ in range(arguments.visits):
                with (
                    tempfile.TemporaryDirectory() as folder,
                    person_on(link, playwright, Path(folder)) as person,
                ):
                    study = create_study(Path(folder, "study"))
                    takes = battery(study.folder, material, rng, arguments.speech_s)
                    waits = our_waits(person, study.folder, takes)
                    person.page.goto(baseline_server(model, takes))
                    baseline = [person.page.evaluate(TIME_UPLOAD, i) for i in range(len(takes))]
                print(f"  {link}, {sum(map(len, takes)) / MICROPHONE_HZ:.0f} s of sound, in ms:")
                print("    ours    ", *(f"{wait['ms']:5.0f}" for wait in waits))
                print("    baseline", *(f"{ms:5.0f}" for ms in baseline), flush=True)
                ours += waits
                theirs += baseline
                wordy += [task.prompt.kind not in ("vowel", "ddk") for task in study.tasks]
            report(link, ours, np.array(theirs), np.array(wordy), arguments.visits)


def summary(waits):
    median, p95 = np.percentile([wait["ms"] for wait in waits], [50, 95])
    refusals = [wait["text"] for wait in waits if not ACCEPTED.match(wait["text"])]
    return (
        f"{len(waits)} takes, {len(refusals)} refused {refusals}. "
        f"Stop to verdict: median {median:.0f} ms, 95th percentile {p95:.0f} ms."
    )


def report(link, ours, theirs_ms, wordy, n_visits):
    ours_ms = np.array([wait["ms"] for wait in ours])
    print(
        f"{link}: {summary(ours)} "
        f"Waiting a visit: {ours_ms.sum() / 1000 / n_visits:.2f} s against "
        f"{theirs_ms.sum() / 1000 / n_visits:.1f} s, "
        f"{theirs_ms.sum() / ours_ms.sum():.1f} times less; on the tasks with words alone, "
        f"{theirs_ms[wordy].sum() / ours_ms[wordy].sum():.1f} times.",
        flush=True,
    )


if __name__ == "__main__":
    main()
