import numpy as np
import pandas as pd
import pytest

from speechnorms.collector.rehearsal.crowd import rehearse
from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.study import load_study
from tests.collector.helpers import exported, pitch_and_length


@pytest.fixture
def study(study):
    """The quick study's vowel and pataka, and a follow-up with the vowel alone."""
    path = study.folder / "study.toml"
    kept = "[[tasks]]".join(path.read_text(encoding="utf-8").split("[[tasks]]")[:3])
    path.write_text(f'{kept}[[follow_ups]]\nday = 7\ntasks = ["max_phonation"]\n', "utf-8")
    return load_study(path.parent)


def test_a_simulated_speaker_comes_back_without_waiting(server, study, tmp_path):
    def come(day):
        return rehearse(study.folder, server.url, speakers=1, fast=True, day=day)

    assert "has made no first visit" in "".join(come(7).errors)
    assert [come(day).completed for day in (0, 7, 30)] == [1, 1, 1]
    rows = exported(study, include_rehearsal=True, layout="bids")
    assert [(row["visit_number"], row["day"], row["task"]) for row in rows] == [
        *(("1", "0", "max_phonation"), ("1", "0", "smr")),
        ("2", "7", "max_phonation"),
        *(("3", "30", "max_phonation"), ("3", "30", "smr")),
    ]
    [(speaker, _, flags)] = {(row["speaker"], row["age"], row["flags"]) for row in rows}
    assert flags == ""
    for row in (row for row in rows if row["kind"] == "vowel"):
        f0_hz, _ = pitch_and_length(row["samples"], row["rate_hz"])
        assert f0_hz == pytest.approx(Voice.random(0).on_day(int(row["day"])).f0_hz, rel=0.015)

    corpus = tmp_path / "corpus"
    sessions = pd.read_table(corpus / f"sub-{speaker}/sub-{speaker}_sessions.tsv")
    assert sessions.to_numpy().tolist() == [["ses-1", 0], ["ses-2", 7], ["ses-3", 30]]
    assert pd.read_csv(corpus / "dictionary.csv", index_col="column")["role"]["day"] == "day"
    assert "| 1, from day 7 to 7 after" in (corpus / "DATASHEET.md").read_text(encoding="utf-8")
    exported(study, layout="bids")
    assert not list(corpus.glob("sub-*"))


def test_a_voice_differs_less_between_days_than_between_speakers():
    women = [Voice.random(seed) for seed in range(0, 400, 2)]
    first, second = np.log([(voice.f0_hz, voice.on_day(7).f0_hz) for voice in women]).T
    assert 0.85 < np.corrcoef(first, second)[0, 1] < 0.98
