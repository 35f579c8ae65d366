import pytest

from speechnorms.analysis.audio import resample
from speechnorms.analysis.features.timing import timing_features
from tests.signals import phrases, silence, vowel


def test_three_phrases_with_known_pauses():
    samples = resample(phrases([1, 2], phrase_s=1, lead_s=2), 16_000, 44_100)
    assert timing_features(samples, 44_100).values == pytest.approx(
        {
            "speech_duration_s": 6,
            "speech_segment_count": 3,
            "speech_segments_per_s": 0.5,
            "pause_count": 2,
            "pause_time_s": 3,
            "pause_proportion": 0.5,
            "pause_mean_s": 1.5,
            "pause_sd_s": 0.5**0.5,
            "pauses_per_min": 20,
        },
        rel=0.03,
    )


def test_without_pauses_their_count_is_zero_and_their_length_is_missing():
    measured = timing_features(vowel(1))
    assert measured.values["pause_count"] == 0
    assert set(measured.missing) == {"pause_mean_s", "pause_sd_s"}


def test_silence_has_no_timing():
    measured = timing_features(silence(1))
    assert not measured.values
    assert "no speech" in measured.missing["pause_proportion"]
