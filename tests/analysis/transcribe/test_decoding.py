import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from speechnorms.analysis.acoustics.speech_detector import FRAME, FRAME_S
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.transcribe import RecogniserError, models
from speechnorms.analysis.transcribe.decoding import only_vocalises, transcribe_take
from speechnorms.analysis.transcribe.models import Whisper
from speechnorms.analysis.transcribe.windows import Window, speech_windows
from tests.analysis.checks.spoken import performed, said

TINY = "openai/whisper-tiny"
GARDEN = "The children are playing in the garden."
BROTHER = "My mother is looking for her little brother."


def heard(samples, language="en"):
    return transcribe_take(samples, language, TINY)


def plain(text):
    return re.findall(r"[a-z]+", text.lower())


def misheard(words):
    return Levenshtein.distance(words, plain(f"{GARDEN} {BROTHER}"))


def noise(duration_s, level):
    return np.random.default_rng(0).normal(0, level, duration_s * RATE_HZ).astype(np.float32)


def test_times_stay_true_after_a_long_silence_and_a_quiet_passage_is_kept():
    first, second = said(GARDEN), 0.03 * said(BROTHER)
    transcript = heard(np.concatenate([first, noise(40, 1e-5), second]))
    assert transcript.source == TINY
    assert misheard(plain(transcript.text)) <= 1
    assert " ".join(word.text for word in transcript.words) == transcript.text
    assert transcript.words[6].end_s <= len(first) / RATE_HZ + 0.1
    loud_s = np.flatnonzero(np.abs(second) > 0.05 * np.abs(second).max()) / RATE_HZ
    loud_s += len(first) / RATE_HZ + 40
    assert transcript.words[7].start_s == pytest.approx(loud_s[0], abs=0.3)
    assert transcript.words[-1].end_s == pytest.approx(loud_s[-1], abs=0.3)


def test_a_take_gives_the_same_words_whatever_came_before():
    before = heard(said(GARDEN))
    heard(said("Good morning."))
    assert before.words
    assert heard(said(GARDEN)) == before


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.zeros(0, np.float32),
        lambda: np.zeros(RATE_HZ, np.float32),
        lambda: noise(5, 0.1),
        lambda: performed(Prompt(kind="vowel")),
    ],
    ids=["empty", "silence", "noise", "vowel"],
)
def test_sound_without_speech_has_no_words(make):
    transcript = heard(make())
    assert (transcript.text, transcript.words) == ("", ())


def test_windows_hold_every_loud_frame_once_and_join_in_pauses():
    samples = np.tile(said(GARDEN), 30)
    peaks = np.abs(samples[: len(samples) // FRAME * FRAME]).reshape(-1, FRAME).max(axis=1)
    loud = set(np.flatnonzero(peaks > 0.1 * peaks.max()))
    windows = speech_windows(samples)
    frames = np.concatenate([window.frames for window in windows])
    assert len(windows) > 2
    assert all(window.duration_s < 30 for window in windows)
    assert (np.diff(frames) > 0).all()
    assert loud <= set(frames)
    assert not loud & {window.frames[0] for window in windows}


@pytest.mark.parametrize("fault", [lambda ids: ids[:3] * 80, lambda ids: ids[:2]])
def test_a_loop_or_an_early_end_is_mended_by_hearing_the_halves(monkeypatch, fault):
    samples = np.concatenate([said(GARDEN), said(BROTHER), said("It is a very nice day today.")])
    generate = Whisper.generate
    (window,) = speech_windows(samples)
    spoiled = []

    def faulty(self, encoded, tokenizer, n_tokens, **options):
        (result,) = generate(self, encoded, tokenizer, n_tokens, **options)
        if n_tokens < 8 * window.duration_s:  # a half
            return [result]
        spoiled.append(result)
        spoilt = {"sequences_ids": [fault(result.sequences_ids[0])[:n_tokens]]}
        return [type("Result", (), {**spoilt, "scores": [0], "no_speech_prob": 0})]

    monkeypatch.setattr(Whisper, "generate", faulty)
    words = heard(samples).words
    assert spoiled
    assert misheard(plain(" ".join(word.text for word in words))[:15]) <= 1
    assert all(one.start_s <= other.start_s for one, other in pairwise(words))


@given(st.floats(0, 4), st.floats(0, 4), st.integers(0, 100))
def test_no_word_spans_a_silence_that_was_cut_out(start_s, duration_s, n_speech):
    frames = np.r_[0:50, 1000:1050]
    window = Window(np.zeros((100, FRAME)), frames, (np.arange(100) < n_speech).astype(float))
    first_s, last_s = window.span_s(start_s, start_s + duration_s)
    assert 0 < last_s - first_s < 51 * FRAME_S
    assert round(first_s / FRAME_S) in frames


def test_vocalisations_are_told_from_words():
    assert all(map(only_vocalises, ["", "...", "Ahhh, oh.", "Hmm", "Ааааа"]))
    assert not any(map(only_vocalises, ["Oh, a ham.", "Mom", "7", "Да", "猫"]))


def test_an_unknown_language_is_refused_even_for_silence():
    with pytest.raises(RecogniserError, match="does not know the language 'xx'"):
        heard(np.zeros(RATE_HZ, np.float32), "xx")


def test_a_model_that_cannot_load_is_named(tmp_path):
    with pytest.raises(RecogniserError, match=r"holds no model\.bin"):
        models.prepare(str(tmp_path))
    for name in ("model.bin", "tokenizer.json"):
        (tmp_path / name).write_text("not a model")
    with pytest.raises(RecogniserError, match="could not be loaded"):
        transcribe_take(said(GARDEN), "en", str(tmp_path))


@pytest.mark.skipif(models.has_gpu(), reason="needs a machine without a GPU")
def test_a_gpu_that_does_not_work_leaves_the_work_to_the_processor(monkeypatch):
    monkeypatch.setattr(models, "has_gpu", lambda: True)
    models.shared_model.cache_clear()
    with pytest.warns(UserWarning, match="GPU cannot be used"):
        assert "garden" in heard(said(GARDEN)).text
