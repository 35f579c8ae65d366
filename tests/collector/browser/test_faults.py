"""What has gone wrong for others who record speech in a browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

from speechnorms.collector import limits
from speechnorms.collector.review.overview import overview
from speechnorms.collector.serving.server import Server
from speechnorms.collector.store.database import db
from speechnorms.collector.visiting.chunks import unpack
from tests.collector.browser.person import HELLO, MICROPHONE_HZ
from tests.collector.faults import node
from tests.collector.helpers import edit, exported, performance

VOWEL_S = 2.6
KEEP_TRACKS = """{
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  window.tracks = [];
  navigator.mediaDevices.getUserMedia = async (wanted) => {
    const stream = await open(wanted);
    tracks.push(...stream.getTracks());
    return stream;
  };
}"""
OPEN_TRACKS = "tracks.filter((track) => track.readyState === 'live').length"
OUTBOX = (
    "import('/static/outbox.js').then((outbox) => outbox.leftovers()).then((all) => all.length)"
)

PACK = """async (samples) => {
  const { pack } = await import("/static/packing.js");
  return [...(await pack(Int16Array.from(samples).buffer)).bytes];
}"""


@pytest.fixture
def vowel(study):
    """A moment of room noise, then VOWEL_S of voice."""
    return performance(study.tasks[0].prompt, MICROPHONE_HZ)[: int((0.4 + VOWEL_S) * MICROPHONE_HZ)]


def assert_one_whole_take(study):
    [row] = exported(study, all_takes=True)
    loud = np.flatnonzero(np.abs(row["samples"]) > 0.1 * np.abs(row["samples"]).max())
    assert (loud[-1] - loud[0]) / row["rate_hz"] == pytest.approx(VOWEL_S, abs=0.1)
    assert row["accepted"] == "true"
    return row


def test_sound_streams_up_while_the_speaker_talks(person, server, study, vowel):
    # No codec is relied on.
    person.context.add_init_script("delete window.MediaRecorder; delete window.CompressionStream")
    person.context.add_init_script(KEEP_TRACKS)
    # Chromium moves a silent graph that reaches the loudspeaker to a timer that drops sound.
    person.context.add_init_script("delete BaseAudioContext.prototype.destination")
    person.reach_first_task(server.url)
    sizes = []
    person.page.on("request", lambda sent: sizes.append(len(sent.post_data_buffer or b"")))
    person.start_saying(vowel)
    person.wait(3.4)
    sent_before_stop = sum(sizes)
    person.press("Stop")
    person.sees("that recording is fine")
    row = assert_one_whole_take(study)
    # At most the chunk that Stop cuts, and the tail after it, are left to send.
    left_s = (row["samples"].nbytes - sent_before_stop) / 2 / row["rate_hz"]
    assert left_s < limits.MAX_CHUNK_S + 0.5
    assert sum(sizes) >= row["samples"].nbytes
    assert row["rate_hz"] == person.page.evaluate("new AudioContext().sampleRate")
    assert person.page.evaluate(OUTBOX) == 0
    assert person.page.evaluate(OPEN_TRACKS) == 1
    person.press("Listen")
    person.sees("Stop playing")
    assert person.page.evaluate(OPEN_TRACKS) == 0  # or an iPhone would play quietly
    person.wait(1)
    expect(person.button("Stop playing")).to_be_visible(timeout=1)  # it did not fail at once
    person.sees("Listen")


def test_packed_samples_unpack_to_the_same(person, server, vowel):
    noise = np.random.default_rng(0).integers(-32768, 32768, 5000)
    sounds = [np.round(32767 * vowel[-12_000:]), noise, [-32768, 32767] * 9, [0] * 5000, [-1]]
    sounds = [np.array(each, "<i2") for each in sounds]
    person.page.goto(server.url)
    packed = [bytes(person.page.evaluate(PACK, each.tolist())) for each in sounds]
    assert list(map(unpack, packed)) == [each.tobytes() for each in sounds]
    assert len(packed[0]) < 0.75 * sounds[0].nbytes


def test_stop_pressed_during_the_last_sound_cuts_nothing_off(person, server, study, vowel):
    person.skip_to_first_task(server.url)
    person.start_saying(vowel)
    # Timed inside the page, from when the meter first shows the voice.
    person.page.evaluate(
        """async (ms) => {
          const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
          while (meter.style.getPropertyValue("--level") < 0.5) await sleep(5);
          await sleep(ms);
          primary.click();
        }""",
        1000 * (VOWEL_S - 0.4),
    )
    person.sees("that recording is fine")
    assert_one_whole_take(study)


def test_a_take_made_offline_arrives_when_the_connection_returns(person, server, study, vowel):
    person.skip_to_first_task(server.url)
    person.page.clock.install()
    person.start_saying(vowel)
    person.wait(1)
    person.context.set_offline(True)
    person.wait(2.4)
    person.press("Stop")
    person.sees("Your recording is safe on this device")
    for _ in range(20):  # a minute of retries
        person.page.clock.run_for(3000)
    expect(person.button("Next task")).to_be_hidden()
    assert exported(study, all_takes=True) == []
    person.context.set_offline(False)
    person.sees("that recording is fine")
    assert_one_whole_take(study)


def test_a_finished_take_outlives_its_tab(person, server, study, vowel):
    person.skip_to_first_task(server.url)
    person.page.route("**/api/takes/**", lambda route: route.abort())
    person.say(vowel)
    person.sees("Your recording is safe on this device")
    assert person.page.evaluate(OUTBOX) == 1
    person.page.close()
    person.new_tab()
    person.page.goto(server.url)
    person.press("Carry on")
    person.sees("Task 2 of 4")
    assert_one_whole_take(study)


def test_a_reload_right_after_stop_loses_nothing(person, server, study, vowel):
    person.skip_to_first_task(server.url)
    person.say(vowel)
    person.page.reload()
    person.press("Carry on")
    person.sees("Task 2 of 4")
    assert_one_whole_take(study)


def test_lost_replies_and_a_garbled_chunk_give_one_whole_take(person, server, study, vowel):
    seen = set()

    def spoil_once(route):
        step = route.request.url.partition("?")[0].rsplit("/", 1)[1]
        if step in seen:
            return route.continue_()
        seen.add(step)
        if step == "1":
            garbled = route.request.headers | {"content-type": "application/octet-stream"}
            return route.continue_(post_data=b"\1\2", headers=garbled)
        route.fetch()
        return route.abort()

    person.skip_to_first_task(server.url)
    person.page.route("**/api/takes/**", spoil_once)
    person.say(vowel)
    person.sees("that recording is fine")
    assert {"1", "end"} <= seen
    assert_one_whole_take(study)


def test_a_server_killed_in_mid_take_costs_nothing(person, study, vowel, whisper):
    with node(study.folder) as server:
        person.skip_to_first_task(server.url)
        person.start_saying(vowel)
        person.wait(1.5)
        server.stop()
        person.wait(2)
        person.press("Stop")
        server.start()
        person.sees("that recording is fine")
    assert_one_whole_take(study)


def test_a_visit_resumes_with_all_browser_storage_blocked(person, server, study, vowel):
    person.context.add_init_script(
        """for (const name of ["localStorage", "indexedDB"])
             Object.defineProperty(window, name, { get() { throw new DOMException(); } });"""
    )
    person.reach_first_task(server.url)
    person.say(vowel)
    person.sees("that recording is fine")
    person.page.reload()
    person.press("Carry on")
    person.sees("Task 2 of 4")
    assert_one_whole_take(study)


def test_someone_else_at_the_same_device_is_another_speaker(person, server):
    person.consent_and_answer(server.url)
    assert person.page.url == server.url + "/"  # safe to pass on
    person.page.reload()
    person.press("Start anew for someone else")
    person.press("Go back")
    person.press("Carry on")
    person.sees("Test your microphone")
    person.page.reload()
    person.press("Start anew for someone else")
    person.press("I agree, let’s start")
    person.sees("How old are you")
    with server.app.app_context():
        assert overview(db.session, server.runtime.study).n_started == 2


def test_a_microphone_that_breaks_off_is_reopened_and_costs_no_retake(person, server, study, vowel):
    person.context.add_init_script(KEEP_TRACKS)
    person.skip_to_first_task(server.url)
    person.start_saying(vowel)
    person.page.evaluate("tracks.at(-1).dispatchEvent(new Event('mute'))")
    person.sees("The recording was interrupted")
    person.say(vowel, "Record again")
    person.sees("that recording is fine")
    assert assert_one_whole_take(study)["take"] == "1"


def test_an_app_switch_reopens_a_microphone_that_went_silent(person, server, study, vowel):
    person.context.add_init_script(KEEP_TRACKS)
    person.reach_first_task(server.url)
    person.load_microphone(vowel)
    person.page.evaluate("tracks[0].enabled = false")
    person.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    person.press("Start recording")
    person.wait(3.6)
    person.press("Stop")
    person.sees("that recording is fine")
    assert_one_whole_take(study)


def test_digital_silence_is_caught_at_once_and_is_no_take(person, server, study):
    person.skip_to_first_task(server.url)
    person.start_saying(np.zeros(MICROPHONE_HZ))
    person.sees("Is your microphone muted?")
    person.press("Stop")
    person.sees("The microphone is sending no sound")
    person.sees("In Chrome, press the icon")
    assert exported(study, all_takes=True) == []


def test_a_rate_that_the_browser_misstates_is_flagged(person, server, study):
    person.context.add_init_script(
        """const real = Object.getOwnPropertyDescriptor(BaseAudioContext.prototype, "sampleRate");
           Object.defineProperty(AudioContext.prototype, "sampleRate",
             { get() { return real.get.call(this) === 44100 ? 48000 : 44100; } });"""
    )
    person.skip_to_first_task(server.url)
    person.say(performance(study.tasks[0].prompt, MICROPHONE_HZ))
    person.sees("That is not your fault")
    assert exported(study, all_takes=True)[0]["flags"] == "clock"


def test_after_the_last_retake_the_speaker_goes_on(person, study, whisper):
    edit(study.folder / "study.toml", "retakes = 3", "retakes = 1")
    talk = performance(HELLO, MICROPHONE_HZ)
    with Server(study.folder, port=0, recogniser=whisper) as server:
        person.skip_to_first_task(server.url)
        person.say(talk)
        person.sees("please take a breath")
        expect(person.button("Next task")).to_be_hidden()
        person.say(talk, "Record again")
        person.sees("Thank you for trying")
        expect(person.button("Record again")).to_be_hidden()
        person.press("Next task")
        person.sees("Task 2 of 4")


def test_after_a_retake_the_speaker_is_told_which_take_counts(person, server, vowel):
    def told():
        expect(person.button("Next task")).to_be_visible()
        return person.page.locator("#message").inner_text().splitlines()

    fine, brief = "Thank you, that recording is fine.", vowel[: MICROPHONE_HZ // 2]
    person.skip_to_first_task(server.url)
    person.say(vowel)
    assert told() == [fine]
    person.press("Listen")  # which closes the microphone
    person.start_saying(vowel, "Record again")
    person.page.on("dialog", lambda dialog: dialog.accept())
    person.page.reload()
    person.press("Carry on")
    assert told() == ["We will use your earlier recording, unless you record another."]
    person.say(brief, "Record again")
    assert told()[1:] == ["We will use your earlier recording, unless you record another."]
    person.say(vowel, "Record again")
    assert told() == [fine, "This recording replaces your earlier one."]
    person.say(brief, "Record again")
    assert told()[1:] == ["We will use your earlier recording."]
    expect(person.button("Record again")).to_be_hidden()


@pytest.mark.parametrize(
    ("browser", "messages"),
    [
        ({"allow": False}, ["not letting us use the microphone", "In Chrome, press the icon"]),
        ({"has_microphone": False}, ["We cannot find a microphone"]),
        ({}, ["The microphone is sending no sound", "In Chrome, press the icon"]),
    ],
    ids=["refused", "missing", "dead"],
)
def test_a_failed_microphone_test_says_what_to_do(new_person, server, browser, messages):
    person = new_person(browser)
    person.consent_and_answer(server.url)
    person.will_say(np.zeros(MICROPHONE_HZ))
    person.press("Test my microphone")
    for message in [*messages, "Test again"]:
        person.sees(message)
    expect(person.button("Continue")).to_be_hidden()


def test_a_script_that_does_not_arrive_is_not_blamed_on_the_microphone(person, server):
    person.context.add_init_script("""
        const load = AudioWorklet.prototype.addModule;
        AudioWorklet.prototype.addModule = function () {
            AudioWorklet.prototype.addModule = load;
            return load.call(this, "static/absent.js");
        };""")
    person.consent_and_answer(server.url)
    person.press("Test my microphone")
    person.sees("Your microphone is not the cause")


def test_a_page_that_cannot_record_says_so_before_consent(person, server):
    person.context.add_init_script("delete window.AudioWorkletNode")
    person.page.goto(server.url)
    person.sees("This browser cannot record")
    expect(person.button("I agree, let’s start")).to_be_hidden()
