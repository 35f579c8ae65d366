"""The microphone test asks for a voice, of any kind, and traps nobody."""

import base64

import numpy as np
from playwright.sync_api import expect
from scipy import signal

from speechnorms.analysis.audio import RATE_HZ, resample
from tests.analysis.checks.spoken import whispered
from tests.collector.browser.person import HELLO, MICROPHONE_HZ
from tests.collector.helpers import performance
from tests.signals import noise, silence, vowel

HEARS = """async ([encoded, rate]) => {
  const { VoiceDetector } = await import("/static/voice-detector.js");
  const detector = new VoiceDetector(rate);
  detector.add(new Int16Array(Uint8Array.from(atob(encoded), (byte) => byte.charCodeAt()).buffer));
  return detector.heard;
}"""
TIMES_S = np.arange(5 * RATE_HZ) / RATE_HZ


def ticking(duration_s, rate_hz=RATE_HZ, period_s=0.503):
    times_s = np.arange(duration_s * rate_hz) / rate_hz
    ring = 0.2 * np.sin(2 * np.pi * 900 * times_s) + noise(duration_s, rms=0.1, rate_hz=rate_hz)
    return ring * np.exp(-40 * (times_s % period_s)) + noise(duration_s, rate_hz=rate_hz, seed=1)


def test_voices_of_all_kinds_are_heard_and_rooms_are_not(person, server):
    def hears(samples, rate_hz=RATE_HZ):
        pcm = np.round(32767 * resample(samples, RATE_HZ, rate_hz)).astype("<i2")
        return person.page.evaluate(HEARS, [base64.b64encode(pcm).decode(), rate_hz])

    def in_a_room(samples, rms=1e-4):
        padded = np.pad(samples, RATE_HZ // 2)
        return padded + noise(len(padded) / RATE_HZ, rms=rms)

    hello = performance(HELLO)
    telephone = signal.butter(4, [300, 3400], "bandpass", fs=RATE_HZ, output="sos")
    hum = sum(0.05 / n * np.sin(2 * np.pi * n * 100 * TIMES_S) for n in range(1, 9))
    voices = {
        "a woman": hello,
        "a man": performance(HELLO, seed=1),
        "quiet": in_a_room(0.003 * hello / hello.std()),
        "telephone band": signal.sosfilt(telephone, hello),
        "in noise": in_a_room(hello, rms=hello.std() / 3),
        "over hum": hum + np.pad(hello, (0, len(hum) - len(hello))),
        "through a noise gate": np.where(np.abs(hello) > 0.003, hello, 0),
        "whispered": in_a_room(0.2 * whispered(hello)),
        "low": in_a_room(vowel(1, f0_hz=65)),
        "high": in_a_room(vowel(1, f0_hz=450)),
        "hoarse": in_a_room(vowel(1, jitter_pct=3, shimmer_pct=15, hnr_db=4)),
    }
    rooms = {
        "silence": silence(5),
        "hiss": noise(5, rms=0.05),
        "hum that starts late": np.r_[silence(1), hum + noise(5)],
        "gusts": noise(5, rms=0.05) * (1.1 + np.sin(2 * TIMES_S)),
        "a clock": ticking(5),
        "a fast clock": ticking(5, period_s=0.253),
        "a clock over hum": ticking(5) + hum / 10,
    }
    person.page.goto(server.url)
    assert [name for name, samples in (voices | rooms).items() if hears(samples)] == list(voices)
    for rate_hz in (8000, 44_100, 96_000):
        assert (hears(hello, rate_hz), hears(ticking(3), rate_hz)) == (True, False)


def test_a_clock_fails_the_test_but_whoever_fails_twice_may_go_on(person, server):
    # The page takes the sound for 8 kHz, so that its 8 s of patience pass in under 2.
    person.context.add_init_script(
        "Object.defineProperty(AudioContext.prototype, 'sampleRate', { value: 8000 })"
    )
    person.consent_and_answer(server.url)
    person.will_say(ticking(60, 8000))
    person.press("Test my microphone")
    person.sees("We did not hear you.")
    person.sees("Test again")
    assert person.page.locator("#dock").get_attribute("data-trouble") == "quiet"
    expect(person.button("Continue")).to_be_hidden()
    person.press("Test again")
    person.sees("Continue")
    person.sees("We did not hear you.")
    person.press("Continue")
    person.sees("Task 1 of")
    assert person.page.locator("#dock").get_attribute("data-trouble") is None


def test_a_noisy_room_is_named_and_an_unanswered_call_holds_nobody_up(person, server):
    hello = np.pad(performance(HELLO, MICROPHONE_HZ), (MICROPHONE_HZ // 4, 2 * MICROPHONE_HZ))
    hiss = noise(len(hello) / MICROPHONE_HZ, rms=hello.std() / 3, rate_hz=MICROPHONE_HZ)
    person.consent_and_answer(server.url)
    person.will_say(hello + hiss)
    person.press("Test my microphone")
    person.sees("There is noise around you")
    expect(person.button("Continue")).to_be_visible()

    person.page.route("**/microphone/sound", lambda route: None)
    person.will_say(hello)
    with person.page.expect_request("**/microphone/sound"):
        person.press("Test again")
    expect(person.page.locator("#message")).to_have_text("We can hear you.")
    person.press("Continue")
    person.sees("Task 1 of")
