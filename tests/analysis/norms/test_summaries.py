import numpy as np
import pandas as pd
import pytest

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.norms import build_norms, score
from tests.cohorts import uneven_visits

VOWEL = ["f0_mean_hz", "jitter_local_pct", "hnr_db", *(f"x{n}" for n in range(17))]


@pytest.fixture(scope="module")
def vowel_norms():
    values = np.random.default_rng(0).normal(10, 1, (150, len(VOWEL)))
    table = pd.DataFrame(values, columns=VOWEL).assign(speaker=range(150), task="a", kind="vowel")
    return build_norms(table.assign(rare=table["x0"].where(table.index < 50)), controls="all")


def take(**values):
    return pd.DataFrame([dict.fromkeys([*VOWEL, "rare"], 10.0) | {"speaker": "p"} | values])


def test_a_take_without_a_main_measure_has_its_reason_and_no_overall_figure(vowel_norms):
    scores = score(take(f0_mean_hz=np.nan, missing="voice: a whisper"), vowel_norms)
    summary, row = scores.takes.iloc[0], scores.features.set_index("feature").loc["f0_mean_hz"]
    assert (summary["n_unmeasured"], row["unjudged"], row["note"]) == (1, "unmeasured", "a whisper")
    overall = ["ds_mahalanobis", "usual_most_outside", "visit_share_with_as_many"]
    assert summary[overall].isna().all()
    assert summary["incomplete"]
    assert "could not be measured: 1." in scores.summary
    assert "outside" not in scores.summary


@pytest.mark.parametrize(("n_missing", "has_figure"), [(1, True), (2, True), (3, False)])
def test_a_tenth_of_the_other_features_may_be_missing(vowel_norms, n_missing, has_figure):
    summary = score(take(**dict.fromkeys(VOWEL[-n_missing:], np.nan)), vowel_norms).takes.iloc[0]
    assert summary["n_unmeasured"] == n_missing
    assert pd.notna(summary["ds_mahalanobis"]) == has_figure


def test_lacking_what_most_of_the_reference_lack_is_no_gap(vowel_norms):
    assert score(take(rare=np.nan), vowel_norms).takes["n_unmeasured"].item() == 0


def test_some_uneven_people_do_not_make_the_usual_most_too_low():
    norms = build_norms(uneven_visits(600, seed=0), by=[])
    found = score(uneven_visits(1000, seed=1), norms).takes
    for prefix in ("", "visit_"):
        exceeds = found[f"{prefix}n_outside"] > found[f"{prefix}usual_most_outside"]
        assert 0.02 < exceeds.mean() < 0.07
    per_speaker = found.groupby("speaker")
    assert (per_speaker["n_outside"].sum() == per_speaker["visit_n_outside"].first()).all()


def test_each_visit_has_its_own_figure():
    norms = build_norms(uneven_visits(100, seed=0), by=[])
    first = uneven_visits(1, seed=1).assign(visit_number=1)
    second = first.assign(visit_number=2, **dict.fromkeys(first.filter(like="m1"), 99.0))
    found = score(pd.concat([first, second], ignore_index=True), norms).takes
    totals = found.groupby("visit_number")["n_outside"].transform("sum")
    assert list(found["visit_n_outside"]) == list(totals)
    assert totals.nunique() == 2


def test_39_speakers_support_no_rarer_claim_than_one_in_40():
    table = pd.DataFrame({"speaker": range(39), "f": np.arange(39.0) + 0.5})
    scores = score(pd.DataFrame({"speaker": ["p"], "f": [1000]}), build_norms(table))
    assert scores.features["percentile"].item() <= 97.5
    assert scores.takes["share_with_as_many"].item() >= 1 / 40


def test_one_more_than_limits_of_0_to_0_is_not_a_finding():
    norms = build_norms(pd.DataFrame({"speaker": range(60), "slips": 0}), features="slips")
    found = score(pd.DataFrame({"speaker": list("abc"), "slips": [0, 1, 5]}), norms).features
    assert list(found["position"]) == ["within", "", "above"]
    assert list(found["counted"]) == [False, False, True]


def test_a_misspelt_sex_is_an_error_even_if_the_norms_pool_the_sexes(vowel_norms):
    with pytest.raises(SpeechnormsError, match="`sex` is 'femal'"):
        score(take(), vowel_norms, sex="femal")


def test_a_trifle_keeps_the_distance_that_saved_models_take():
    slips = np.r_[np.zeros(199), 1]
    norms = build_norms(pd.DataFrame({"speaker": range(200), "slips": slips}), features="slips")
    found = score(pd.DataFrame({"speaker": ["p"], "slips": [1]}), norms).features.iloc[0]
    assert found["unjudged"] == "negligible"
    assert found["ds_mstd_no_cap"] == pytest.approx((1 - slips.mean()) / slips.std(ddof=1))


def test_a_visit_of_one_take_has_that_takes_figures():
    norms = build_norms(uneven_visits(100, seed=0), by=[])
    found = score(uneven_visits(20, seed=1).query("task == 't0'"), norms).takes
    assert list(found["visit_share_with_as_many"]) == list(found["share_with_as_many"])


def test_dates_tell_apart_the_visits_that_have_no_name(vowel_norms):
    takes = pd.concat([take()] * 4, ignore_index=True)
    takes = takes.assign(visit=["", "", "v", "v"], date=[f"2024-01-0{n}" for n in range(1, 5)])
    found = score(takes, vowel_norms).takes
    assert list(found["visit_n_scored"] / found["n_scored"]) == [1, 1, 2, 2]
