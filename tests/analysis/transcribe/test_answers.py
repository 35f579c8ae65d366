import numpy as np
import pytest

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.language.text import TimedWord
from speechnorms.analysis.tables import read_table
from speechnorms.analysis.transcribe.answers import _dealt, transcribe_answer
from speechnorms.analysis.transcribe.timing import timed_like
from tests.analysis.checks.spoken import said
from tests.signals import write_audio

TINY = "openai/whisper-tiny"
HEADER = "path,speaker,task,kind,text,cue_s,time_limit_s,transcript\n"


def spoken_at(words, onsets_s, duration_s):
    take = np.random.default_rng(0).normal(0, 3e-4, duration_s * RATE_HZ).astype(np.float32)
    for word, onset_s in zip(words, onsets_s, strict=True):
        samples = said(word)
        samples = samples[np.argmax(np.abs(samples) > 0.01) :]
        take[round(onset_s * RATE_HZ) :][: len(samples)] += samples
    return take


def test_a_word_said_many_times_is_kept_each_time_and_noise_gives_none():
    onsets_s = 1 + 1.5 * np.arange(9)
    words = transcribe_answer(spoken_at(9 * ["elephant"], onsets_s, 15), "en", TINY).words
    assert [word.start_s for word in words] == pytest.approx(onsets_s, abs=0.2)
    assert transcribe_answer(100 * spoken_at([], [], 3), "en", TINY).text == ""


def test_a_numeral_fills_an_utterance_as_its_word_does():
    utterances = [(at_s, at_s + 0.55) for at_s in (0, 1, 2)]
    for text in (" seven", " 7"):  # Whisper has missed one, and timed two in one utterance.
        words = [TimedWord(text, 1, 1.3), TimedWord(text, 1.3, 1.6)]
        assert max(map(len, _dealt(words, utterances, "en"))) == 1


def test_typed_words_take_the_times_of_the_words_that_they_correct():
    heard = ["Name", "animals.", "Dock,", "polarbear,", "um,", "humor."]
    heard = [TimedWord(word, at_s, at_s + 0.5) for at_s, word in enumerate(heard)]
    timed = timed_like("dog,polar bear, puma", heard, "en")
    assert [word[:2] for word in timed] == [("dog,", 2), ("polar", 3), ("bear,", 3), ("puma", 5)]
    assert timed_like("dog cat cow", heard[:1], "en") == ()


def test_a_typed_list_is_timed_and_marked_and_is_counted_without_a_model(tmp_path):
    words, onsets_s = ["elephant", "tiger", "table", "monkey"], [2, 6, 12, 19]
    write_audio(tmp_path / "a.wav", spoken_at(words, onsets_s, 30))
    row = 'a.wav,1,zoo,fluency,animals,1,30,"elephant, spider, table, donkey"\n'
    (tmp_path / "manifest.csv").write_text(HEADER + row)

    def measured(model, out=None):
        return measure_corpus(tmp_path, out, groups=["fluency"], jobs=1, model=model).iloc[0]

    found = measured(TINY, tmp_path / "f.csv")
    assert (found["fluency_0_15_s_count"], found["fluency_15_30_s_count"]) == (2, 1)
    assert found["fluency_first_word_latency_s"] == pytest.approx(1, abs=0.05)
    assert found["transcript_source"] == "manifest"
    marks = read_table(tmp_path / "f.responses.csv")
    assert marks["item"].tolist() == ["elephant", "spider", "table", "donkey"]
    assert marks["mark"].tolist() == ["correct", "correct", "intrusion", "correct"]

    found = measured(str(tmp_path))  # This folder holds no model.
    assert found["fluency_correct_count"] == 3
    assert "fluency_15_30_s_count: the words have no times" in found["missing"]
