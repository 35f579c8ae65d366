import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from string import Formatter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.checks import Listener, check_take
from speechnorms.analysis.checks.verdict import ADVICE
from speechnorms.analysis.prompts import BUILT_IN, KINDS, Prompt
from tests.analysis.checks.spoken import Scripted, performed, said, whisper
from tests.signals import noise

RAINBOW = BUILT_IN["rainbow"]


class Broken(Scripted):
    def transcribe(self, samples, language, *, thorough=False):
        super().transcribe(samples, language)
        raise OSError("out of order")


class Stuck(Scripted):
    def __init__(self):
        super().__init__("")
        self.started, self.released = threading.Event(), threading.Event()

    def transcribe(self, samples, language, *, thorough=False):
        self.started.set()
        self.released.wait()
        return super().transcribe(samples, language)


class Counted(Scripted):
    def transcribe(self, samples, language, *, thorough=False):
        super().transcribe(samples, language, thorough=thorough)
        return whisper().transcribe(samples, language, thorough=thorough)


@settings(max_examples=15)
@given(
    task=st.sampled_from(["max_phonation", "smr", "repeat_5_times_artillery", "rainbow"]),
    rate_hz=st.sampled_from([16_000, 44_100]),
    cuts=st.lists(st.floats(0, 1), max_size=30),
)
def test_neither_chunking_nor_threads_change_the_verdict_or_the_pieces(task, rate_hz, cuts):
    prompt = BUILT_IN[task]
    samples = performed(prompt, 1, rate_hz)
    offline, live = Scripted("something else"), Scripted("something else")
    with ThreadPoolExecutor(2) as executor:
        listener = Listener(prompt, rate_hz, live, executor)
        for chunk in np.split(samples, sorted(int(cut * len(samples)) for cut in cuts)):
            listener.feed(chunk)
        assert listener.verdict() == check_take(samples, rate_hz, prompt, offline)
    assert live.calls == offline.calls


@given(
    kind=st.sampled_from(KINDS),
    pattern=arrays(np.float32, st.integers(0, 50)),
    n_samples=st.integers(0, 20_000),
    rate_hz=st.sampled_from([8000, 11_025, 96_000]),
)
def test_any_samples_at_all_get_a_verdict_with_advice(kind, pattern, n_samples, rate_hz):
    samples = np.resize(pattern, n_samples)
    assert check_take(samples, rate_hz, Prompt(kind=kind, text="word"), Scripted("")).advice


@pytest.mark.parametrize("task", ["grandfather", "repeat_5_times_artillery", "campsite"])
def test_a_good_take_is_settled_before_stop_on_part_of_its_speech(task):
    samples, recogniser = performed(BUILT_IN[task]), Counted("")
    listener = Listener(BUILT_IN[task], RATE_HZ, recogniser)
    listener.feed(samples)
    before_stop = list(recogniser.calls)
    verdict = listener.verdict()
    assert (verdict.accepted, verdict.pending) == (True, False)
    assert recogniser.calls == before_stop
    assert sum(duration_s for duration_s, *_ in before_stop) < 0.75 * len(samples) / RATE_HZ


def test_nobody_is_refused_on_a_quick_hearing_alone():
    assert check_take(performed(RAINBOW), RATE_HZ, RAINBOW, Scripted("", RAINBOW.text)).accepted
    refused = check_take(performed(RAINBOW), RATE_HZ, RAINBOW, Scripted("", "Good morning."))
    assert (refused.reason, refused.heard) == ("wrong_text", "Good morning.")


def test_the_end_of_a_reading_is_heard_before_it_is_called_unfinished():
    start, end = RAINBOW.text.split(" arch")
    samples = performed(RAINBOW)[: 8 * RATE_HZ]  # The first piece holds most of this.
    assert check_take(samples, RATE_HZ, RAINBOW, Scripted(start, end)).accepted
    recogniser = Scripted(start, "")
    assert check_take(samples, RATE_HZ, RAINBOW, recogniser).reason == "incomplete"
    assert [thorough for *_, thorough in recogniser.calls] == [False, True]


def test_the_recogniser_gets_speech_only_and_never_more_than_it_can_take():
    recogniser = Scripted(RAINBOW.text)
    assert not check_take(noise(10, rms=0.05), RATE_HZ, RAINBOW, recogniser).accepted
    assert recogniser.calls == []

    recogniser, prompt = Scripted("nein"), Prompt(kind="reading", text=RAINBOW.text, language="de")
    check_take(performed(BUILT_IN["grandfather"]), RATE_HZ, prompt, recogniser)
    assert 12 < max(duration_s for duration_s, *_ in recogniser.calls) <= 30
    assert {language for _, language, _ in recogniser.calls} == {"de"}


@pytest.mark.parametrize("recogniser", [None, Broken("")])
def test_without_words_a_take_is_pending_but_its_sound_is_still_judged(recogniser):
    verdict = check_take(performed(RAINBOW), RATE_HZ, RAINBOW, recogniser)
    assert (verdict.accepted, verdict.pending, verdict.heard) == (True, True, "")
    verdict = check_take(noise(5), RATE_HZ, RAINBOW, recogniser)
    assert (verdict.accepted, verdict.pending) == (False, False)
    assert not check_take(performed(BUILT_IN["smr"]), RATE_HZ, BUILT_IN["smr"], recogniser).pending


def test_a_stuck_recogniser_holds_up_nobody_and_its_queue_is_dropped():
    recogniser = Stuck()
    with ThreadPoolExecutor(1) as executor:
        first, abandoned = (Listener(RAINBOW, RATE_HZ, recogniser, executor) for _ in range(2))
        first.feed(performed(RAINBOW))
        abandoned.feed(performed(RAINBOW))
        recogniser.started.wait()
        abandoned.close()
        verdict = first.verdict(wait_s=0.01)
        recogniser.released.set()
    assert (verdict.accepted, verdict.pending) == (True, True)
    assert len(recogniser.calls) == 1
    assert first.verdict() == verdict


def test_an_executor_that_shuts_down_leaves_the_take_pending():
    recogniser, executor = Stuck(), ThreadPoolExecutor(1)
    running, queued, late = (Listener(RAINBOW, RATE_HZ, recogniser, executor) for _ in range(3))
    running.feed(performed(RAINBOW))
    queued.feed(performed(RAINBOW))
    recogniser.started.wait()
    executor.shutdown(wait=False, cancel_futures=True)
    recogniser.released.set()
    late.feed(performed(RAINBOW))
    assert all(listener.verdict().pending for listener in (running, queued, late))


def test_memory_does_not_follow_the_length_of_a_take():
    listener, samples = Listener(RAINBOW, RATE_HZ, Scripted("")), performed(RAINBOW)
    tracemalloc.start()
    for _ in range(240 * RATE_HZ // len(samples)):
        listener.feed(samples)
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held_bytes < 240 * RATE_HZ * samples.itemsize / 2


def test_advice_names_only_plain_details():
    names = {name for text in ADVICE.values() for _, name, _, _ in Formatter().parse(text) if name}
    assert names == {"text", "count", "repeats", "wanted_s"}


def test_the_verdict_is_light_to_import():
    code = "import sys, speechnorms.analysis.checks.verdict; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


class Following(Scripted):
    """Has excerpts of a reader who is this far through the text at each, and hears no more."""

    def __init__(self, text, places, support=0):
        super().__init__("")
        stops = (round(place * len(text)) for place in places)
        self._excerpts, self._support = (text[max(0, stop - 45) : stop] for stop in stops), support

    def transcribe_excerpt(self, samples, language):
        return next(self._excerpts, "")

    def support_excerpt(self, samples, language, text):
        return self._support


@pytest.mark.parametrize(
    ("places", "passes"),
    [
        ([0.4, 0.8], True),
        ([0, 0.5, 0.9], True),  # Nothing is understood of the first excerpt.
        ([0.2, 0.4, 0.6, 0.65], False),
        ([1, 1, 1, 1], False),  # The reader says the last line over and over.
        ([0.9, 0.5, 0.1], False),
    ],
)
def test_a_spot_check_passes_a_reader_who_moves_on_through_the_text(places, passes):
    prompt = BUILT_IN["grandfather"]
    recogniser = Following(prompt.text, places)
    assert check_take(performed(prompt), RATE_HZ, prompt, recogniser).accepted == passes
    assert (recogniser.calls == []) == passes


def test_a_spot_check_credits_no_more_text_than_there_was_time_for():
    prompt = BUILT_IN["grandfather"]
    samples = performed(prompt)[: 16 * RATE_HZ]
    assert not check_take(samples, RATE_HZ, prompt, Following(prompt.text, [1])).accepted


@pytest.mark.parametrize("task", ["rainbow", "repeat_5_times_artillery", "campsite"])
def test_after_a_failed_spot_check_the_speech_is_heard_as_without_one(task):
    prompt, plain, spotted = BUILT_IN[task], Scripted(""), Following("", [])
    with ThreadPoolExecutor(1) as executor:
        listener = Listener(prompt, RATE_HZ, spotted, executor)
        listener.feed(performed(prompt))
        assert listener.verdict() == check_take(performed(prompt), RATE_HZ, prompt, plain)
    assert spotted.calls == plain.calls


def test_one_right_word_passes_only_if_the_others_sound_like_it():
    prompt, recogniser = Prompt(kind="repetition", text="seven"), Following("", [], support=20)
    assert check_take(performed(prompt), RATE_HZ, prompt, recogniser).accepted
    mixed = np.concatenate([said(word) for word in ("seven", "seven", "cheese", "moon", "park")])
    assert check_take(mixed, RATE_HZ, prompt, recogniser).reason == "wrong_word"


def test_whisper_passes_good_takes_on_excerpts(monkeypatch):
    monkeypatch.delattr(type(whisper()), "transcribe")
    for task in ("days_of_the_week", "campsite", "rainbow", "repeat_5_times_artillery"):
        verdict = check_take(performed(BUILT_IN[task]), RATE_HZ, BUILT_IN[task], whisper())
        assert (verdict.accepted, verdict.pending) == (True, False)
