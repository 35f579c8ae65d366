import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechnorms.analysis.features.ddk import ddk_features
from tests.articulation import DDK_CONDITIONS, ddk_take, stop_syllables, syllable_train
from tests.signals import noise, silence, vowel


def pa_at(intervals_s):
    pa = stop_syllables(min(intervals_s), np.random.default_rng(0))[:1]
    return syllable_train(pa, 0.5 + np.r_[0, np.cumsum(intervals_s)]).astype(np.float32)


@pytest.mark.parametrize("condition", DDK_CONDITIONS)
@pytest.mark.parametrize("rate_per_s", [3, 6, 9])
def test_the_rate_is_within_5_percent(rate_per_s, condition):
    rng = np.random.default_rng(1)
    syllables = stop_syllables(1 / rate_per_s, rng, devoiced=condition == "devoiced")
    samples, onsets_s = ddk_take(syllables, rate_per_s, condition, rng)
    found = ddk_features(samples).values["ddk_rate_per_s"]
    assert found == pytest.approx(1 / np.diff(onsets_s).mean(), rel=0.05)


@settings(max_examples=15)
@given(rate_per_s=st.floats(1.5, 9), gain_db=st.floats(-40, 6))
def test_an_even_train_at_any_rate_and_gain(rate_per_s, gain_db):
    values = ddk_features(pa_at([1 / rate_per_s] * 14) * 10 ** (gain_db / 20)).values
    assert values["ddk_syllable_count"] == 15
    assert values["ddk_rate_per_s"] == pytest.approx(rate_per_s, rel=0.01)
    assert values["ddk_interval_cv_pct"] < 1
    assert abs(values["ddk_slowing_pct"]) < 1


def test_a_pause_lowers_the_rate_and_nothing_else():
    values = ddk_features(pa_at([0.2] * 10 + [1] + [0.2] * 10)).values
    assert values["ddk_rate_per_s"] == pytest.approx(21 / 5, rel=0.01)
    assert values["ddk_articulation_rate_per_s"] == pytest.approx(5, rel=0.01)
    assert values["ddk_interval_cv_pct"] < 1


def test_uneven_intervals_give_their_own_spread():
    intervals_s = np.random.default_rng(0).uniform(0.15, 0.25, 40)
    values = ddk_features(pa_at(intervals_s)).values
    sd_s = intervals_s.std(ddof=1)
    assert values["ddk_interval_sd_s"] == pytest.approx(sd_s, rel=0.03)
    assert values["ddk_interval_cv_pct"] == pytest.approx(100 * sd_s / intervals_s.mean(), rel=0.03)


@pytest.mark.parametrize(("last_s", "pct"), [(0.25, 25), (0.2, 0), (0.16, -20)])
def test_slowing_compares_the_ends_whatever_the_breaths(last_s, pct):
    intervals_s = [0.2] * 3 + [0.39] + [0.2] * 17 + [last_s] * 15 + [1] + [last_s] * 5
    values = ddk_features(pa_at(intervals_s)).values
    assert values["ddk_slowing_pct"] == pytest.approx(pct, abs=1)


def test_a_short_take_has_a_rate_but_no_trend():
    assert list(ddk_features(pa_at([0.2] * 5)).missing) == ["ddk_slowing_pct"]


@pytest.mark.parametrize(
    "samples",
    [silence(0), silence(2), noise(2), vowel(), np.tile(np.r_[noise(0.1), silence(0.1)], 20)],
)
def test_what_is_not_syllables_gives_reasons_and_no_values(samples):
    measured = ddk_features(samples)
    assert (measured.values, len(measured.missing)) == ({}, 6)
